//! Finds what a misspelt name was meant to be.

use crate::diagnostic::shorten;

/// Comparing many mistakes with every one of many names would take quadratic time.
const MAX_CANDIDATES: usize = 32;
const MAX_COMPARED_CHARS: usize = 40;
const MAX_LISTED: usize = 24;

/// Letter case and the marks between words do not count as differences.
fn letters(name: &str) -> impl Iterator<Item = char> {
    let letters = name.chars().take(MAX_COMPARED_CHARS).filter(|c| !matches!(c, '-' | '_'));
    letters.map(|c| c.to_ascii_lowercase())
}

fn plain(name: &str) -> String {
    letters(name).collect()
}

/// How many letters differ, if that is at most `allowed`.
fn distance(word: &str, name: &str, allowed: usize) -> Option<usize> {
    let may_be_near = letters(word).count().abs_diff(letters(name).count()) <= allowed;
    let distance = may_be_near.then(|| strsim::osa_distance(&plain(word), &plain(name)));
    distance.filter(|&distance| distance <= allowed)
}

/// The names that `word` is a misspelling of. There are several only if they are equally near.
pub(crate) fn misspelt<'a>(word: &str, names: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let allowed = |name: &str| if name.len() <= 5 { 1 } else { 2 };
    let near: Vec<_> =
        names.into_iter().filter_map(|it| Some((distance(word, it, allowed(it))?, it))).collect();
    let least = near.iter().map(|(distance, _)| *distance).min();
    near.into_iter().filter(|(distance, _)| Some(*distance) == least).map(|it| it.1).collect()
}

/// A stricter match, for a word that is compared with very many names.
pub(super) fn one_letter_off<'a>(
    word: &str,
    names: impl Iterator<Item = &'a str>,
) -> Option<&'a str> {
    let near = names.filter_map(|it| Some((distance(word, it, usize::from(it.len() > 5))?, it)));
    near.min().map(|(_, name)| name)
}

pub(super) fn nearest<'a>(word: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let word = plain(word);
    let similarity = |name: &str| strsim::jaro_winkler(&word, &plain(name));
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
        Some(name) if names.len() == 1 || !misspelt(word, [name]).is_empty() => {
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
