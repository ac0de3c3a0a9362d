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
pub(crate) use listener::{Front, Terms};
pub(crate) use meta::Arrival;
#[cfg(feature = "admin")]
pub(crate) use meta::RequestId;
#[cfg(feature = "admin")]
pub(crate) use observer::Timing;
pub(crate) use observer::{Finished, Observer};
pub(crate) use rendezvous::{Reply, Urgency};
pub(crate) use state::Visit;
