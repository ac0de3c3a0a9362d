//! Finds what a misspelt name was meant to be.

use crate::diagnostic::shorten;

/// Comparing many mistakes with every one of many names would take quadratic time.
const MAX_CANDIDATES: usize = 32;
const MAX_COMPARED_CHARS: usize = 40;
const MAX_LISTED: usize = 24;

/// Letter case and the marks between words do not count as differences.
fn letters(name: &str) -> String {
    let letters = name.chars().take(MAX_COMPARED_CHARS).filter(|c| !matches!(c, '-' | '_'));
    letters.map(|c| c.to_ascii_lowercase()).collect()
}

pub(super) fn is_misspelling(word: &str, of: &str) -> bool {
    let (word, of) = (letters(word), letters(of));
    let allowed = if of.len() <= 5 { 1 } else { 2 };
    word.len().abs_diff(of.len()) <= allowed && strsim::osa_distance(&word, &of) <= allowed
}

pub(super) fn nearest<'a>(word: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let word = letters(word);
    let similarity = |name: &str| strsim::jaro_winkler(&word, &letters(name));
    let scored = names.take(MAX_CANDIDATES).map(|name| (similarity(name), name));
    scored.reduce(|best, next| if next.0 > best.0 { next } else { best }).map(|(_, name)| name)
}

/// The fix for a reference to something that is not among `names`.
pub(crate) fn choose_from<'a>(
    word: &str,
    names: impl ExactSizeIterator<Item = &'a str> + Clone,
) -> String {
    let quoted = names.clone().map(|name| format!("`{}`", shorten(name)));
    match nearest(word, names.clone()) {
        None => "define it first".to_owned(),
        Some(name) if names.len() == 1 || is_misspelling(word, name) => {
            format!("change it to `{}`", shorten(name))
        }
        Some(name) => {
            format!("use one of {} (the nearest is `{}`)", summarize(quoted), shorten(name))
        }
    }
}

/// Lists the first items, and counts the rest.
pub(crate) fn summarize(items: impl ExactSizeIterator<Item = String>) -> String {
    let more = items.len().saturating_sub(MAX_LISTED);
    let listed = items.take(MAX_LISTED).collect::<Vec<_>>().join(", ");
    if more == 0 { listed } else { format!("{listed} and {more} more") }
}
