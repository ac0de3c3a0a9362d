//! Requests to other servers, which the caller's own task drives. The reverse proxy, the HTTP client
//! and the gateway are all built on it.
//!
//! A request takes a [`Connection`] from [`IdleConnections`] or from an [`Endpoint`], and starts a
//! [`Call`] on it. Polling the call sends the request and receives the response. A connection
//! never leaves its selector. Timeouts and retries are the caller's to decide.

/// Matches an enum of `Http1`, `Http2` and `FastCgi`, with one arm for all or with one for each.
macro_rules! by_protocol {
    ($kind:ident, $value:expr, $any:pat => $then:expr) => {
        by_protocol!($kind, $value, $any => $then, $any => $then, $any => $then)
    };
    (
        $kind:ident, $value:expr,
        $http1:pat => $then1:expr, $http2:pat => $then2:expr, $fastcgi:pat => $then3:expr
    ) => {
        match $value {
            $kind::Http1($http1) => $then1,
            #[cfg(feature = "http2")]
            $kind::Http2($http2) => $then2,
            $kind::FastCgi($fastcgi) => $then3,
        }
    };
}

mod call;
mod connection;
mod dial;
mod endpoint;
mod error;
mod extra_fields;
pub mod fastcgi;
mod http1;
#[cfg(feature = "http2")]
mod http2;
mod idle;
mod request_body;
mod route;
mod writer;

pub use call::{Call, Upgraded};
pub use connection::Connection;
pub(crate) use dial::Dialler;
pub use dial::HttpVersion;
pub use endpoint::{Address, Endpoint};
pub use error::{Error, ErrorKind};
pub use extra_fields::{AddFields, ExtraFields};
pub use http1::keep_alive;
pub use idle::IdleConnections;
pub(crate) use route::Route;

/// Drops all of a request's extensions but the spelling of its header names.
pub fn keep_only_header_case(extensions: &mut http::Extensions) {
    let case = extensions.remove::<crate::header_case::HeaderCase>();
    extensions.clear();
    if let Some(case) = case {
        extensions.insert(case);
    }
}

/// Drops a request's head, and keeps its memory for the next one that this selector reads.
pub fn recycle(head: http::request::Parts) {
    crate::http1::recycle(head.headers);
}

fn is_interim(status: http::StatusCode) -> bool {
    status.is_informational() && status != http::StatusCode::SWITCHING_PROTOCOLS
}

/// The most bytes in a response's head, and in its trailers.
const MAX_HEAD_SIZE: usize = 64 * 1024;
