//! Why the engine answered a request itself.

use cofferdam_connector::server::Answer;
use cofferdam_pool::{Cause, admission};
use http::StatusCode;
use http::header::{HeaderValue, RETRY_AFTER};

/// Declares each refusal once, with its label in the metrics and its cause in the answer and the log.
macro_rules! refusals {
    ($($name:ident: $label:literal, $cause:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Refusal {
            $($name),*
        }

        impl Refusal {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub fn label(self) -> &'static str {
                [$($label),*][self as usize]
            }

            pub fn cause(self) -> &'static str {
                [$($cause),*][self as usize]
            }
        }
    };
}

refusals! {
    Full: "full", "the pool is full";
    QueueWait: "queue_wait", "the request waited too long for a worker";
    Fenced: "fenced", "this route has stopped answering, and is fenced off";
    PerClient: "per_client", "this client has too many requests in the pool";
    ClientGone: "client_gone", "the client closed its side while the request was queued";
    NoThread: "no_thread", "the system refused a worker thread";
    NoConnection: "no_connection", "the pool has used up its share of the connections";
    NoStream: "no_stream", "the pool has used up its share of this connection's streams";
    NoDescriptor: "no_descriptor", "the pool has used up its share of the file descriptors";
    NoMemory: "no_memory", "the pool has used up its share of the memory for buffered bodies";
    NoSpool: "no_spool", "the pool has used up its share of the spool, or the disk is full";
    NoUpstream: "no_upstream", "the upstream server is draining, or has stopped answering";
    Stopped: "stopped", "the pool has stopped";
    Suspended: "suspended", "the suspended request was not finished in time";
    Blocked: "blocked", "the operator has blocked this URL";
    BlockedClient: "blocked_client", "the operator has blocked this client";
    Limited: "limited", "the operator has limited requests like this one";
}

impl Refusal {
    /// Whether an operator's rule asked for it, so that it is no sign of trouble.
    pub fn is_by_rule(self) -> bool {
        matches!(self, Self::Blocked | Self::BlockedClient | Self::Limited)
    }

    pub fn answer(self, cause: &str) -> Answer {
        let (status, seconds) = match self {
            Self::BlockedClient => return Answer::error(StatusCode::FORBIDDEN, cause),
            Self::Blocked => (StatusCode::SERVICE_UNAVAILABLE, "30"),
            Self::PerClient | Self::Limited => (StatusCode::TOO_MANY_REQUESTS, "1"),
            _ => (StatusCode::SERVICE_UNAVAILABLE, "1"),
        };
        let mut answer = Answer::error(status, cause);
        answer.response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static(seconds));
        answer
    }
}

impl From<admission::Refusal> for Refusal {
    fn from(refusal: admission::Refusal) -> Self {
        match refusal {
            admission::Refusal::Full => Self::Full,
            admission::Refusal::WaitedTooLong => Self::QueueWait,
            admission::Refusal::Fenced => Self::Fenced,
            _ => Self::Stopped,
        }
    }
}

impl From<Cause> for Refusal {
    fn from(cause: Cause) -> Self {
        match cause {
            Cause::Full => Self::Full,
            Cause::Spawn(_) => Self::NoThread,
            _ => Self::Stopped,
        }
    }
}
