//! A request's labels, by which admission finds what late requests have in common.

use std::net::IpAddr;
use std::sync::Arc;

use cofferdam_pool::admission::{Label, LabelKind, Labels};
use cofferdam_router::{ClientId, Parameters, RequestLabels, Target};
use http::request::Parts;
use parking_lot::Mutex;

use super::RequestState;
use crate::spec::Workers;

/// What the labels need beside the texts that a request keeps anyway.
pub(super) struct LabelSource {
    /// The body may add an operation.
    request: Mutex<RequestLabels>,
    parameters: Parameters,
    wants_body: bool,
}

impl LabelSource {
    /// Returns `None` in a pool with no fences, which looks at no label.
    pub(super) fn new(
        head: &Parts,
        client: IpAddr,
        parameters: Parameters,
        pool: &Workers,
    ) -> Option<Self> {
        pool.auto_fence.then(|| Self {
            request: Mutex::new(RequestLabels::new(head, Some(client), pool.client_by.as_ref())),
            parameters,
            wants_body: RequestLabels::wants_body(head),
        })
    }
}

impl RequestState {
    /// Returns what it enters any admission with.
    pub fn labels(&self) -> Labels {
        let route = self.route.key;
        self.with_labels(|request, target| Labels::of_request(route, request, target))
            .unwrap_or_else(|| route.into())
            .mixed_route(self.route.likely_route.map(u64::from))
            .important(self.verdict.is_important)
            .exempt(self.verdict.is_exempt)
    }

    /// Returns who sent it. A pool with no fences knows clients by their addresses.
    pub fn client(&self) -> Option<ClientId> {
        match &self.route.labels {
            Some(source) => source.request.lock().client(),
            None => RequestLabels::of_address(Some(self.meta.client.address.ip())).client(),
        }
    }

    /// Puts one of its labels in words.
    pub fn name_label(&self, label: Label) -> Arc<str> {
        let name = self.with_labels(|request, target| request.describe(target, label.number));
        self.route.bulkhead.label_name(label, name.flatten().as_deref(), self.route.key).into()
    }

    /// Looks for an operation in a body that is in memory. Call it before the request takes a place.
    pub fn read_body(&self, body: Option<&[u8]>) {
        if let Some((source, body)) =
            self.route.labels.as_ref().filter(|it| it.wants_body).zip(body)
        {
            source.request.lock().read_body(body);
        }
    }

    /// Returns the label for which its pool holds it back, if there is one.
    pub fn blamed_label(&self) -> Option<Label> {
        self.route.bulkhead.admission.blamed_among(self.labels())
    }

    /// Says why it is fenced off, in words that come from this request alone.
    pub(super) fn fence_cause(&self) -> Option<String> {
        let label = self.blamed_label().filter(|label| label.kind != LabelKind::Route)?;
        let name = self.name_label(label);
        Some(format!("requests like this one have stopped answering, and are fenced off: {name}"))
    }

    fn with_labels<T>(&self, action: impl FnOnce(&RequestLabels, &Target<'_>) -> T) -> Option<T> {
        let source = self.route.labels.as_ref()?;
        let target = Target {
            method: self.meta.method.as_str(),
            host: self.route.host(),
            path: self.route.path(),
            query: self.meta.query(),
            parameters: source.parameters,
        };
        Some(action(&source.request.lock(), &target))
    }
}
