//! Why the engine answered in a handler's place.

use cofferdam_connector::server::Answer;
use http::StatusCode;
use http::header::{HeaderValue, RETRY_AFTER};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    Full,
    QueueWait,
    PerClient,
    ClientGone,
    NoThread,
    Stopped,
    Suspended,
}

impl Refusal {
    pub(crate) const ALL: [Self; 7] = [
        Self::Full,
        Self::QueueWait,
        Self::PerClient,
        Self::ClientGone,
        Self::NoThread,
        Self::Stopped,
        Self::Suspended,
    ];

    #[cfg(feature = "admin")]
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Full => "full",
            Self::QueueWait => "queue_wait",
            Self::PerClient => "per_client",
            Self::ClientGone => "client_gone",
            Self::NoThread => "no_thread",
            Self::Stopped => "stopped",
            Self::Suspended => "suspended",
        }
    }

    pub(crate) fn cause(self) -> &'static str {
        match self {
            Self::Full => "the pool is full",
            Self::QueueWait => "the request waited too long for a worker",
            Self::PerClient => "this client has too many requests in the pool",
            Self::ClientGone => "the client closed its side while the request was queued",
            Self::NoThread => "the system refused a worker thread",
            Self::Stopped => "the pool has stopped",
            Self::Suspended => "the suspended request was not finished in time",
        }
    }

    pub(crate) fn answer(self) -> Answer {
        let status = if self == Self::PerClient {
            StatusCode::TOO_MANY_REQUESTS
        } else {
            StatusCode::SERVICE_UNAVAILABLE
        };
        retry_soon(Answer::error(status, self.cause()))
    }
}

pub(crate) fn retry_soon(mut answer: Answer) -> Answer {
    answer.response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
    answer
}
