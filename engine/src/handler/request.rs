//! What a handler can learn about its request.

use std::fmt::{self, Display};
use std::net::SocketAddr;
use std::str::FromStr;
use std::sync::Arc;

use http::StatusCode;

use super::routes::Params;
use super::{Error, Request, Result};
use crate::request::RequestState;

mod sealed {
    pub trait Sealed {}
    impl Sealed for super::Request {}
}

/// Adds parameters and routing to a [`Request`].
pub trait RequestExt: sealed::Sealed {
    /// Returns what the server knows of the request.
    ///
    /// # Panics
    /// If the request did not come from a server. Test handlers with a `TestServer`.
    fn info(&self) -> &RequestInfo;

    /// Parses the `{name}` in the pattern of a [`Routes`](crate::Routes). A bad value is a 400.
    fn param<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T>;

    /// Parses the first value of `name` in the query, if there is one. A bad value is a 400.
    fn query<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>>;

    /// Parses the whole query. A repeated name fills a `Vec`. A bad or missing value is a 400.
    #[cfg(feature = "form")]
    fn query_as<T: serde::de::DeserializeOwned>(&self) -> Result<T>;
}

impl RequestExt for Request {
    fn info(&self) -> &RequestInfo {
        self.extensions().get().expect("the request did not come from a server")
    }

    fn param<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T> {
        let value = self.extensions().get::<Params>().and_then(|params| params.get(name));
        parse(
            name,
            value.ok_or_else(|| Error::internal(format!("the route has no parameter `{name}`")))?,
        )
    }

    fn query<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        let mut pairs = form_urlencoded::parse(self.uri().query().unwrap_or_default().as_bytes());
        pairs.find(|(key, _)| key == name).map(|(_, value)| parse(name, &value)).transpose()
    }

    #[cfg(feature = "form")]
    fn query_as<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        super::form::parse(self.uri().query().unwrap_or_default().as_bytes())
    }
}

fn parse<T: FromStr<Err: Display>>(name: &str, value: &str) -> Result<T> {
    value
        .parse()
        .map_err(|error| Error::new(StatusCode::BAD_REQUEST, format_args!("`{name}`: {error}")))
}

/// What the server knows of a request. A clone can outlive the request, and go to any thread.
///
/// Its paths are canonical: decoded, with no dot segments or `;` parameters. Base decisions on them.
/// The request's `uri` is the raw target.
#[derive(Clone)]
pub struct RequestInfo(pub(crate) Arc<RequestState>);

impl RequestInfo {
    /// Returns the id that the logs and the watchdog's reports give it.
    pub fn id(&self) -> impl Display + '_ {
        &self.0.meta.id
    }

    /// Returns the host, in lower case and without a port. It is empty if an HTTP/1.0 client named none.
    pub fn host(&self) -> &str {
        self.0.route.host()
    }

    /// Returns the whole path.
    pub fn path(&self) -> &str {
        self.0.route.path()
    }

    /// Returns the application's context path, which is `/` at the root.
    pub fn context_path(&self) -> &str {
        &self.0.route.mounted.app.context_path
    }

    /// Returns the path below the handler's URI. It begins with `/`.
    pub fn handler_path(&self) -> &str {
        match &self.path()[self.0.route.handler_end..] {
            "" => "/",
            rest => rest,
        }
    }

    /// Returns the pattern of the [`Routes`](crate::Routes) that has this path, such as
    /// `/orders/{id}`. Its middleware can ask as well.
    pub fn matched_route(&self) -> Option<&str> {
        self.0.route.pattern.get().map(|pattern| &**pattern)
    }

    /// Returns the id of the pool that runs it, such as `context/shop/reports`.
    pub fn pool(&self) -> &str {
        self.0.route.bulkhead.id()
    }

    /// Returns the client's address. Behind a trusted proxy it is the one reported, with port 0.
    pub fn remote_addr(&self) -> SocketAddr {
        self.0.meta.client.address
    }

    /// Returns whether the client used TLS.
    pub fn is_secure(&self) -> bool {
        self.0.meta.client.secure
    }

    /// Returns the user whom an AJP front server authenticated.
    pub fn remote_user(&self) -> Option<&str> {
        self.0.meta.peer.user.as_deref()
    }

    /// Returns whether the server, the listener or this version of the application is draining.
    /// An endless stream should then finish.
    pub fn is_draining(&self) -> bool {
        self.0.is_draining()
    }

    /// Asks for the calling task to be [interrupted](cofferdam_pool::task) if the client goes.
    pub fn interrupt_on_disconnect(&self) {
        self.0.interrupt_when_abandoned();
    }
}

impl fmt::Debug for RequestInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RequestInfo").field(&format_args!("{}", self.0)).finish()
    }
}
