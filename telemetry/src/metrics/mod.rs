//! The page of metrics, which the admin listener or a route of the program serves.

mod families;
mod page;

use std::fmt;
use std::sync::{Arc, Weak};

use cofferdam_engine::lifecycle::Engine;
use parking_lot::Mutex;

use crate::Telemetry;

type Source = dyn Fn() -> String + Send + Sync;

/// A server's metrics and the program's own, in Prometheus' text format.
///
/// Give one clone to `ServerBuilder::metrics`, and serve
/// [`render`](Self::render) from any route. An admin listener serves the same page.
///
/// ```
/// use cofferdam::{Metrics, Pool, Server};
///
/// let pool = Pool::builder("database").workers(0..=8).build()?;
/// let metrics = Metrics::new().append(|| "shop_open_carts 3\n".into());
/// let _server = Server::builder().register_pool(&pool, None).metrics(metrics.clone()).start()?;
///
/// assert!(metrics.render().contains("cofferdam_pool_max_workers{pool=\"pool/database\"} 8\n"));
/// assert!(metrics.render().ends_with("shop_open_carts 3\n"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Metrics {
    /// Weak, because a handler of that server may hold this.
    server: Arc<Mutex<(Weak<Engine>, Weak<Telemetry>)>>,
    sources: Vec<Arc<Source>>,
}

impl Metrics {
    /// The media type of the page.
    pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

    /// Makes a page that is empty until its server starts.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the text that `source` returns to the page, such as the output of a metrics crate.
    pub fn append(mut self, source: impl Fn() -> String + Send + Sync + 'static) -> Self {
        self.sources.push(Arc::new(source));
        self
    }

    /// Returns the page as it is now. It waits for no pool.
    pub fn render(&self) -> String {
        self.render_server() + &self.render_sources()
    }

    pub(crate) fn follow(&self, engine: &Arc<Engine>, telemetry: &Arc<Telemetry>) {
        *self.server.lock() = (Arc::downgrade(engine), Arc::downgrade(telemetry));
    }

    /// Returns the server's part of the page.
    pub fn render_server(&self) -> String {
        let (engine, telemetry) = self.server.lock().clone();
        let Some((engine, telemetry)) = engine.upgrade().zip(telemetry.upgrade()) else {
            return String::new();
        };
        page::render(&engine, &telemetry).expect("every family has a name and a sample")
    }

    /// Whether anything was [appended](Self::append).
    pub fn has_sources(&self) -> bool {
        !self.sources.is_empty()
    }

    /// Returns the program's part of the page. It runs the program's code.
    pub fn render_sources(&self) -> String {
        let mut page = String::new();
        for source in &self.sources {
            page += &source();
            if !page.is_empty() && !page.ends_with('\n') {
                page.push('\n');
            }
        }
        page
    }
}

impl fmt::Debug for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Metrics").finish_non_exhaustive()
    }
}
