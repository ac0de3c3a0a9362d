//! A response, with what is to happen once it has gone out.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use http::header::{CONTENT_TYPE, HeaderValue};
use http::{Response, StatusCode};

use super::Connection;
use crate::Body;
use crate::reactor::LocalFuture;

pub(crate) type UpgradeHandler = Box<dyn FnOnce(Connection) -> LocalFuture<()>>;

/// What a [`Dispatcher`](super::Dispatcher) returns.
pub struct Answer {
    /// The response to send.
    pub response: Response<Body>,
    pub(crate) reporter: DeliveryReporter,
    pub(crate) upgrade: Option<UpgradeHandler>,
}

impl Answer {
    /// Makes a plain-text answer that gives the status and its cause.
    pub fn error(status: StatusCode, cause: impl fmt::Display) -> Self {
        let text = Bytes::from(format!("{status}: {cause}\n"));
        let mut response = Response::new(Body::from(text.clone()));
        response.extensions_mut().insert(PlainError(text));
        *response.status_mut() = status;
        response
            .headers_mut()
            .insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
        response.into()
    }

    /// Calls `report`, on the selector, when the last byte is out or no more can be sent.
    #[must_use]
    pub fn on_delivery(mut self, report: impl FnOnce(Delivery) + 'static) -> Self {
        self.reporter.report = Some(Box::new(report));
        self
    }

    /// Like [`on_delivery`](Self::on_delivery), with no allocation. An answer can have both.
    #[must_use]
    pub fn report_to(mut self, observer: Arc<dyn DeliveryObserver>) -> Self {
        self.reporter.observer = Some(observer);
        self
    }

    /// Reports a whole delivery of `bytes`, for an answer that went out over no socket.
    pub fn delivered(mut self, bytes: u64) {
        self.reporter.delivery = Delivery { bytes, complete: true };
    }

    /// Gives an HTTP/1.1 connection to `takeover` after a `101 Switching Protocols`.
    #[must_use]
    pub fn on_upgrade<F>(mut self, takeover: impl FnOnce(Connection) -> F + 'static) -> Self
    where
        F: Future<Output = ()> + 'static,
    {
        self.upgrade = Some(Box::new(|connection| Box::pin(takeover(connection))));
        self
    }
}

impl From<Response<Body>> for Answer {
    fn from(response: Response<Body>) -> Self {
        Self { response, reporter: DeliveryReporter::default(), upgrade: None }
    }
}

impl fmt::Debug for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Answer").field("response", &self.response).finish_non_exhaustive()
    }
}

/// Marks a response of [`Answer::error`], whose text may be replaced with a better one.
#[derive(Clone, Debug)]
pub struct PlainError(Bytes);

impl PlainError {
    /// Removes the mark, and returns the cause if `response` still has the text that it was made with.
    pub fn take(response: &mut Response<Body>) -> Option<String> {
        let Self(text) = response.extensions_mut().remove()?;
        let text =
            str::from_utf8(response.body().as_bytes().filter(|body| **body == text)?).ok()?;
        Some(text.split_once(": ")?.1.strip_suffix('\n')?.into())
    }
}

/// How much of an answer went out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Delivery {
    /// Bytes of the body.
    pub bytes: u64,
    /// Whether that was all of it.
    pub complete: bool,
}

/// Learns how much of an answer went out.
pub trait DeliveryObserver {
    /// Called once, on the selector, when the last byte is out or no more can be sent.
    fn delivered(&self, delivery: Delivery);
}

/// A protocol fills it in as it sends. Dropping it makes the report.
#[derive(Default)]
pub(crate) struct DeliveryReporter {
    pub(crate) delivery: Delivery,
    report: Option<Box<dyn FnOnce(Delivery)>>,
    observer: Option<Arc<dyn DeliveryObserver>>,
}

impl Drop for DeliveryReporter {
    fn drop(&mut self) {
        if let Some(report) = self.report.take() {
            report(self.delivery);
        }
        if let Some(observer) = &self.observer {
            observer.delivered(self.delivery);
        }
    }
}
