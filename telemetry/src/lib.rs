//! What a server notes of its requests, and makes of it: metrics, the access log, advice,
//! alerts and the state folder.
//!
//! Programs use it through the `cofferdam` crate, with the features `metrics` and `access-log`.
//! It only watches: no request waits for it, and it refuses none.

mod access_log;
mod advice;
#[cfg(feature = "mail")]
mod alerts;
mod metrics;
mod recorder;
mod snapshot;
mod state;
mod traffic;
mod webhook;

pub use access_log::AccessLog;
pub use advice::{Advice, advise};
#[cfg(feature = "mail")]
pub use alerts::ConfiguredAlerts;
pub use cofferdam_engine::lifecycle::Sampler;
pub use metrics::Metrics;
pub use recorder::Telemetry;
pub use snapshot::snapshot;
pub use state::{SavedRule, StateFolder, StateKeeper, learned};
use traffic::Traffic;
pub use traffic::{ClientRates, Rates, route_rates};
pub use webhook::Webhook;
