//! Admission's labels for an HTTP request, and their words for an operator.

use cofferdam_router::{self as router, RequestLabels, Target};

use crate::admission::{Label, LabelKind, Labels};

impl Labels {
    /// The labels of a request for `route`.
    pub fn of_request(route: u64, request: &RequestLabels, target: &Target<'_>) -> Self {
        let mut labels = Self::new(route);
        request.for_each(target, |kind, number| labels.add(kind.into(), number));
        labels
    }
}

impl From<router::LabelKind> for LabelKind {
    fn from(kind: router::LabelKind) -> Self {
        match kind {
            router::LabelKind::Client => Self::Client,
            router::LabelKind::Address => Self::Address,
            router::LabelKind::Network => Self::Network,
            router::LabelKind::Agent => Self::Agent,
            router::LabelKind::Host => Self::Host,
            router::LabelKind::Url => Self::Url,
            router::LabelKind::Parameter => Self::Parameter,
            router::LabelKind::Operation => Self::Operation,
            router::LabelKind::Prefix => Self::Prefix,
        }
    }
}

impl Label {
    /// Returns `name`, if a request has given the label one, or else says what kind it is. `route`
    /// is the name of the route of one of its requests.
    pub fn words(self, name: Option<&str>, route: &str) -> String {
        match (self.kind, name) {
            (LabelKind::Route, _) => route.into(),
            (_, Some(name)) => name.into(),
            (LabelKind::Newcomers, _) if self.number == 0 => "new clients".into(),
            (LabelKind::Newcomers, _) => format!("new clients of {route}"),
            (LabelKind::Client | LabelKind::Address, _) => format!("one client of {route}"),
            (LabelKind::Network | LabelKind::Agent, _) => format!("some clients of {route}"),
            (LabelKind::Prefix | LabelKind::Host, _) => format!("{route} and routes beside it"),
            (LabelKind::Url | LabelKind::Parameter | LabelKind::Operation, _) => {
                format!("some requests of {route}")
            }
        }
    }
}
