//! Ways of sending requests to a server on loopback.

mod crowd;
mod fleet;
mod h2load;
mod schedule;
mod wire;
mod wrk;

pub(super) use self::crowd::{Crowd, Manner, STUCK_REQUESTS};
pub(super) use self::fleet::{Fleet, Outcome};
pub(super) use self::schedule::{Answered, Arrival, Patience, play};
pub(crate) use self::wire::{ask, connect, get, get_on, send_on};
pub(super) use self::wrk::{Load, Run, Runs, Transport};

pub(crate) const BROWSER_HEADERS: &str = include_str!("browser-headers.txt");
