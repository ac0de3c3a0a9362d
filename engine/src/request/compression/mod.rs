//! Decides which responses are compressed, and mends their heads (RFC 9110, sections 8.4 and 12.5).

mod gzip;

use std::mem;
use std::sync::Arc;

use cofferdam_connector::server::PlainError;
use cofferdam_connector::{BUFFERED_BODY, Body};
use http::header::{
    ACCEPT_RANGES, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, ETAG,
    IF_NONE_MATCH, VARY,
};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode};

use super::client::values;
use super::rules::Rules;
use crate::bulkhead::Bulkhead;

/// A shorter body would hardly shrink.
const SHORTEST_BODY: u64 = 256;
/// With one of these, the body is encoded already, or its very bytes are vouched for.
const FIXED_CONTENT: [&str; 5] =
    ["content-encoding", "content-digest", "repr-digest", "content-md5", "digest"];

/// What is kept of a request, to compress its response.
pub(super) struct Compression {
    rules: Arc<Rules>,
    bulkhead: Arc<Bulkhead>,
    accepts_gzip: bool,
    is_head: bool,
    if_none_match: Option<HeaderValue>,
}

impl Compression {
    /// Returns `None` if the listener compresses nothing.
    pub(super) fn new(rules: &Arc<Rules>, head: &Parts, bulkhead: &Arc<Bulkhead>) -> Option<Self> {
        (!rules.listener.compressed_types.is_empty()).then(|| Self {
            rules: Arc::clone(rules),
            bulkhead: Arc::clone(bulkhead),
            accepts_gzip: accepts_gzip(&head.headers) && !forbids_transform(&head.headers),
            is_head: head.method == Method::HEAD,
            if_none_match: head.headers.get(IF_NONE_MATCH).cloned(),
        })
    }

    pub(super) async fn apply(self, response: &mut Response<Body>) {
        let (status, headers) = (response.status(), response.headers());
        let is_unmodified = status == StatusCode::NOT_MODIFIED;
        let is_listed = headers.get(CONTENT_TYPE).map_or(is_unmodified, |it| self.lists(it));
        let is_fixed = FIXED_CONTENT.iter().any(|name| headers.contains_key(*name));
        // The engine's own errors are left to the error page and the error hook.
        let is_own_error = response.extensions().get::<PlainError>().is_some();
        if !is_listed || is_fixed || is_own_error || forbids_transform(headers) {
            return;
        }
        vary_by_encoding(response.headers_mut());
        if is_unmodified && self.has_weak_form_of(response.headers()) {
            weaken_etag(response.headers_mut());
        }
        // A range counts the bytes of the plain body.
        let has_whole_body = !matches!(status.as_u16(), 100..200 | 204..=206 | 304 | 416);
        let is_short = self.length(response).is_some_and(|length| length < SHORTEST_BODY);
        if !self.accepts_gzip || !has_whole_body || is_short {
            return;
        }
        let body = response.body();
        let whole =
            body.as_bytes().filter(|it| it.len() <= BUFFERED_BODY && body.trailers().is_none());
        *response.body_mut() = match whole.filter(|_| !self.is_head).cloned() {
            Some(whole) => match gzip::whole(whole, &self.bulkhead).await {
                Some(compressed) => compressed.into(),
                None => return,
            },
            None => gzip::stream(mem::take(response.body_mut()), self.bulkhead),
        };
        let headers = response.headers_mut();
        headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        headers.remove(CONTENT_LENGTH);
        headers.remove(ACCEPT_RANGES);
        weaken_etag(headers);
    }

    /// Events are small, and compressing them one by one would only make them longer.
    fn lists(&self, content_type: &HeaderValue) -> bool {
        let essence = content_type.to_str().unwrap_or_default().split(';').next();
        let essence = essence.unwrap_or_default().trim();
        let Some((kind, subtype)) = essence.split_once('/') else { return false };
        let matches =
            |pattern: &str, part: &str| pattern == "*" || pattern.eq_ignore_ascii_case(part);
        let mut patterns =
            self.rules.listener.compressed_types.iter().filter_map(|it| it.split_once('/'));
        !essence.eq_ignore_ascii_case("text/event-stream")
            && patterns.any(|pattern| matches(pattern.0, kind) && matches(pattern.1, subtype))
    }

    /// The answer to `HEAD` may have its length only in its head.
    fn length(&self, response: &Response<Body>) -> Option<u64> {
        match response.body().length() {
            Some(0) if self.is_head => {
                response.headers().get(CONTENT_LENGTH)?.to_str().ok()?.parse().ok()
            }
            length => length,
        }
    }

    /// Whether the client holds the compressed form of this response.
    fn has_weak_form_of(&self, headers: &HeaderMap) -> bool {
        let Some((held, tag)) = self.if_none_match.as_ref().zip(headers.get(ETAG)) else {
            return false;
        };
        let mut held = held.as_bytes().split(|byte| *byte == b',').map(<[u8]>::trim_ascii);
        held.any(|it| it.strip_prefix(b"W/") == Some(tag.as_bytes()))
    }
}

fn accepts_gzip(headers: &HeaderMap) -> bool {
    super::accept::accepts_coding(headers, &["gzip", "x-gzip"])
}

fn forbids_transform(headers: &HeaderMap) -> bool {
    values(headers, CACHE_CONTROL.as_str()).any(|it| it.eq_ignore_ascii_case("no-transform"))
}

fn vary_by_encoding(headers: &mut HeaderMap) {
    let is_covered = |name: &str| name == "*" || name.eq_ignore_ascii_case("accept-encoding");
    if !values(headers, VARY.as_str()).any(is_covered) {
        headers.append(VARY, HeaderValue::from_static("Accept-Encoding"));
    }
}

/// A strong tag promises the same bytes. A weak one still serves `If-None-Match`.
fn weaken_etag(headers: &mut HeaderMap) {
    if let Some(tag) = headers.get_mut(ETAG).filter(|tag| !tag.as_bytes().starts_with(b"W/")) {
        let weak = [b"W/", tag.as_bytes()].concat();
        *tag = HeaderValue::from_bytes(&weak).expect("a prefix keeps a value valid");
    }
}
