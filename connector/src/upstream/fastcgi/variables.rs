//! The meta-variables of a request (RFC 3875, section 4.1).

use http::header::{CONNECTION, CONTENT_LENGTH, CONTENT_TYPE, COOKIE, TE, UPGRADE};
use http::request;
use http::uri::PathAndQuery;

use super::records::{self, MAX_CONTENT, PARAMS};

/// All that a FastCGI server learns of a request but its body. It goes in the request's extensions.
#[derive(Clone, Debug, Default)]
pub struct Variables {
    /// Encoded pairs of a name and a value.
    pairs: Vec<u8>,
    /// Where each record but the first begins. php-fpm reads no pair that spans two.
    breaks: Vec<usize>,
    is_incomplete: bool,
}

impl Variables {
    /// Makes those that the head gives. The caller adds the script, the server and the client.
    ///
    /// Each header becomes a variable that begins with `HTTP_`. `Proxy` does not, since programs
    /// take `HTTP_PROXY` for a setting. The caller must have dropped names that are not to be
    /// confused, because `A_B` and `A-B` give the same variable.
    pub fn of(head: &request::Parts) -> Self {
        let mut variables = Self { pairs: Vec::with_capacity(1024), ..Self::default() };
        variables.add("GATEWAY_INTERFACE", "CGI/1.1");
        variables.add("REQUEST_METHOD", head.method.as_str());
        variables.add("REQUEST_URI", head.uri.path_and_query().map_or("/", PathAndQuery::as_str));
        variables.add("QUERY_STRING", head.uri.query().unwrap_or_default());
        let (mut name, mut value) = (Vec::with_capacity(64), Vec::with_capacity(256));
        for header in head.headers.keys() {
            if matches!(*header, CONNECTION | CONTENT_LENGTH | TE | UPGRADE) || header == "proxy" {
                continue;
            }
            name.clear();
            name.extend_from_slice(if header == CONTENT_TYPE { b"" } else { b"HTTP_" });
            let spell = |byte: u8| if byte == b'-' { b'_' } else { byte.to_ascii_uppercase() };
            name.extend(header.as_str().bytes().map(spell));
            value.clear();
            for line in head.headers.get_all(header) {
                if !value.is_empty() {
                    value.extend_from_slice(if header == COOKIE { b"; " } else { b", " });
                }
                value.extend_from_slice(line.as_bytes());
            }
            variables.add(&name, &value);
        }
        variables
    }

    /// Adds one, unless it has more than the 64 KiB of a record.
    pub fn add(&mut self, name: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
        let (name, value, start) = (name.as_ref(), value.as_ref(), self.pairs.len());
        if name.len() + value.len() + 2 * size_of::<u32>() > MAX_CONTENT {
            self.is_incomplete = true;
            return;
        }
        for length in [name.len(), value.len()] {
            match length {
                ..0x80 => self.pairs.push(length as u8),
                _ => self.pairs.extend_from_slice(&(length as u32 | 1 << 31).to_be_bytes()),
            }
        }
        self.pairs.extend_from_slice(name);
        self.pairs.extend_from_slice(value);
        if self.pairs.len() - self.breaks.last().unwrap_or(&0) > MAX_CONTENT {
            self.breaks.push(start);
        }
    }

    /// Returns whether one was too long to be added. The request should then be refused.
    pub fn is_incomplete(&self) -> bool {
        self.is_incomplete
    }

    /// Returns all of a request that comes before its body.
    pub(super) fn encode(&self, content_length: Option<u64>) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.pairs.len() + 128);
        records::put_begin(&mut out);
        self.put(&mut out);
        if let Some(length) = content_length {
            let mut last = Self::default();
            last.add("CONTENT_LENGTH", length.to_string());
            last.put(&mut out);
        }
        records::put(PARAMS, &[], &mut out);
        out
    }

    fn put(&self, out: &mut Vec<u8>) {
        let mut start = 0;
        for end in self.breaks.iter().copied().chain([self.pairs.len()]).filter(|end| *end > 0) {
            records::put(PARAMS, &self.pairs[start..end], out);
            start = end;
        }
    }
}
