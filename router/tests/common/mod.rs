//! A request head for tests.

use cofferdam_router::RequestHead;
use proptest::test_runner::{Config, RngSeed};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Head {
    pub(crate) method: &'static str,
    pub(crate) query: &'static str,
    pub(crate) headers: &'static [(&'static str, &'static str)],
}

pub(crate) const GET: Head = Head { method: "GET", query: "", headers: &[] };

impl RequestHead for Head {
    fn method(&self) -> &str {
        self.method
    }

    fn query(&self) -> &str {
        self.query
    }

    fn header_values(&self, name: &str) -> impl Iterator<Item = &[u8]> {
        self.headers.iter().filter(move |it| it.0 == name).map(|it| it.1.as_bytes())
    }
}

pub(crate) fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
