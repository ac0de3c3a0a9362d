//! A request's way from its selector to its handler and back, around one [`RequestState`].
//!
//! | Step | File |
//! |---|---|
//! | Note its id and who sent it | `meta`, `client` |
//! | Check it against its listener's rules | `rules` |
//! | Perhaps answer it with a redirect to HTTPS, or from `/.well-known/` | `redirect`, `well_known` |
//! | Find its pool, its handler, its learned route and its labels | `route`, `labels` |
//! | Apply the operator's rules | [`operator_rules`](crate::operator_rules) |
//! | Count it as in flight | `in_flight` |
//! | Charge its connection or stream to the pool | `listener`, `streams` |
//! | Wait for a place or a share, within its one deadline | `wait` |
//! | Run it on a worker, and wait for the reply | `worker`, `reply` |
//! | Or take a place for it, and run it on the selector | `place` |
//! | Compress its response, and add the server's headers and error page | `compression`, `rules` |
//! | Report it when its last byte is out | `in_flight`, `observer` |
//!
//! `dispatch` takes these steps in order, and `progress` records how far a request has come.

pub(crate) mod accept;
mod address_text;
pub mod changes;
mod client;
#[cfg(feature = "compression")]
mod compression;
mod dispatch;
mod in_flight;
mod json_error;
mod labels;
mod listener;
mod meta;
mod mounted;
mod observer;
mod place;
mod progress;
mod redirect;
mod reply;
mod route;
mod rules;
mod shared;
mod shown;
mod spare;
mod state;
mod streams;
mod successor;
mod wait;
mod well_known;
mod worker;

pub use address_text::address_text;
pub use in_flight::CutOff;
pub(crate) use listener::{ListenerDispatcher, ListenerSettings};
pub use meta::RequestId;
pub use meta::RequestMeta;
pub use mounted::{Context, Exchange, SelectorHandler};
pub(crate) use mounted::{Mounted, WorkerHandler};
pub use observer::Timing;
pub use observer::{Finished, Observer};
pub(crate) use progress::Counted;
pub(crate) use reply::{Reply, WakeSelector};
pub(crate) use route::Table;
pub(crate) use shared::ErrorHook;
pub use shared::Shared;
pub(crate) use shown::shown_target;
pub use state::RequestState;
pub use successor::Successor;
pub use wait::{LONGEST_SHARE_WAIT, poll_waiter};
pub(crate) use well_known::WellKnown;
pub use worker::serve_on_worker;

pub use crate::files::{FileIdentity, SelectorFiles};
pub use crate::handler::{hand_back, selector_handler};
