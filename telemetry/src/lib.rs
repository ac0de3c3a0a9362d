//! What a server notes of its requests, and makes of it: metrics, the access log, incidents,
//! advice and alerts.
//!
//! Programs use it through the `cofferdam` crate, with the features `metrics` and `access-log`.
//! It only watches: no request waits for it, and it refuses none.

mod access_log;
mod advice;
#[cfg(feature = "mail")]
mod alerts;
mod load;
mod metrics;
mod outcomes;
mod recorder;
mod sampler;
mod snapshot;
mod traffic;
mod webhook;

pub use access_log::AccessLog;
pub use advice::{Advice, advise};
#[cfg(feature = "mail")]
pub use alerts::ConfiguredAlerts;
pub use metrics::Metrics;
use outcomes::Outcomes;
pub use recorder::Telemetry;
pub use sampler::Sampler;
pub use snapshot::snapshot;
use traffic::Traffic;
pub use webhook::Webhook;
