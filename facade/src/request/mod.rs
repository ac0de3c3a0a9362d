//! A request's way from its selector to its handler and back, around one [`RequestState`].
//!
//! | Step | File |
//! |---|---|
//! | Note its id and who sent it | `meta`, `client` |
//! | Check it against its listener's rules | `rules` |
//! | Perhaps answer it with a redirect to HTTPS, or from `/.well-known/` | `redirect`, `well_known` |
//! | Find its pool, its handler and its learned route | `route` |
//! | Count it as in flight | `in_flight` |
//! | Charge its connection or stream to the pool | `listener`, `streams`, `backlog` |
//! | Run it on a worker, and wait for the reply | `worker`, `reply` |
//! | Or take a place for it, and run it on the selector | `place` |
//! | Compress its response, and add the server's headers and error page | `compression`, `rules` |
//! | Report it when its last byte is out | `in_flight`, `observer` |
//!
//! `dispatch` takes these steps in order.

#[cfg(any(feature = "access-log", feature = "proxy"))]
mod address_text;
mod backlog;
mod client;
#[cfg(feature = "compression")]
mod compression;
mod dispatch;
mod fields;
mod in_flight;
mod listener;
mod meta;
mod mounted;
mod observer;
mod place;
mod redirect;
mod reply;
mod route;
mod rules;
mod shared;
mod spare;
mod state;
mod streams;
mod successor;
mod well_known;
mod worker;

#[cfg(any(feature = "access-log", feature = "proxy"))]
pub(crate) use address_text::address_text;
pub use in_flight::CutOff;
pub(crate) use listener::{ListenerDispatcher, ListenerSettings};
#[cfg(feature = "access-log")]
pub(crate) use meta::RequestId;
pub(crate) use meta::RequestMeta;
pub(crate) use mounted::{Context, Exchange, Mounted, SelectorHandler, WorkerHandler};
#[cfg(feature = "metrics")]
pub(crate) use observer::Timing;
pub(crate) use observer::{Finished, Observer};
pub(crate) use reply::{Reply, WakeSelector};
pub(crate) use route::Table;
pub(crate) use shared::{ErrorHook, Shared};
pub(crate) use state::RequestState;
pub(crate) use successor::Successor;
pub(crate) use well_known::WellKnown;
pub(crate) use worker::serve_on_worker;
