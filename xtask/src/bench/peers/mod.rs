//! The servers that are measured, and how each is built, configured and started.

mod builds;
mod django;
mod domain;
mod files;
mod launcher;
mod php;
mod postgres;
mod proxies;
mod server;

use std::fmt;

pub(super) use self::builds::pool_benchmark;
pub(super) use self::domain::{ACCESS_LOG, DESCRIPTOR, Domain};
pub(super) use self::files::FILES;
pub(super) use self::launcher::{Launcher, debian_version};
pub(super) use self::php::PHP_WORKERS;
pub(super) use self::proxies::Upstream;
pub(super) use self::server::Server;

/// Worker threads of every server.
pub(super) const WORKERS: u32 = 64;
/// How many of them a bulkhead gives to the route that gets stuck.
pub(super) const STUCK_WORKERS: u32 = 16;
const AJP_SECRET: &str = "loopback-benchmark";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Peer {
    Cofferdam,
    /// cofferdam with its automatic fences off, where they are otherwise on.
    Unfenced,
    /// The previous release of cofferdam.
    Baseline,
    Tomcat,
    Jetty,
    Axum,
    Nginx,
    Haproxy,
    /// The same two as proxies that add no header.
    PlainNginx,
    PlainHaproxy,
    Django,
    Postgres,
    Php,
}

impl Peer {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Cofferdam => "cofferdam",
            Self::Unfenced => "cofferdam, fences off",
            Self::Baseline => "baseline",
            Self::Tomcat => "Tomcat",
            Self::Jetty => "Jetty",
            Self::Axum => "axum",
            Self::Nginx => "nginx",
            Self::Haproxy => "HAProxy",
            Self::PlainNginx => "nginx, plain",
            Self::PlainHaproxy => "HAProxy, plain",
            Self::Django => "Django",
            Self::Postgres => "PostgreSQL",
            Self::Php => "php-fpm",
        }
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
