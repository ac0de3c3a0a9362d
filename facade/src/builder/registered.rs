//! Adds the program's own thread pools and tower layers to a server.

use cofferdam_engine::lifecycle::{Part, Registration};
use cofferdam_monitor::Policy;
use cofferdam_pool::Pool;

use super::ServerBuilder;

impl ServerBuilder {
    /// Shows a pool of the program as `pool/NAME` in the metrics, the incidents and the dashboard.
    /// With a `policy`, the watchdog watches it too.
    ///
    /// The server needs no listener for this. It sends the pool no task, and never shuts it down.
    pub fn register_pool(self, pool: &Pool, policy: impl Into<Option<Policy>>) -> Self {
        self.register(pool.name().into(), Part::Pool(pool.clone()), policy.into())
    }

    /// Like [`register_pool`](Self::register_pool), for a tower layer, which becomes
    /// `layer/NAME`. Its fences are sent as alerts. An interrupt drops a request's future.
    #[cfg(feature = "layer")]
    pub fn register_layer(
        self,
        name: impl Into<String>,
        layer: &crate::layer::BulkheadLayer,
        policy: impl Into<Option<Policy>>,
    ) -> Self {
        self.register(name.into(), Part::Layer(layer.clone()), policy.into())
    }

    fn register(mut self, name: String, part: Part, policy: Option<Policy>) -> Self {
        self.settings.registrations.push(Registration { name, part, policy });
        self
    }
}
