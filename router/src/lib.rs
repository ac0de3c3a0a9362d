//! Chooses the pool, context and handler of a request from its connection, host and path.
//!
//! The host and the path are made canonical once, and that one value makes every choice, so no
//! spelling of a URL reaches a handler through another pool than the plain spelling does.
//!
//! ```
//! use cofferdam_router::{CanonicalPath, Connection, Context, Router, Step, canonical_host};
//!
//! let shop = Context::new("/shop", "the shop's data")
//!     .base("base pool")
//!     .group(["/reports"], "report pool")
//!     .handler(["/"], "the shop's handler");
//! let router = Router::builder().context(shop).build()?;
//!
//! let host = canonical_host("LocalHost:8080")?;
//! let path = CanonicalPath::parse("/shop/cart/../%72eports/2024")?;
//! let route = router.route(Connection::new(&"listener pool"), &host, &path).unwrap();
//!
//! assert_eq!((*route.pool(), route.step()), ("report pool", Step::ServiceGroup));
//! assert_eq!(&path.as_str()[route.context_end()..], "/reports/2024");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Router::resolve`] does these steps in one call, and adds blocked patterns, lenient URLs and
//! the conditions of a [`Group`]. A [`Learner`] finds the routes that nobody configured, and
//! [`RequestLabels`] finds what else requests may have in common.
//!
//! Pools, context data and handlers are any types that you like. The router knows nothing of
//! threads, sockets or files, and captures no path parameters.

mod blocked;
mod builder;
mod error;
mod group;
mod hash;
mod head;
mod host;
mod labels;
mod learner;
mod lenient;
mod path;
mod pattern;
mod prefix;
mod resolve;
mod route;
mod router;
mod text;

pub use blocked::BlockedPatterns;
pub use builder::{Context, RouterBuilder, VirtualHost};
pub use error::{BuildError, PrefixError};
pub use group::Group;
pub use hash::hash_key;
pub use head::RequestHead;
pub use host::{HostError, canonical_host};
pub use labels::{ClientBy, ClientByError, ClientId, LabelKind, Parameters, RequestLabels, Target};
#[cfg(feature = "serde")]
pub use learner::LearnerSnapshot;
pub use learner::{Classified, FenceBy, Learner, RouteId, Template};
pub use path::{CanonicalPath, PathError, path_to_forward};
pub use pattern::{Candidate, PatternError, RequestPattern};
pub use resolve::{ResolveError, Resolved};
pub use route::{Connection, Route, Step};
pub use router::Router;
pub use text::{mask_credentials, mask_path, mask_url};
