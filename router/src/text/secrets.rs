//! Finds the segments of a path that may be secrets, such as the token of a password reset.

use std::fmt;

use percent_encoding::percent_decode_str;

use super::{is_common, is_id, is_version};
use crate::hash;

/// After a segment with one of these in it, even a short or plain one may be a secret.
const BEFORE_SECRETS: &str = "activat confirm hook invit key magic otp password recover reset \
    secret session share token unsubscribe verif";

/// For each letter, those that often follow it in a word.
#[rustfmt::skip]
const FOLLOWERS: [&str; 26] = [
    "bcdfgiklmnprstuvwxy", "aeijlorsuy", "acehiklorstuy", "adegimorsuy", "abcdefgilmnopqrstvwxy", "aefilortuy", "aeghilnorsu",
    "aeiortuy", "abcdefgklmnoprstvxz", "aeosu", "aeisy", "adefilostuy", "abeilmopsuy", "acdefgiklnostuvy",
    "abcdfgijklmnoprstuvwx", "adehiloprstu", "u", "acdegiklmnoprstuvy", "acehikmopstuwy", "acehilmoprstuy", "abcdegilmnprst",
    "aeio", "aehinos", "aceipt", "eimnops", "aeio",
];

/// Short words and abbreviations that names in code are made of.
const SHORT_WORDS: &str = "and api csv for html http id ids in json of pdf set sql to url xml";

/// A number with this many digits in a row is too long to be a counter.
const DIGITS_OF_A_SECRET: usize = 12;
/// Few words have this many letters.
const LETTERS_OF_A_SECRET: usize = 16;

/// Prints a path with a short hash for each segment that may be a secret.
///
/// ```
/// let shown = cofferdam_router::mask_path("/orders/7/pay/Zk3xQ9vLp2Tb8sWd").to_string();
/// assert!(shown.starts_with("/orders/7/pay/#") && !shown.contains("Zk3x"));
/// ```
pub fn mask_path(path: &str) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        let mut finder = SecretFinder::default();
        for (index, segment) in path.split('/').enumerate() {
            f.write_str(if index == 0 { "" } else { "/" })?;
            let decoded: Vec<u8> = percent_decode_str(segment).collect();
            if finder.is_secret(&decoded) {
                write!(f, "#{}", hash::short(&decoded[..]))?;
            } else {
                f.write_str(segment)?;
            }
        }
        Ok(())
    })
}

/// Is given the segments of one path, in order.
#[derive(Default)]
pub(crate) struct SecretFinder {
    expects_secret: bool,
}

impl SecretFinder {
    pub(crate) fn is_secret(&mut self, segment: &[u8]) -> bool {
        let is_plain = matches!(segment, b"" | b"{id}" | b"{name}") || is_common(segment);
        let is_secret = !is_plain && (self.expects_secret || looks_random(segment));
        self.expects_secret |= Self::is_before_secret(segment);
        is_secret
    }

    pub(crate) fn is_before_secret(name: &[u8]) -> bool {
        let has = |word: &[u8]| name.windows(word.len()).any(|it| it.eq_ignore_ascii_case(word));
        BEFORE_SECRETS.split(' ').map(str::as_bytes).any(has)
    }
}

/// Whether the text is neither words nor a small number.
pub(crate) fn looks_random(text: &[u8]) -> bool {
    let longest_run =
        |of: fn(&u8) -> bool| text.split(|it| !of(it)).map(<[u8]>::len).max().unwrap_or(0);
    if longest_run(u8::is_ascii_digit) >= DIGITS_OF_A_SECRET {
        return true;
    }
    if is_id(text) {
        return super::split_extension(text).0.iter().any(u8::is_ascii_alphabetic);
    }
    let surprises: usize = text.split(|it| !it.is_ascii_alphanumeric()).map(count_surprises).sum();
    let letters = longest_run(u8::is_ascii_lowercase).max(longest_run(u8::is_ascii_uppercase));
    (surprises >= 3 && surprises * 5 >= text.len() && !is_version(text))
        || (surprises >= 1 && letters >= LETTERS_OF_A_SECRET)
}

/// Counts what would be unusual in a word, or in several that are joined as in `getUserByID`.
fn count_surprises(text: &[u8]) -> usize {
    let continues = |before: &u8, byte: &u8| match before.is_ascii_digit() {
        true => byte.is_ascii_digit(),
        false => {
            !byte.is_ascii_digit() && (before.is_ascii_uppercase() || byte.is_ascii_lowercase())
        }
    };
    let in_piece = |piece: &[u8]| {
        if is_common(piece)
            || SHORT_WORDS.split(' ').any(|it| piece.eq_ignore_ascii_case(it.as_bytes()))
        {
            return 0;
        }
        let is_joined = piece.len() < text.len();
        let is_odd = |pair: &&[u8]| {
            let [before, byte] = [pair[0], pair[1]].map(|it| it.to_ascii_lowercase());
            before.is_ascii_alphabetic()
                && ((is_joined && pair[1].is_ascii_uppercase())
                    || !FOLLOWERS[usize::from(before - b'a')].as_bytes().contains(&byte))
        };
        usize::from(is_joined && piece.len() <= 3) + piece.windows(2).filter(is_odd).count()
    };
    text.chunk_by(continues).map(in_piece).sum()
}
