//! A request's head, as the conditions of service groups read it.

use cofferdam_router::RequestHead;
use http::request::Parts;

pub(crate) struct Head<'a>(pub(crate) &'a Parts);

impl RequestHead for Head<'_> {
    fn method(&self) -> &str {
        self.0.method.as_str()
    }

    fn query(&self) -> &str {
        self.0.uri.query().unwrap_or_default()
    }

    fn header_values(&self, name: &str) -> impl Iterator<Item = &[u8]> {
        // HTTP/2 has no Host header, and an absolute target overrides it.
        let authority = self.0.uri.authority().filter(|_| name == "host");
        let lines = self.0.headers.get_all(name).into_iter().filter(move |_| authority.is_none());
        authority.map(|it| it.as_str().as_bytes()).into_iter().chain(lines.map(|it| it.as_bytes()))
    }
}
