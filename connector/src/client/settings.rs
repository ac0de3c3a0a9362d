//! The client's settings, and their defaults.

use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, response};

use super::connection_pool::PoolLimits;
use super::strategy::{self, Attempt};
use crate::upstream::Dialler;

type ByResponse<T> = Arc<dyn Fn(&response::Parts) -> T + Send + Sync>;
type Retry = Arc<dyn Fn(&Attempt<'_>) -> Option<Duration> + Send + Sync>;

#[derive(Clone)]
pub(super) struct Settings {
    pub(super) limits: PoolLimits,
    pub(super) lease_timeout: Duration,
    pub(super) connect_timeout: Duration,
    pub(super) response_timeout: Duration,
    pub(super) read_timeout: Duration,
    pub(super) total_timeout: Option<Duration>,
    pub(super) abandon_hold: Duration,
    pub(super) idle_timeout: Duration,
    pub(super) max_age: Duration,
    pub(super) max_body_size: u64,
    pub(super) max_decoded_size: Option<u64>,
    pub(super) whole_bodies: bool,
    pub(super) max_redirects: u32,
    pub(super) default_headers: HeaderMap,
    pub(super) dialler: Dialler,
    pub(super) retry: Option<Retry>,
    pub(super) keep_alive: ByResponse<Option<Duration>>,
    pub(super) reuse: ByResponse<bool>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            limits: PoolLimits {
                total: 200,
                per_route: 200,
                waiters: 10_000,
                one_dial_at_a_time: false,
            },
            lease_timeout: Duration::from_secs(5),
            connect_timeout: Duration::from_secs(3),
            response_timeout: Duration::from_secs(5),
            read_timeout: Duration::from_secs(2),
            total_timeout: None,
            abandon_hold: Duration::ZERO,
            idle_timeout: Duration::from_secs(30),
            max_age: Duration::MAX,
            max_body_size: 256 << 20,
            max_decoded_size: None,
            whole_bodies: false,
            max_redirects: 0,
            default_headers: HeaderMap::new(),
            dialler: Dialler::default(),
            retry: Some(Arc::new(strategy::retry(1, Duration::from_secs(1)))),
            keep_alive: Arc::new(strategy::keep_alive),
            reuse: Arc::new(|_| true),
        }
    }
}
