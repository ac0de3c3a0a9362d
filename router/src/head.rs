//! A request's head, as the router reads it.

use http::request::Parts;

/// The parts of a request that a [`Group`](crate::Group)'s conditions and its labels are read from.
pub trait RequestHead {
    /// The method.
    fn method(&self) -> &str;

    /// The query as it came, without its `?`. Empty if there is none.
    fn query(&self) -> &str;

    /// The value of each header line with this name, which is in lower case.
    fn header_values(&self, name: &str) -> impl Iterator<Item = &[u8]>;
}

impl RequestHead for Parts {
    fn method(&self) -> &str {
        self.method.as_str()
    }

    fn query(&self) -> &str {
        self.uri.query().unwrap_or_default()
    }

    fn header_values(&self, name: &str) -> impl Iterator<Item = &[u8]> {
        // HTTP/2 has no Host header, and an absolute target overrides it.
        let authority = self.uri.authority().filter(|_| name == "host");
        // A lookup would first parse and hash the name, which takes longer than this search.
        let lines =
            self.headers.iter().filter(move |it| it.0.as_str() == name && authority.is_none());
        authority
            .map(|it| it.as_str().as_bytes())
            .into_iter()
            .chain(lines.map(|it| it.1.as_bytes()))
    }
}
