//! Accepts or refuses the upgrade requests by which engines register links.

use std::sync::Arc;
use std::time::Duration;

use http::header::{AUTHORIZATION, CONNECTION, HeaderValue, UPGRADE, WWW_AUTHENTICATE};
use http::{Response, StatusCode, Version};

use super::link;
use super::link_pool::LinkPool;
use crate::reactor::LocalFuture;
use crate::server::reverse::Secret;
use crate::server::reverse::wire::{CONFIRMS, PROTOCOL, REGISTRATION_ID};
use crate::server::{Answer, Dispatcher, Inbound, Limits};
use crate::throttle::warn_throttled;
use crate::{Body, LogThrottle};

/// A peer that has not registered gets little memory and time.
/// A link may stall, as when its engine has queued an upload.
pub(super) fn limits() -> Limits {
    Limits {
        max_header_size: 8 * 1024,
        idle_timeout: Duration::from_secs(10),
        stall_timeout: Duration::MAX,
        min_data_rate: 0,
        ..Limits::default()
    }
}

pub(super) struct Registrar {
    pub(super) secret: Secret,
    pub(super) link_pool: Arc<LinkPool>,
}

impl Registrar {
    /// Returns the registration id.
    fn authenticate(&self, request: &Inbound) -> Result<String, (StatusCode, &'static str)> {
        let headers = &request.head.headers;
        let upgrades = headers.get(UPGRADE).is_some_and(|protocol| protocol == PROTOCOL);
        if !upgrades || request.head.version != Version::HTTP_11 || !request.upload.is_empty() {
            return Err((StatusCode::UPGRADE_REQUIRED, "this address only registers engines"));
        }
        if !headers.get(AUTHORIZATION).is_some_and(|shown| self.secret.admits(shown)) {
            return Err((StatusCode::UNAUTHORIZED, "the secret is wrong"));
        }
        match headers.get(REGISTRATION_ID).filter(|id| !id.is_empty()) {
            Some(id) => Ok(String::from_utf8_lossy(id.as_bytes()).into_owned()),
            None => Err((StatusCode::BAD_REQUEST, "the Registration-Id is missing")),
        }
    }

    fn accept(&self, id: String) -> Answer {
        let mut response = Response::new(Body::empty());
        *response.status_mut() = StatusCode::SWITCHING_PROTOCOLS;
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("Upgrade"));
        response.headers_mut().insert(UPGRADE, HeaderValue::from_static(PROTOCOL));
        response.headers_mut().insert(CONFIRMS, HeaderValue::from_static("1"));
        let link_pool = Arc::clone(&self.link_pool);
        Answer::from(response).on_upgrade(move |connection| {
            static THROTTLE: LogThrottle = LogThrottle::new();
            if THROTTLE.admit().is_some() {
                tracing::info!(id, engine = %connection.peer.remote, "registered a link");
            }
            link::carry(connection, link_pool)
        })
    }
}

fn refuse(status: StatusCode, cause: &str) -> Answer {
    let mut answer = Answer::error(status, cause);
    let headers = answer.response.headers_mut();
    headers.insert(CONNECTION, HeaderValue::from_static("close"));
    match status {
        StatusCode::UNAUTHORIZED => {
            headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
        }
        _ => headers.insert(UPGRADE, HeaderValue::from_static(PROTOCOL)),
    };
    answer
}

impl Dispatcher for Registrar {
    fn dispatch(self: Arc<Self>, request: Inbound) -> LocalFuture<Answer> {
        Box::pin(std::future::ready(match self.authenticate(&request) {
            Ok(id) => self.accept(id),
            Err((status, cause)) => {
                warn_throttled!(client = %request.peer.remote, cause, "refused a registration");
                refuse(status, cause)
            }
        }))
    }
}
