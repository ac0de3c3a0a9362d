//! Keeps a client on the upstream that holds its session.

use http::HeaderMap;
use http::header::{COOKIE, HeaderValue};

use super::balance::Upstream;
use crate::spec::proxy::Stickiness;

/// Its value is the ids of upstreams, joined by dots: one for each proxy on the host.
const COOKIE_NAME: &str = "cofferdam-upstream";
const MOST_IDS: usize = 16;

/// Where a client belongs.
#[derive(Default)]
pub(super) struct Affinity {
    pub(super) home: Option<usize>,
    /// `Some` if a cookie keeps it: what that holds for other proxies, each id followed by a dot.
    foreign_ids: Option<String>,
}

impl Stickiness {
    /// `in_path` is the request's `;jsessionid`.
    pub(super) fn affinity(
        &self,
        upstreams: &[Upstream],
        headers: &HeaderMap,
        in_path: Option<&str>,
    ) -> Affinity {
        match self {
            Self::None => Affinity::default(),
            Self::Cookie => {
                let ids = || cookies(headers, COOKIE_NAME).flat_map(|value| value.split('.'));
                let ours = |id: &str| upstreams.iter().position(|upstream| upstream.id == id);
                let is_id =
                    |id: &&str| id.len() == 8 && id.bytes().all(|it| it.is_ascii_hexdigit());
                let foreign =
                    ids().filter(is_id).filter(|id| ours(id).is_none()).take(MOST_IDS - 1);
                let foreign_ids = Some(foreign.flat_map(|id| [id, "."]).collect());
                Affinity { home: ids().find_map(ours), foreign_ids }
            }
            Self::JvmRoute(routes) => {
                let sessions = cookies(headers, "JSESSIONID").chain(in_path);
                let mut suffixes = sessions.filter_map(|id| Some(id.split_once('.')?.1));
                let home = suffixes.find_map(|suffix| routes.iter().position(|it| it == suffix));
                Affinity { home, foreign_ids: None }
            }
        }
    }
}

impl Affinity {
    /// Returns the `Set-Cookie` that binds the client to the upstream at `index`, if it needs one.
    pub(super) fn cookie_for(&self, index: usize, upstream: &Upstream) -> Option<HeaderValue> {
        let foreign_ids = self.foreign_ids.as_ref().filter(|_| self.home != Some(index))?;
        format!("{COOKIE_NAME}={foreign_ids}{}; Path=/; HttpOnly", upstream.id).try_into().ok()
    }
}

fn cookies<'a>(headers: &'a HeaderMap, name: &'a str) -> impl Iterator<Item = &'a str> {
    // Split as bytes, so that a neighbour that is not text hides nothing.
    let pairs =
        headers.get_all(COOKIE).into_iter().flat_map(|it| it.as_bytes().split(|b| *b == b';'));
    pairs.filter_map(move |pair| {
        str::from_utf8(pair).ok()?.trim().strip_prefix(name)?.strip_prefix('=')
    })
}
