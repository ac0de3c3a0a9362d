//! Builds one request: its method, query, headers, body and timeout.

use std::error::Error as StdError;
use std::fmt::{self, Display};
use std::time::Duration;

use http::{HeaderName, HeaderValue, Method, Request, Uri};

use super::job::Timeout;
use super::{Call, Client, Error, ErrorKind};
use crate::Body;

type Cause = Box<dyn StdError + Send + Sync>;

impl Client {
    /// Begins to describe a request. Use it also for a `GET` with a query, headers or a timeout.
    pub fn request(&self, method: Method, url: impl AsRef<str>) -> RequestBuilder {
        let request = url.as_ref().parse::<Uri>().map_err(Cause::from).map(|url| {
            let mut request = Request::new(Body::empty());
            (*request.method_mut(), *request.uri_mut()) = (method, url);
            request
        });
        RequestBuilder { client: self.clone(), request }
    }

    /// Starts a `GET` of `url`.
    pub fn get(&self, url: impl AsRef<str>) -> Call {
        self.request(Method::GET, url).send()
    }

    /// Begins to describe a `POST`.
    pub fn post(&self, url: impl AsRef<str>) -> RequestBuilder {
        self.request(Method::POST, url)
    }

    /// Begins to describe a `PUT`.
    pub fn put(&self, url: impl AsRef<str>) -> RequestBuilder {
        self.request(Method::PUT, url)
    }

    /// Begins to describe a `PATCH`.
    pub fn patch(&self, url: impl AsRef<str>) -> RequestBuilder {
        self.request(Method::PATCH, url)
    }

    /// Begins to describe a `DELETE`.
    pub fn delete(&self, url: impl AsRef<str>) -> RequestBuilder {
        self.request(Method::DELETE, url)
    }

    /// Begins to describe a `HEAD`.
    pub fn head(&self, url: impl AsRef<str>) -> RequestBuilder {
        self.request(Method::HEAD, url)
    }
}

/// A request that has not been sent. A mistake in it fails the call with
/// [`ErrorKind::InvalidRequest`].
#[must_use = "nothing is sent until `send` is called"]
pub struct RequestBuilder {
    client: Client,
    /// The first mistake, if there was one.
    request: Result<Request<Body>, Cause>,
}

impl RequestBuilder {
    /// Adds a header. It takes the place of a default header of the same name.
    pub fn header<N, V>(self, name: N, value: V) -> Self
    where
        N: TryInto<HeaderName, Error: Into<http::Error>>,
        V: TryInto<HeaderValue, Error: Into<http::Error>>,
    {
        self.edit(|request| {
            let name = name.try_into().map_err(Into::<http::Error>::into)?;
            let value = value.try_into().map_err(Into::<http::Error>::into)?;
            request.headers_mut().try_append(name, value)?;
            Ok(())
        })
    }

    /// Adds a parameter to the URL's query, and escapes its name and value.
    pub fn query(self, name: &str, value: impl Display) -> Self {
        self.edit(|request| {
            let mut query = request.uri().query().unwrap_or_default().to_owned();
            let mut pairs = form_urlencoded::Serializer::for_suffix(&mut query, 0);
            pairs.append_pair(name, &value.to_string());
            let mut url = request.uri().clone().into_parts();
            url.path_and_query = Some(format!("{}?{query}", request.uri().path()).parse()?);
            *request.uri_mut() = Uri::from_parts(url)?;
            Ok(())
        })
    }

    /// Sets the body.
    pub fn body(self, body: impl Into<Body>) -> Self {
        self.edit(|request| {
            *request.body_mut() = body.into();
            Ok(())
        })
    }

    /// Sets the body to `value` as JSON, and the `Content-Type` unless the request has one.
    #[cfg(feature = "json")]
    pub fn json(self, value: &(impl serde::Serialize + ?Sized)) -> Self {
        self.edit(|request| {
            *request.body_mut() = serde_json::to_vec(value)?.into();
            let media_type = request.headers_mut().try_entry(http::header::CONTENT_TYPE)?;
            media_type.or_try_insert(HeaderValue::from_static("application/json"))?;
            Ok(())
        })
    }

    /// Limits this whole call, with its retries, redirects and body. It takes the place of the
    /// client's response, read and total timeouts, so it may be longer than they are.
    pub fn timeout(self, limit: Duration) -> Self {
        self.edit(|request| {
            request.extensions_mut().insert(Timeout(limit));
            Ok(())
        })
    }

    /// Starts the call. It never blocks.
    pub fn send(self) -> Call {
        match self.request {
            Ok(request) => self.client.send(request),
            Err(cause) => Call::failed(Error::new(ErrorKind::InvalidRequest).because(cause)),
        }
    }

    /// Returns the request, for [`Client::send_with`].
    pub fn build(self) -> Result<Request<Body>, Error> {
        self.request.map_err(|cause| Error::new(ErrorKind::InvalidRequest).because(cause))
    }

    fn edit(mut self, change: impl FnOnce(&mut Request<Body>) -> Result<(), Cause>) -> Self {
        self.request = self.request.and_then(|mut request| change(&mut request).map(|()| request));
        self
    }
}

/// Leaves out the URL and the headers, which may be secret.
impl fmt::Debug for RequestBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let method = self.request.as_ref().map(Request::method);
        f.debug_struct("RequestBuilder").field("method", &method).finish_non_exhaustive()
    }
}
