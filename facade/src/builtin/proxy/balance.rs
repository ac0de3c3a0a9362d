//! The upstreams, and the order in which a request tries them.

use std::time::{Duration, Instant};

use http::Uri;
use http::uri::{Authority, PathAndQuery, Scheme};
use parking_lot::Mutex;

/// How long an upstream that failed is passed over.
pub(super) const REST: Duration = Duration::from_secs(10);

pub(super) struct Upstream {
    pub(super) url: String,
    /// Names it in a cookie. It is the same on every copy of the server.
    pub(super) id: String,
    scheme: Scheme,
    authority: Authority,
}

impl Upstream {
    pub(super) fn parse(url: &str) -> Result<Self, String> {
        let parts = url.parse().map(Uri::into_parts).unwrap_or_default();
        let (scheme, authority) = parts.scheme.zip(parts.authority).ok_or("it is not a URL")?;
        let url = format!("{scheme}://{authority}").to_ascii_lowercase();
        let id = format!("{:08x}", crc32fast::hash(url.as_bytes()));
        Ok(Self { url, id, scheme, authority })
    }

    pub(super) fn url_of(&self, target: PathAndQuery) -> Uri {
        let mut parts = Uri::from(target).into_parts();
        (parts.scheme, parts.authority) = (Some(self.scheme.clone()), Some(self.authority.clone()));
        Uri::from_parts(parts).expect("a scheme, an authority and a path make a URL")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Trouble {
    /// It took a request and gave no answer. Its own clients stay, for it holds their sessions.
    Silent,
    Unreachable,
}

/// Takes the upstreams in turn, and passes over those that rest.
pub(super) struct Balancer(Mutex<Rotation>);

struct Rotation {
    next: usize,
    /// By upstream: its last trouble and when that was.
    troubles: Vec<Option<(Trouble, Instant)>>,
}

impl Balancer {
    pub(super) fn new(upstreams: usize) -> Self {
        Self(Mutex::new(Rotation { next: 0, troubles: vec![None; upstreams] }))
    }

    /// Chooses for a client that belongs at `home`. One that rests is the last resort.
    pub(super) fn choose(
        &self,
        home: Option<usize>,
        tried: &[usize],
        now: Instant,
    ) -> Option<usize> {
        let Rotation { next, troubles } = &mut *self.0.lock();
        let resting =
            |index: usize| troubles[index].filter(|(_, at)| now < *at + REST).map(|it| it.0);
        if let Some(home) = home.filter(|home| !tried.contains(home))
            && resting(home) != Some(Trouble::Unreachable)
        {
            return Some(home);
        }
        let in_turn = (*next..troubles.len()).chain(0..*next);
        let untried = in_turn.filter(|index| !tried.contains(index));
        let chosen = untried.min_by_key(|&index| resting(index).map(|trouble| trouble as u8))?;
        *next = chosen + 1;
        Some(chosen)
    }

    /// `None` says that it answered.
    pub(super) fn report(&self, upstream: usize, trouble: Option<Trouble>) {
        self.0.lock().troubles[upstream] = trouble.map(|trouble| (trouble, Instant::now()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resting_upstream_is_passed_over_until_its_time_is_up_or_no_other_is_left() {
        let balancer = Balancer::new(3);
        let four = |at| [(); 4].map(|()| balancer.choose(None, &[], at).unwrap());
        assert_eq!(four(Instant::now()), [0, 1, 2, 0]);
        balancer.report(1, Some(Trouble::Unreachable));
        balancer.report(2, Some(Trouble::Silent));
        let now = Instant::now();
        assert_eq!(four(now), [0; 4]);
        assert_eq!([1, 2].map(|home| balancer.choose(Some(home), &[], now)), [Some(0), Some(2)]);
        let after_trying = |tried| balancer.choose(None, tried, now);
        assert_eq!([&[0][..], &[0, 2], &[0, 1, 2]].map(after_trying), [Some(2), Some(1), None]);
        assert_eq!(four(now + REST), [2, 0, 1, 2]);
    }
}
