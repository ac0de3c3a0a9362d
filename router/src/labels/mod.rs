//! Turns a request into labels: numbers for what it may have in common with other requests.

mod client;
mod label;
mod operation;
mod parameters;
mod short_text;

use std::net::IpAddr;

pub use client::{ClientBy, ClientByError};
pub(crate) use client::{identity, shown_identity};
use label::Label;
pub use label::{ClientId, LabelKind};
pub use parameters::Parameters;
use short_text::ShortText;

use crate::RequestHead;

/// Later parameters of a query are not labels.
const MOST_QUERY_PARAMETERS: usize = 3;

/// What a request asks for. Its server keeps these texts anyway, so [`RequestLabels`] does not.
#[derive(Clone, Copy, Debug, Default)]
pub struct Target<'a> {
    /// The method.
    pub method: &'a str,
    /// The host, or nothing if it should not be a label.
    pub host: &'a str,
    /// The path.
    pub path: &'a str,
    /// The query as it came, without its `?`.
    pub query: &'a str,
    /// The segments of the path that are data.
    pub parameters: Parameters,
}

/// What a request's headers and body add to its [`Target`]. It holds no credential, and allocates
/// nothing.
///
/// A label is a kind and a keyed hash. No table leads from the hash back to its text: to put a
/// label in words, ask a request that has it.
///
/// ```
/// use cofferdam_router::{LabelKind, RequestLabels, Target};
///
/// let target = Target { method: "GET", path: "/", query: "action=export", ..Target::default() };
/// let labels = RequestLabels::of_address("10.0.0.7".parse().ok());
/// let mut words = Vec::new();
/// labels.for_each(&target, |_, number| words.extend(labels.describe(&target, number)));
/// assert_eq!(words[..3], ["client 10.0.0.7", "GET /?action=export", "action=export"]);
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct RequestLabels {
    /// A hash of the credential.
    identity: Option<u64>,
    address: Option<IpAddr>,
    agent: Option<ShortText>,
    operation: Option<ShortText>,
}

impl RequestLabels {
    /// A longer body is not searched for an operation.
    pub const LONGEST_BODY: usize = 16 * 1024;

    /// Reads the head of a request that came from `address`.
    pub fn new(head: &impl RequestHead, address: Option<IpAddr>, by: Option<&ClientBy>) -> Self {
        Self {
            identity: client::identity(head, by),
            agent: head.header_values("user-agent").next().map(client::agent),
            operation: operation::in_head(head),
            ..Self::of_address(address)
        }
    }

    /// For a request whose headers are not known.
    pub fn of_address(address: Option<IpAddr>) -> Self {
        Self { address: address.map(|it| it.to_canonical()), ..Self::default() }
    }

    /// Whether a request with this head may name an operation in its body.
    pub fn wants_body(head: &impl RequestHead) -> bool {
        head.method() == "POST" && operation::has_json(head)
    }

    /// Finds the GraphQL or JSON-RPC operation in the start of a JSON body.
    pub fn read_body(&mut self, body: &[u8]) {
        let start = &body[..body.len().min(Self::LONGEST_BODY)];
        self.operation = operation::in_json(start).or(self.operation);
    }

    /// The client, by its credential or else by its address.
    pub fn client(&self) -> Option<ClientId> {
        let identity = self.identity.map(|hash| Label::Identity(hash, self.address));
        identity.or(self.address.map(Label::Client)).map(ClientId)
    }

    /// Calls `add` with each label, the most telling first. The route is not among them.
    pub fn for_each(&self, target: &Target<'_>, mut add: impl FnMut(LabelKind, u64)) {
        self.visit(target, |label| add(label.kind(), label.number()));
    }

    /// The label with this number in words, if the request has it. The text is printable ASCII, with a short hash
    /// for each value that may be a secret.
    pub fn describe(&self, target: &Target<'_>, number: u64) -> Option<String> {
        let mut words = None;
        self.visit(target, |label| {
            if label.number() == number {
                words = Some(label.to_string());
            }
        });
        words
    }

    fn visit<'a>(&'a self, target: &'a Target<'a>, mut visit: impl FnMut(Label<'a>)) {
        let mut offer = |label: Option<Label<'a>>| label.map(&mut visit);
        let Target { method, host, path, query, parameters } = *target;
        offer(self.client().map(|client| client.0));
        offer(self.operation.as_ref().map(Label::Operation));
        offer((!parameters.is_empty() || !query.is_empty()).then_some(Label::Url(target)));
        let [first, last_name] = parameters.telling(path);
        offer(first);
        offer(self.identity.and(self.address).map(Label::Address));
        for pair in query.split(['&']).filter(|it| !it.is_empty()).take(MOST_QUERY_PARAMETERS) {
            offer(Some(Label::Query(pair)));
        }
        offer(last_name);
        let [collection, parent] = parameters.prefixes(path);
        offer(collection);
        offer(matches!(method, "POST" | "PUT" | "PATCH" | "DELETE").then_some(Label::Writes));
        offer(self.agent.as_ref().map(Label::Agent));
        offer((!host.is_empty()).then_some(Label::Host(host)));
        offer(parent);
        offer(self.address.map(Label::Network));
    }
}
