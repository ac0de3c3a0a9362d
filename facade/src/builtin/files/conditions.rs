//! Conditional and range requests, in the order of RFC 9110, section 13.2.2.

use std::fs::Metadata;
use std::ops::Range;
use std::time::{SystemTime, UNIX_EPOCH};

use headers::{
    ETag, HeaderMapExt, IfMatch, IfModifiedSince, IfNoneMatch, IfRange, IfUnmodifiedSince,
    LastModified,
};
use http::header::{IF_RANGE, RANGE};
use http::{HeaderMap, Method, StatusCode};
use http_range::{HttpRange, HttpRangeParseError};

use crate::{Error, Request, Result};

/// What to send of a file.
pub(super) enum Verdict {
    Whole,
    Part(Range<u64>),
    Nothing(StatusCode),
}

/// What tells one state of a file from another.
pub(super) struct Version {
    pub(super) length: u64,
    modified: SystemTime,
    tag: ETag,
}

impl Version {
    pub(super) fn of(file: &Metadata) -> Result<Self> {
        let age = file.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
        let tag = format!("\"{:x}-{:x}\"", file.len(), age.as_nanos());
        let tag = tag.parse().map_err(|_| Error::internal("hexadecimal digits are a valid tag"))?;
        // Last-Modified may not lie in the future.
        Ok(Self { length: file.len(), modified: (UNIX_EPOCH + age).min(SystemTime::now()), tag })
    }

    pub(super) fn describe(&self, headers: &mut HeaderMap) {
        headers.typed_insert(self.tag.clone());
        headers.typed_insert(LastModified::from(self.modified));
    }

    pub(super) fn judge(&self, request: &Request) -> Verdict {
        let headers = request.headers();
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
            _ if request.method() == Method::GET => self.range(headers),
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
