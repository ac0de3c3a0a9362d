//! A request's way from its selector to its handler and back.

mod dispatch;
mod flight;
mod hand_off;
mod listener;
mod meta;
mod observer;
mod rendezvous;
mod state;

pub(crate) use dispatch::canonical;
pub(crate) use listener::{ListenerDispatcher, ListenerSettings};
#[cfg(feature = "admin")]
pub(crate) use meta::RequestId;
pub(crate) use meta::RequestMeta;
#[cfg(feature = "admin")]
pub(crate) use observer::Timing;
pub(crate) use observer::{Finished, Observer};
pub(crate) use rendezvous::{Reply, WakeSelector};
pub(crate) use state::RequestState;
