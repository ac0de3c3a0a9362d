//! The default strategies, which a replacement can call.

use std::time::{Duration, SystemTime};

use http::header::RETRY_AFTER;
use http::{StatusCode, request, response};

use super::{Error, ErrorKind};
pub use crate::upstream::keep_alive;

/// The longest `Retry-After` that is waited out. With a longer one, the caller gets the response.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);

/// An attempt that has ended, as a retry strategy sees it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Attempt<'a> {
    /// What was asked.
    pub request: &'a request::Parts,
    /// The head of the response, or why there was none.
    pub result: Result<&'a response::Parts, &'a Error>,
    /// How often the call has been retried so far.
    pub retries: u32,
}

impl Attempt<'_> {
    /// Returns whether repeating it can do no harm: it is idempotent, or was provably not sent.
    pub fn is_safe_to_repeat(&self) -> bool {
        self.request.method.is_idempotent()
            || self.result.is_err_and(|error| !error.may_have_been_sent())
    }
}

/// Retries up to `times`, after `delay`, what [is safe to repeat](Attempt::is_safe_to_repeat) and
/// could not connect, lost its connection, or got 429 or 503. Timeouts are not retried.
///
/// A `Retry-After` of up to a minute replaces the delay, and a longer one ends the retries.
pub fn retry(
    times: u32,
    delay: Duration,
) -> impl Fn(&Attempt<'_>) -> Option<Duration> + Clone + Send + Sync + 'static {
    use ErrorKind::{Connect, ConnectionLost};
    move |attempt| {
        let delay = match attempt.result {
            Err(error) => matches!(error.kind(), Connect | ConnectionLost).then_some(delay),
            Ok(head) => match head.status {
                StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                    retry_after(head)
                        .map_or(Some(delay), |asked| (asked <= MAX_RETRY_AFTER).then_some(asked))
                }
                _ => None,
            },
        };
        delay.filter(|_| attempt.retries < times && attempt.is_safe_to_repeat())
    }
}

fn retry_after(head: &response::Parts) -> Option<Duration> {
    let value = head.headers.get(RETRY_AFTER)?.to_str().ok()?;
    value.parse().map(Duration::from_secs).ok().or_else(|| {
        let date = httpdate::parse_http_date(value).ok()?;
        Some(date.duration_since(SystemTime::now()).unwrap_or_default())
    })
}
