//! Finds the operation of a request whose URL does not name it: SOAP, GraphQL and JSON-RPC.
//!
//! A body may be cut short or malformed, and is read once, so this is no JSON parser. It only
//! skips strings and counts brackets.

use super::short_text::ShortText;
use crate::RequestHead;

pub(super) fn in_head(head: &impl RequestHead) -> Option<ShortText> {
    if head.method() != "POST" {
        return None;
    }
    // SOAP 1.2 has the action in the media type, and AWS's JSON protocol in a header of its own.
    let in_media_type = || {
        let parameters = media_type(head).split(|&byte| byte == b';');
        parameters.map(<[u8]>::trim_ascii).find_map(|it| it.strip_prefix(b"action="))
    };
    let header = |name| head.header_values(name).next();
    let action = header("soapaction").or_else(in_media_type).or_else(|| header("x-amz-target"))?;
    let name = action.rsplit(|byte| b"\"/#:".contains(byte)).find(|it| !it.is_empty())?;
    Some(ShortText::new(action, name))
}

pub(super) fn has_json(head: &impl RequestHead) -> bool {
    media_type(head).windows(4).any(|it| it.eq_ignore_ascii_case(b"json"))
}

fn media_type(head: &impl RequestHead) -> &[u8] {
    head.header_values("content-type").next().unwrap_or_default()
}

/// Of a batch, only the first request counts.
pub(super) fn in_json(body: &[u8]) -> Option<ShortText> {
    let body = body.trim_ascii_start();
    let mut rest = body.strip_prefix(b"[").unwrap_or(body).trim_ascii_start().strip_prefix(b"{")?;
    let (mut depth, mut key, mut is_value, mut from_query) = (1, &[][..], false, None);
    while let Some((&byte, after)) = rest.split_first().filter(|_| depth > 0) {
        rest = after;
        match byte {
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            b':' | b',' => is_value = byte == b':',
            b'"' => {
                let text = take_string(&mut rest);
                match key {
                    _ if depth > 1 => {}
                    _ if !is_value => key = text,
                    b"operationName" | b"method" if !text.is_empty() => {
                        return Some(ShortText::new(text, text));
                    }
                    b"query" => from_query = in_query(text),
                    _ => {}
                }
            }
            _ => {}
        }
    }
    from_query.map(|name| ShortText::new(name, name))
}

/// Takes the rest of a string and its closing quote. Escapes stay as they are.
fn take_string<'a>(rest: &mut &'a [u8]) -> &'a [u8] {
    let mut is_escaped = false;
    let is_end = |&byte: &u8| {
        let is_end = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        is_end
    };
    let (text, after) = rest.split_at(rest.iter().position(is_end).unwrap_or(rest.len()));
    *rest = after.get(1..).unwrap_or_default();
    text
}

/// The name of a GraphQL document's first operation, or else that of its first field.
///
/// Any other `query`, such as what a user has typed into a search box, has no selection set.
fn in_query(document: &[u8]) -> Option<&[u8]> {
    let mut tokens = Tokens(document);
    let mut token = tokens.next()?;
    while token == b"fragment" {
        tokens.find(|it| it == b"{")?;
        tokens.skip_group(b"{", b"}")?;
        token = tokens.next()?;
    }
    let mut name = None;
    if matches!(token, b"query" | b"mutation" | b"subscription") {
        token = tokens.next()?;
        name = Some(token).filter(|it| is_name(it[0]));
        while token != b"{" {
            if token == b"(" {
                tokens.skip_group(b"(", b")")?;
            }
            token = tokens.next()?;
        }
    }
    if token != b"{" {
        return None;
    }
    name.or_else(|| {
        let field = tokens.find(|it| is_name(it[0]) && *it != b"__typename")?;
        let is_alias = tokens.next() == Some(b":");
        if is_alias { tokens.next() } else { Some(field) }
    })
}

fn is_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// The names and punctuation of a GraphQL document that is still escaped as a JSON string.
struct Tokens<'a>(&'a [u8]);

impl Tokens<'_> {
    /// Skips to the bracket that closes the one just read.
    fn skip_group(&mut self, open: &[u8], close: &[u8]) -> Option<()> {
        let mut depth = 1;
        while depth > 0 {
            let token = self.next()?;
            depth += i32::from(token == open) - i32::from(token == close);
        }
        Some(())
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        loop {
            self.0 = match self.0 {
                [] => return None,
                [b'\\', _, rest @ ..] | [b' ' | b',', rest @ ..] => rest,
                [b'#', rest @ ..] => &rest[rest.windows(2).position(|it| it == b"\\n")?..],
                text => {
                    let length = text.iter().take_while(|&&byte| is_name(byte)).count();
                    let (token, rest) = text.split_at(length.max(1));
                    self.0 = rest;
                    return Some(token);
                }
            };
        }
    }
}
