//! Conditional and range requests, in the order of RFC 9110, section 13.2.2.

use std::fs::Metadata;
use std::ops::Range;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use headers::{
    AcceptRanges, ContentLength, ContentRange, ETag, HeaderMapExt, IfMatch, IfModifiedSince,
    IfNoneMatch, IfRange, IfUnmodifiedSince, LastModified,
};
use http::header::{
    CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, HeaderName, HeaderValue, IF_RANGE, RANGE, VARY,
    X_CONTENT_TYPE_OPTIONS,
};
use http::{HeaderMap, Method, Response, StatusCode};
use http_range::{HttpRange, HttpRangeParseError};

use crate::{Error, Result};

/// What to send of a file.
enum Verdict {
    Whole,
    Part(Range<u64>),
    Nothing(StatusCode),
}

/// One state of a file.
#[derive(Clone)]
pub(super) struct Version {
    length: u64,
    modified: SystemTime,
    tag: ETag,
    /// The headers of a response with the whole file.
    headers: HeaderMap,
}

/// What a 304 repeats of them (RFC 9110, section 15.4.5).
const CACHE_HEADERS: [HeaderName; 2] = [CACHE_CONTROL, VARY];

impl Version {
    /// The media type comes from the `name`. `coding` is that of a compressed copy.
    pub(super) fn of(file: &Metadata, name: &Path, coding: Option<&'static str>) -> Result<Self> {
        let age = file.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
        let tag = format!(
            "\"{:x}-{:x}{}\"",
            file.len(),
            age.as_nanos(),
            coding.map(|it| format!("-{it}")).unwrap_or_default()
        );
        let tag = tag.parse().map_err(|_| Error::internal("hexadecimal digits are a valid tag"))?;
        // Last-Modified may not lie in the future.
        let modified = (UNIX_EPOCH + age).min(SystemTime::now());
        let mut headers = validators(&tag, modified);
        let media_type = mime_guess::from_path(name).first_or_octet_stream();
        headers.insert(CONTENT_TYPE, media_type.as_ref().try_into()?);
        headers.extend(coding.map(|it| (CONTENT_ENCODING, HeaderValue::from_static(it))));
        headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        headers.typed_insert(AcceptRanges::bytes());
        headers.typed_insert(ContentLength(file.len()));
        Ok(Self { length: file.len(), modified, tag, headers })
    }

    pub(super) fn add_header(&mut self, name: HeaderName, value: HeaderValue) {
        self.headers.insert(name, value);
    }

    /// Returns the head of the response, and the part of the file that is its body.
    pub(super) fn respond(
        &self,
        method: &Method,
        request: &HeaderMap,
    ) -> (Response<()>, Option<Range<u64>>) {
        let mut response = Response::new(());
        let range = match self.judge(method, request) {
            Verdict::Whole => {
                *response.headers_mut() = self.headers.clone();
                0..self.length
            }
            Verdict::Part(range) => {
                *response.status_mut() = StatusCode::PARTIAL_CONTENT;
                let headers = response.headers_mut();
                *headers = self.headers.clone();
                headers.typed_insert(ContentLength(range.end - range.start));
                let part = ContentRange::bytes(range.clone(), self.length);
                headers.typed_insert(part.expect("the range is not empty, and within the file"));
                range
            }
            Verdict::Nothing(status) => {
                *response.status_mut() = status;
                let headers = response.headers_mut();
                *headers = validators(&self.tag, self.modified);
                if status == StatusCode::NOT_MODIFIED {
                    let repeat = |name| self.headers.get(&name).map(|it| (name, it.clone()));
                    headers.extend(CACHE_HEADERS.into_iter().filter_map(repeat));
                }
                if status == StatusCode::RANGE_NOT_SATISFIABLE {
                    headers.typed_insert(ContentRange::unsatisfied_bytes(self.length));
                }
                return (response, None);
            }
        };
        (response, (method == Method::GET).then_some(range))
    }

    fn judge(&self, method: &Method, headers: &HeaderMap) -> Verdict {
        let unchanged = headers.typed_get::<IfMatch>().map(|it| it.precondition_passes(&self.tag));
        let unchanged = unchanged.or_else(|| {
            Some(headers.typed_get::<IfUnmodifiedSince>()?.precondition_passes(self.modified))
        });
        let changed =
            headers.typed_get::<IfNoneMatch>().map(|it| it.precondition_passes(&self.tag));
        let changed = changed
            .or_else(|| Some(headers.typed_get::<IfModifiedSince>()?.is_modified(self.modified)));
        match (unchanged, changed) {
            (Some(false), _) => Verdict::Nothing(StatusCode::PRECONDITION_FAILED),
            (_, Some(false)) => Verdict::Nothing(StatusCode::NOT_MODIFIED),
            _ if method == Method::GET => self.range(headers),
            _ => Verdict::Whole,
        }
    }

    /// A date must match exactly (section 13.1.5): a rollback puts an older file in a newer one's place.
    fn is_named_by(&self, validator: &IfRange) -> bool {
        *validator == IfRange::date(self.modified) || !validator.is_modified(Some(&self.tag), None)
    }

    /// Several ranges at once get the whole file, which the RFC allows.
    fn range(&self, headers: &HeaderMap) -> Verdict {
        let stale = headers.contains_key(IF_RANGE)
            && !headers.typed_get().is_some_and(|validator| self.is_named_by(&validator));
        let Some(asked) = headers.get(RANGE).filter(|_| !stale) else { return Verdict::Whole };
        match HttpRange::parse_bytes(asked.as_bytes(), self.length).as_deref() {
            Ok([part]) if part.length > 0 => Verdict::Part(part.start..part.start + part.length),
            Err(HttpRangeParseError::NoOverlap) => {
                Verdict::Nothing(StatusCode::RANGE_NOT_SATISFIABLE)
            }
            _ => Verdict::Whole,
        }
    }
}

fn validators(tag: &ETag, modified: SystemTime) -> HeaderMap {
    let mut headers = HeaderMap::new();
    headers.typed_insert(tag.clone());
    headers.typed_insert(LastModified::from(modified));
    headers
}
