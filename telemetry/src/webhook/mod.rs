//! Posts alerts to a URL.

mod formats;

use std::fmt;
use std::time::Duration;

use cofferdam_connector::client::Client;
use cofferdam_connector::reactor::Reactor;
use cofferdam_engine::ServerError;
use cofferdam_monitor::{Alert, Sink, SinkError, TemporaryError};
use formats::Format;
use http::header::CONTENT_TYPE;
use http::{Request, StatusCode, Uri};

const POST_TIMEOUT: Duration = Duration::from_secs(10);

/// A sink for `ServerBuilder::alerts` that posts each alert as JSON.
///
/// ```
/// use cofferdam::{Server, Webhook};
///
/// let chat = Webhook::new("http://chat.example/hooks/ops")?.slack();
/// let builder = Server::builder().alerts(chat);
/// # Ok::<(), cofferdam::ServerError>(())
/// ```
///
/// Its URL often holds a token, so no message shows it.
#[derive(Clone, PartialEq)]
pub struct Webhook {
    url: Uri,
    format: Format,
}

impl Webhook {
    /// Posts to `url`, which is http or, with the `tls` feature, https.
    pub fn new(url: &str) -> Result<Self, ServerError> {
        let is_usable = |url: &Uri| {
            let scheme = url.scheme_str();
            (scheme == Some("http") || cfg!(feature = "tls") && scheme == Some("https"))
                && url.authority().is_some_and(|it| !it.as_str().contains('@'))
        };
        let url = url.parse().ok().filter(is_usable).ok_or_else(|| {
            ServerError::server("the alert webhook must be an http or https URL with no login")
        })?;
        Ok(Self { url, format: Format::Json })
    }

    /// Posts messages for an incoming webhook of Slack.
    #[must_use]
    pub fn slack(self) -> Self {
        Self { format: Format::Slack, ..self }
    }

    /// Posts Adaptive Cards, for a webhook of Microsoft Teams.
    #[must_use]
    pub fn teams(self) -> Self {
        Self { format: Format::Teams, ..self }
    }

    /// Posts events for PagerDuty's Events API v2, with the routing key of an integration.
    /// A recovery resolves the incident.
    #[must_use]
    pub fn pagerduty(self, routing_key: impl Into<String>) -> Self {
        Self { format: Format::PagerDuty { routing_key: routing_key.into() }, ..self }
    }

    fn post(&self, body: String) -> Result<StatusCode, SinkError> {
        // It has a selector of its own, because the alert may be about the server's.
        let reactor = Reactor::builder().name("webhook").io_threads(1).start()?;
        let client = Client::builder().reactor(reactor.handle());
        let client = client.response_timeout(POST_TIMEOUT).total_timeout(POST_TIMEOUT).build()?;
        let request = Request::post(&self.url).header(CONTENT_TYPE, "application/json");
        let response = client.send(request.body(body)?).wait();
        Ok(response.map_err(|cause| format!("the webhook failed: {cause}"))?.status())
    }
}

impl Sink for Webhook {
    fn send(&mut self, alert: &Alert) -> Result<(), SinkError> {
        if alert.is_covered_by_incident() {
            return Ok(());
        }
        let status = self.post(self.format.describe(alert).to_string()).map_err(TemporaryError)?;
        if status.is_success() {
            return Ok(());
        }
        let error = format!("the webhook answered {status}").into();
        Err(if is_worth_retrying(status) { TemporaryError(error).into() } else { error })
    }
}

fn is_worth_retrying(status: StatusCode) -> bool {
    matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS)
        || status.is_server_error()
}

impl fmt::Debug for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Webhook").finish_non_exhaustive()
    }
}
