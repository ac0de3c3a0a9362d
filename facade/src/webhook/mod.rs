//! Posts the watchdog's alerts as JSON.

use std::fmt;
use std::time::Duration;

use cofferdam_connector::client::Client;
use cofferdam_connector::reactor::Reactor;
use cofferdam_monitor::{Alert, Report, Sink, SinkError};
use http::header::CONTENT_TYPE;
use http::{Request, Uri};
use serde_json::{Value, json};

use crate::ServerError;

const PATIENCE: Duration = Duration::from_secs(10);

/// A sink for [`ServerBuilder::alerts`](crate::ServerBuilder::alerts) that posts each alert as JSON.
///
/// Its URL often holds a token, so no message shows it.
#[derive(Clone)]
pub struct Webhook(Uri);

impl Webhook {
    /// Posts to `url`, which is http or, with the `tls` feature, https.
    pub fn new(url: &str) -> Result<Self, ServerError> {
        let is_usable = |url: &Uri| {
            let scheme = url.scheme_str();
            (scheme == Some("http") || cfg!(feature = "tls") && scheme == Some("https"))
                && url.authority().is_some_and(|it| !it.as_str().contains('@'))
        };
        url.parse().ok().filter(is_usable).map(Self).ok_or_else(|| {
            ServerError::server("the alert webhook must be an http or https URL with no login")
        })
    }
}

impl Sink for Webhook {
    fn send(&mut self, alert: &Alert) -> Result<(), SinkError> {
        // Its own selector, and only for now: alerts are rare, and may be about the server's.
        let reactor = Reactor::builder().name("webhook").io_threads(1).start()?;
        let client = Client::builder().reactor(reactor.handle());
        let client = client.response_timeout(PATIENCE).total_timeout(PATIENCE).build()?;
        let request = Request::post(&self.0).header(CONTENT_TYPE, "application/json");
        let response = client.send(request.body(describe(alert).to_string())?).wait();
        match response.map_err(|cause| format!("the webhook failed: {cause}"))?.status() {
            status if status.is_success() => Ok(()),
            status => Err(format!("the webhook answered {status}").into()),
        }
    }
}

fn describe(alert: &Alert) -> Value {
    // Chat services read markup in `text`, so what quotes a client goes in the other fields.
    json!({
        "text": alert.subject(),
        "details": alert.body(),
        "pool": alert.pool(),
        "kind": alert.kind().to_string(),
        "phase": alert.phase().to_string(),
        "blocked": alert.blocked(),
        "workers": alert.workers(),
        "reports": alert.reports().iter().map(describe_report).collect::<Value>(),
    })
}

fn describe_report(report: &Report) -> Value {
    json!({
        "thread": report.thread_name(),
        "busy_ms": report.busy_for().as_millis() as u64,
        "request": report.subject(),
        "activity": report.activity(),
        "kernel_wait": report.kernel_wait(),
    })
}

impl fmt::Debug for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Webhook").finish_non_exhaustive()
    }
}
