//! What a segment's spelling, and the segment before it, suggest that it is.

/// A longer segment is never a word of a template.
pub(super) const LONGEST_WORD: usize = 64;

/// What usually follows a segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) enum Position {
    /// After `api` or `v2`: operations, however they are spelled.
    Api,
    /// At the top of an application or after an id: operations, and sometimes titles.
    Top,
    /// After any other word: a few operations, or the names in a collection.
    Nested,
}

impl Position {
    /// The position that follows `word` at this one.
    pub(super) fn after(self, word: &[u8]) -> Position {
        const API_WORDS: &[&[u8]] = &[b"rest", b"rpc", b"ajax", b"admin", b"app", b"internal"];
        let is_version = matches!(word, [b'v', b'0'..=b'9', ..]);
        let is_language = matches!(word, [_, _] | [_, _, b'-', _, _]);
        if is_version || word.ends_with(b"api") || API_WORDS.contains(&word) {
            Position::Api
        } else if is_language && self == Position::Top {
            Position::Top
        } else {
            Position::Nested
        }
    }
}

/// How likely a word is to be data, and not part of a route.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) enum Kind {
    /// `getOrders`, `list.do`, a method, or a plain word where operations are expected.
    Operation,
    /// `archive`, `alice`
    Word,
    /// `red-shoes`, `Paris`
    Phrase,
    /// `my-first-post`, `Q3 results.pdf`
    Title,
}

impl Kind {
    pub(super) fn of(word: &[u8], position: Position) -> Kind {
        const SCRIPTS: &[&[u8]] = &[b"do", b"action", b"jsp", b"php", b"aspx", b"ashx", b"cgi"];
        const DOCUMENTS: &[&[u8]] = &[b"pdf", b"zip", b"gz", b"tgz", b"docx", b"xlsx", b"md"];
        let (stem, extension) = split_extension(word);
        let is_code = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.:$".contains(byte);
        let is_separator = |byte: &&u8| matches!(byte, b'-' | b'_');
        let separators = stem.iter().filter(is_separator).count();
        let is_capitalized = stem.first().is_some_and(u8::is_ascii_uppercase);
        let is_camel_case = !is_capitalized && stem.iter().any(u8::is_ascii_uppercase);
        if SCRIPTS.contains(&extension) {
            return Kind::Operation;
        }
        if !word.iter().all(is_code) || DOCUMENTS.contains(&extension) {
            return Kind::Title;
        }
        match (position, separators) {
            (Position::Api, _) | (Position::Top, 0 | 1) => Kind::Operation,
            (_, 0) if is_camel_case => Kind::Operation,
            (_, 0) if !is_capitalized => Kind::Word,
            (_, 0 | 1) => Kind::Phrase,
            _ => Kind::Title,
        }
    }

    /// Whether a word of this kind is taken for data until it has proved otherwise.
    pub(super) fn looks_like_data(self) -> bool {
        matches!(self, Kind::Phrase | Kind::Title)
    }
}

/// Whether the segment is a number, date, UUID, hash or random token, with any extension.
pub(super) fn is_id(segment: &[u8]) -> bool {
    let (stem, _) = split_extension(segment);
    let (mut digits, mut runs, mut run, mut longest_run) = (0, 0, 0, 0);
    let (mut is_number, mut is_hex) = (true, true);
    for byte in stem {
        if byte.is_ascii_digit() {
            digits += 1;
            runs += usize::from(run == 0);
            run += 1;
            longest_run = longest_run.max(run);
        } else {
            run = 0;
            is_number &= matches!(byte, b'-' | b'_' | b'.' | b':' | b',' | b'+');
            is_hex &= byte.is_ascii_hexdigit() || *byte == b'-';
        }
    }
    let is_token =
        is_hex || longest_run >= 5 || runs >= 3 || (runs == 2 && digits * 3 >= stem.len());
    digits > 0 && (is_number || (stem.len() >= 7 && is_token))
}

/// Whether the path names a style sheet, script, image, font or the like.
pub(super) fn is_asset(path: &[u8]) -> bool {
    matches!(
        split_extension(path).1,
        b"css"
            | b"js"
            | b"mjs"
            | b"map"
            | b"wasm"
            | b"png"
            | b"jpg"
            | b"jpeg"
            | b"gif"
            | b"svg"
            | b"ico"
            | b"webp"
            | b"avif"
            | b"woff"
            | b"woff2"
            | b"ttf"
            | b"otf"
            | b"eot"
            | b"mp3"
            | b"mp4"
            | b"webm"
    )
}

/// An extension is short and starts with a letter. It is empty if there is none.
fn split_extension(name: &[u8]) -> (&[u8], &[u8]) {
    const LONGEST: usize = ".action".len();
    match name.iter().rev().take(LONGEST).position(|&byte| byte == b'.') {
        Some(length @ 1..) if name[name.len() - length].is_ascii_alphabetic() => {
            (&name[..name.len() - length - 1], &name[name.len() - length..])
        }
        _ => (name, &[]),
    }
}
