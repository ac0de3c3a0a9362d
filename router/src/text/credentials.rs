//! Hides what is plainly a credential in a URL, for a log that must keep the rest.
//!
//! It runs for every request, so a URL with no credential costs no allocation.

use std::borrow::Cow;

use percent_encoding::percent_decode;

use super::urls::MASK;
use super::{looks_random, split_extension};

/// A parameter whose name holds one of these is a credential, whatever its value.
#[rustfmt::skip]
const IN_NAMES: [&str; 13] = [
    "api_key", "apikey", "assertion", "authorization", "credential", "passwd", "password",
    "samlresponse", "secret", "sessid", "sessionid", "signature", "token",
];
/// So is one with exactly this name.
const NAMES: [&str; 6] = ["jwt", "otp", "pass", "pin", "pwd", "sig"];
/// A name that ends so is also used for plain values, as in `sort_key=price` and `code=US`.
const NAME_ENDINGS: [&str; 7] = ["auth", "code", "hmac", "key", "session", "sid", "ticket"];

/// After a segment that holds one of these, a random segment is a credential and not an id.
#[rustfmt::skip]
const IN_SEGMENTS: [&str; 13] = [
    "activat", "confirm", "hook", "invit", "magic", "password", "recover", "reset", "secret",
    "session", "token", "unsubscribe", "verif",
];
/// So it is after exactly this segment.
const SEGMENTS: [&str; 4] = ["key", "keys", "otp", "share"];

const SHORTEST_TOKEN: usize = 8;
/// How deep to look into a URL in a parameter, such as the `next` of a login page.
const NESTED_URLS: u8 = 2;

/// Returns a target or a whole URL with `***` for each password, token, signature and session id.
///
/// ```
/// let logged = cofferdam_router::mask_credentials(b"/orders/7?page=2&access_token=x");
/// assert_eq!(&*logged, b"/orders/7?page=2&access_token=***");
/// ```
pub fn mask_credentials(url: &[u8]) -> Cow<'_, [u8]> {
    let (mut masked, mut copied) = (Vec::new(), 0);
    find(url, NESTED_URLS, &mut |credential| {
        let start = credential.as_ptr().addr() - url.as_ptr().addr();
        masked.extend([&url[copied..start], MASK.as_bytes()].into_iter().flatten());
        copied = start + credential.len();
    });
    if masked.is_empty() {
        return url.into();
    }
    masked.extend_from_slice(&url[copied..]);
    masked.into()
}

/// Gives `found` each part of `url` that is a credential, from left to right.
fn find(url: &[u8], depth: u8, found: &mut dyn FnMut(&[u8])) {
    let (mut path, query) = split_once(url, b'?');
    if let (_scheme, [b'/', b'/', rest @ ..]) = split_once(path, b':')
        && !path.starts_with(b"/")
    {
        let authority;
        (authority, path) = split_once(rest, b'/');
        if let Some(end) = authority.iter().rposition(|byte| *byte == b'@') {
            found(&authority[..end]);
        }
    }
    let mut follows_word = false;
    for segment in path.split(|byte| *byte == b'/') {
        let (name, parameters) = split_once(segment, b';');
        // A file's name is often a hash.
        if is_jwt(name) || (follows_word && is_token(name) && split_extension(name).1.is_empty()) {
            found(name);
        }
        follows_word = follows_word || holds(name, &IN_SEGMENTS) || is_one_of(name, &SEGMENTS);
        find_in_parameters(parameters, b';', depth, found);
    }
    find_in_parameters(query, b'&', depth, found);
}

fn find_in_parameters(list: &[u8], separator: u8, depth: u8, found: &mut dyn FnMut(&[u8])) {
    for parameter in list.split(|byte| *byte == separator) {
        match split_once(parameter, b'=') {
            (bare, []) if is_jwt(bare) => found(bare),
            (_, []) => {}
            (name, value) if is_credential(name, value) || has_nested(value, depth) => found(value),
            _ => {}
        }
    }
}

fn is_credential(name: &[u8], value: &[u8]) -> bool {
    let ends_with = |ending: &&str| {
        let start = name.len().saturating_sub(ending.len());
        name[start..].eq_ignore_ascii_case(ending.as_bytes())
    };
    holds(name, &IN_NAMES)
        || is_one_of(name, &NAMES)
        || is_jwt(value)
        || (NAME_ENDINGS.iter().any(ends_with) && is_token(value))
}

fn has_nested(value: &[u8], depth: u8) -> bool {
    let is_url = ["/", "%2F", "%2f", "http"].iter().any(|it| value.starts_with(it.as_bytes()));
    let mut has_any = false;
    if is_url && depth > 0 {
        find(&Cow::from(percent_decode(value)), depth - 1, &mut |_| has_any = true);
    }
    has_any
}

fn is_token(text: &[u8]) -> bool {
    text.len() >= SHORTEST_TOKEN && looks_random(text)
}

/// A JSON Web Token begins with `{"` in Base64, and has three or five parts.
fn is_jwt(text: &[u8]) -> bool {
    text.starts_with(b"eyJ") && text.iter().filter(|byte| **byte == b'.').count() >= 2
}

fn holds(text: &[u8], words: &[&str]) -> bool {
    let is_at = |word: &str, part: &[u8]| part.eq_ignore_ascii_case(word.as_bytes());
    words.iter().any(|word| text.windows(word.len()).any(|part| is_at(word, part)))
}

fn is_one_of(text: &[u8], words: &[&str]) -> bool {
    words.iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()))
}

/// The second part is empty if there is no `mark`.
fn split_once(text: &[u8], mark: u8) -> (&[u8], &[u8]) {
    text.iter()
        .position(|byte| *byte == mark)
        .map_or((text, &[]), |at| (&text[..at], &text[at + 1..]))
}
