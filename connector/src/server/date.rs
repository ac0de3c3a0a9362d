//! The value of the `Date` header.

use std::cell::RefCell;
use std::time::{Duration, Instant, SystemTime};

use http::HeaderValue;

use crate::reactor::now;

/// Formats it at most ten times a second.
pub(super) fn date() -> HeaderValue {
    thread_local! {
        static CACHED: RefCell<Option<(Instant, HeaderValue)>> = const { RefCell::new(None) };
    }
    CACHED.with_borrow_mut(|cached| {
        cached.take_if(|(expiry, _)| *expiry <= now());
        let (_, date) = cached.get_or_insert_with(|| {
            let date = httpdate::fmt_http_date(SystemTime::now());
            (now() + Duration::from_millis(100), date.try_into().expect("a date is ASCII"))
        });
        date.clone()
    })
}
