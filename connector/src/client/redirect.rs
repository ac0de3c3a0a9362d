//! Redirects, as RFC 9110 has them in section 15.4.

use http::header::{
    AUTHORIZATION, CONTENT_ENCODING, CONTENT_LANGUAGE, CONTENT_LENGTH, CONTENT_LOCATION,
    CONTENT_TYPE, COOKIE, HOST, HeaderValue, LOCATION, PROXY_AUTHORIZATION, TRANSFER_ENCODING,
};
use http::{Method, Uri, response};
use oxiri::Iri;

use super::job::Job;
use super::{Error, ErrorKind};
use crate::Body;
use crate::upstream::Route;

pub(super) struct Redirect {
    target: Uri,
    becomes_get: bool,
    leaves_origin: bool,
}

fn refused(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    Error::new(ErrorKind::Redirect).because(cause)
}

impl Redirect {
    /// Returns `None` if it is not to be followed, as when a streamed body would have to be resent.
    pub(super) fn of(job: &Job, head: &response::Parts, limit: u32) -> Option<Result<Self, Error>> {
        let becomes_get = match head.status.as_u16() {
            _ if limit == 0 => return None,
            301 | 302 => job.head.method == Method::POST,
            303 => job.head.method != Method::HEAD,
            307 | 308 => false,
            _ => return None,
        };
        let location = head.headers.get(LOCATION).filter(|_| becomes_get || job.body.is_some())?;
        if job.redirects >= limit {
            return Some(Err(refused(format!("there are more than {limit}"))));
        }
        Some(Self::to(location, &job.head.uri, becomes_get))
    }

    fn to(location: &HeaderValue, base: &Uri, becomes_get: bool) -> Result<Self, Error> {
        let target = join(base, location).ok_or_else(|| refused("its Location is not a URL"))?;
        let (from, to) = (Route::of(base)?, Route::of(&target).map_err(refused)?);
        if from.secure && !to.secure {
            return Err(refused("it leads from https to http"));
        }
        Ok(Self { target, becomes_get, leaves_origin: from != to })
    }

    pub(super) fn apply(self, job: &mut Job) {
        job.redirects += 1;
        job.head.uri = self.target;
        let headers = &mut job.head.headers;
        if self.leaves_origin {
            let flagged = headers.iter().filter(|(_, value)| value.is_sensitive());
            let mut private: Vec<_> = flagged.map(|(name, _)| name.clone()).collect();
            private.extend([AUTHORIZATION, COOKIE, HOST, PROXY_AUTHORIZATION]);
            for name in private {
                headers.remove(name);
            }
        }
        if self.becomes_get {
            (job.head.method, job.body) = (Method::GET, Some(Body::empty()));
            let framing = [CONTENT_LENGTH, TRANSFER_ENCODING];
            let content = [CONTENT_ENCODING, CONTENT_LANGUAGE, CONTENT_LOCATION, CONTENT_TYPE];
            for name in framing.iter().chain(&content) {
                headers.remove(name);
            }
        }
    }
}

fn join(base: &Uri, location: &HeaderValue) -> Option<Uri> {
    // Unchecked, because servers send characters such as `|` bare. `Uri` checks the result.
    let base = Iri::parse_unchecked(base.to_string());
    base.resolve_unchecked(location.to_str().ok()?).as_str().parse().ok()
}
