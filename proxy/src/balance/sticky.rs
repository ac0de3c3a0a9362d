//! Keeps a client on the upstream that holds its session.

use std::sync::Arc;

use cofferdam_connector::hop_by_hop::members;
use http::HeaderMap;
use http::header::{CACHE_CONTROL, COOKIE, EXPIRES, HeaderValue, SET_COOKIE};

use super::backend::Backend;
use crate::spec::Stickiness;

/// Its value is the ids of upstreams, joined by dots: one for each proxy on the host.
const COOKIE_NAME: &str = "cofferdam-upstream";
const MOST_IDS: usize = 16;

/// Where a client belongs.
#[derive(Default)]
pub(crate) struct Affinity {
    pub(crate) home: Option<usize>,
    /// `Some` if a cookie keeps it: what that holds for other proxies, each id followed by a dot.
    foreign_ids: Option<String>,
}

impl Affinity {
    /// `in_path` is the request's `;jsessionid`.
    pub(crate) fn of(
        stickiness: &Stickiness,
        backends: &[Arc<Backend>],
        headers: &HeaderMap,
        in_path: Option<&str>,
    ) -> Self {
        match stickiness {
            Stickiness::None => Self::default(),
            Stickiness::Cookie => {
                let ids = || cookies(headers, COOKIE_NAME).flat_map(|value| value.split('.'));
                let ours = |id: &str| backends.iter().position(|backend| backend.id == id);
                let is_id =
                    |id: &&str| id.len() == 8 && id.bytes().all(|it| it.is_ascii_hexdigit());
                let foreign =
                    ids().filter(is_id).filter(|id| ours(id).is_none()).take(MOST_IDS - 1);
                let foreign_ids = Some(foreign.flat_map(|id| [id, "."]).collect());
                Self { home: ids().find_map(ours), foreign_ids }
            }
            Stickiness::JvmRoute(routes) => {
                let sessions = cookies(headers, "JSESSIONID").chain(in_path);
                let mut suffixes = sessions.filter_map(|id| Some(id.split_once('.')?.1));
                let home = suffixes.find_map(|suffix| routes.iter().position(|it| it == suffix));
                Self { home, foreign_ids: None }
            }
        }
    }

    /// Adds the cookie that ties the client to the upstream at `index`, if it needs one.
    ///
    /// A shared cache that stored the cookie would tie all of its clients to one upstream.
    pub(crate) fn bind(&self, index: usize, id: &str, secure: bool, response: &mut HeaderMap) {
        let Some(foreign_ids) = &self.foreign_ids else { return };
        // Ours must come with every request that the application's own cookie comes with.
        let is_cross_site = sets_cookie_with(response, b"samesite=none");
        if self.home == Some(index) && !is_cross_site {
            return;
        }
        if !has_directive(response, &["private", "no-store"]) {
            let is_meant_for_caches = response.contains_key(EXPIRES)
                || has_directive(response, &["public", "max-age", "s-maxage"]);
            // A cookie of the application's may start a session, which must not be lost.
            if is_meant_for_caches && !response.contains_key(SET_COOKIE) {
                return;
            }
            response.append(CACHE_CONTROL, HeaderValue::from_static("private"));
        }
        // It grants nothing, so other sites may send it. Browsers allow that only with `Secure`.
        let reach = if secure || is_cross_site { "; Secure; SameSite=None" } else { "" };
        let partitioned = is_cross_site && sets_cookie_with(response, b"partitioned");
        let partitioned = if partitioned { "; Partitioned" } else { "" };
        let cookie =
            format!("{COOKIE_NAME}={foreign_ids}{id}; Path=/; HttpOnly{reach}{partitioned}");
        response.append(SET_COOKIE, cookie.try_into().expect("ids are hexadecimal"));
    }
}

fn sets_cookie_with(response: &HeaderMap, attribute: &[u8]) -> bool {
    let cookies = response.get_all(SET_COOKIE).into_iter();
    let mut attributes = cookies.flat_map(|it| it.as_bytes().split(|byte| *byte == b';').skip(1));
    attributes.any(|it| it.trim_ascii().eq_ignore_ascii_case(attribute))
}

/// `private="field"` does not count: it lets a cache store the rest (RFC 9111, section 5.2.2.7).
fn has_directive(headers: &HeaderMap, names: &[&str]) -> bool {
    members(headers, CACHE_CONTROL).any(|directive| {
        let name = directive.split(|byte| *byte == b'=').next().unwrap_or_default();
        let is_partly_private = name.eq_ignore_ascii_case(b"private") && name != directive;
        !is_partly_private && names.iter().any(|it| name.eq_ignore_ascii_case(it.as_bytes()))
    })
}

fn cookies<'a>(headers: &'a HeaderMap, name: &'a str) -> impl Iterator<Item = &'a str> {
    // Split as bytes, so that a neighbour that is not text hides nothing.
    let pairs =
        headers.get_all(COOKIE).into_iter().flat_map(|it| it.as_bytes().split(|b| *b == b';'));
    pairs.filter_map(move |pair| {
        str::from_utf8(pair).ok()?.trim().strip_prefix(name)?.strip_prefix('=')
    })
}
