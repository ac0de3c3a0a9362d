//! Applies a listener's rules to a request, and the server's rules to its response.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use bytes::Bytes;
use cofferdam_connector::Body;
use cofferdam_connector::server::{Answer, Inbound, ParameterCounter, PlainError};
use http::header::{CONTENT_TYPE, SET_COOKIE};
use http::{HeaderMap, HeaderValue, Response, StatusCode};

use crate::spec::{ListenerRules, ListenerSpec, ResponseRules};

const FORM: &[u8] = b"application/x-www-form-urlencoded";

pub(crate) struct Rules {
    pub(super) listener: ListenerRules,
    headers: HeaderMap,
    error_page: Option<Page>,
    status_error_pages: BTreeMap<u16, Page>,
}

/// Its media type and its content.
type Page = (HeaderValue, Bytes);

impl Rules {
    /// Returns `None` if there is no rule, so that requests pay nothing for them.
    pub(super) fn new(listener: &ListenerSpec, responses: &ResponseRules) -> Option<Arc<Self>> {
        let none = ResponseRules::default();
        let responses = if listener.is_tcp() { &none } else { responses };
        if listener.rules == ListenerRules::default() && *responses == none {
            return None;
        }
        let with_type = |page: Bytes| {
            // A page in another encoding must name it itself.
            let is_utf8 = str::from_utf8(&page).is_ok();
            let media_type = if is_utf8 { "text/html; charset=utf-8" } else { "text/html" };
            (HeaderValue::from_static(media_type), page)
        };
        let pages = responses.status_error_pages.iter();
        Some(Arc::new(Self {
            listener: listener.rules.clone(),
            headers: responses.header_map().expect("the spec has been validated"),
            error_page: responses.error_page.clone().map(with_type),
            status_error_pages: pages
                .map(|(status, page)| (*status, with_type(page.clone())))
                .collect(),
        }))
    }

    pub(super) fn allows_peer(&self, peer: IpAddr) -> bool {
        let allowed = &self.listener.allowed_peers;
        allowed.is_empty() || allowed.iter().any(|network| network.contains(&peer))
    }

    /// Returns the answer to a request that breaks a rule. A form is checked later, as it is read.
    pub(super) fn refusal(&self, request: &mut Inbound) -> Option<Answer> {
        // A connection that was accepted before a reload may no longer be allowed.
        if request.connection.socket_peer().is_some_and(|peer| !self.allows_peer(peer)) {
            return Some(Answer::error(StatusCode::FORBIDDEN, "this peer may not connect"));
        }
        let query = request.head.uri.query().unwrap_or_default();
        if let Some(limit) = self.listener.max_query_size.filter(|limit| query.len() > *limit) {
            let cause = format_args!("the query is longer than the limit of {limit} bytes");
            return Some(Answer::error(StatusCode::URI_TOO_LONG, cause));
        }
        match ParameterCounter::after_query(query, self.listener.max_parameter_count?) {
            Err(error) => return Some(Answer::error(error.status(), error)),
            Ok(counter) if is_form(&request.head.headers) => {
                request.upload.count_parameters(counter)
            }
            Ok(_) => {}
        }
        None
    }

    pub(super) fn edit(&self, response: &mut Response<Body>) {
        let status = response.status().as_u16();
        if status >= 400
            && let Some((media_type, page)) =
                self.status_error_pages.get(&status).or(self.error_page.as_ref())
            && PlainError::take(response).is_some()
        {
            *response.body_mut() = page.clone().into();
            response.headers_mut().insert(CONTENT_TYPE, media_type.clone());
        }
        for name in self.headers.keys() {
            // The application's own value wins: browsers take two policies as a conflict.
            if name == SET_COOKIE || !response.headers().contains_key(name) {
                for value in self.headers.get_all(name) {
                    // It fails only if an upstream has sent as many headers as a map can hold.
                    _ = response.headers_mut().try_append(name, value.clone());
                }
            }
        }
    }
}

/// Any of several `Content-Type`s counts, because an upstream may read any of them.
fn is_form(headers: &HeaderMap) -> bool {
    headers.get_all(CONTENT_TYPE).iter().any(|value| {
        value.as_bytes().get(..FORM.len()).is_some_and(|start| start.eq_ignore_ascii_case(FORM))
    })
}
