//! Why a routing table cannot be built.

use crate::{HostError, PathError};

/// Why a configured URI or context path is not a prefix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PrefixError {
    /// It has no canonical form.
    #[error(transparent)]
    Path(#[from] PathError),
    /// `/*.jsp`
    #[error("`*` may only be the whole last segment; write `%2A` for a literal one")]
    Wildcard,
    /// `/report?year=2024`
    #[error("a query plays no part in routing; remove it")]
    Query,
}

/// A mistake in what a [`RouterBuilder`](crate::RouterBuilder) was given.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// Two virtual hosts have one name.
    #[error("two virtual hosts are named {name:?}; rename one")]
    #[non_exhaustive]
    DuplicateHost {
        /// The name.
        name: String,
    },
    /// Two virtual hosts answer to one host name.
    #[error("virtual hosts {first:?} and {second:?} both have host name {host_name:?}; keep one")]
    #[non_exhaustive]
    DuplicateHostName {
        /// The host name, in canonical form.
        host_name: String,
        /// The virtual host that had it first.
        first: String,
        /// The other virtual host.
        second: String,
    },
    /// A host name could never match a request.
    #[error("virtual host {host:?} has a bad host name {host_name:?}: {cause}")]
    #[non_exhaustive]
    BadHostName {
        /// The virtual host.
        host: String,
        /// The host name, as given.
        host_name: String,
        /// What is wrong with it.
        cause: HostError,
    },
    /// A context is on a virtual host that was not given.
    #[error("context {context:?} is on virtual host {host:?}, which is not defined")]
    #[non_exhaustive]
    UnknownHost {
        /// The context path.
        context: String,
        /// The name that no virtual host has.
        host: String,
    },
    /// A context path is not a prefix.
    #[error("bad context path {context:?}: {cause}")]
    #[non_exhaustive]
    BadContextPath {
        /// The context path, as given.
        context: String,
        /// What is wrong with it.
        cause: PrefixError,
    },
    /// Two contexts on one host have one path.
    #[error("two contexts on {} have the path {context:?}; change one", describe(.host))]
    #[non_exhaustive]
    DuplicateContext {
        /// The context path, in canonical form.
        context: String,
        /// The virtual host, or `None` for the default host.
        host: Option<String>,
    },
    /// The URI of a service group or handler is not a prefix.
    #[error("context {context:?} has a bad uri {uri:?}: {cause}")]
    #[non_exhaustive]
    BadUri {
        /// The context path.
        context: String,
        /// The URI, as given.
        uri: String,
        /// What is wrong with it.
        cause: PrefixError,
    },
    /// A service group asks for a method or header that no request can have.
    #[error(
        "context {context:?} has a service group that asks for {name:?}, which is not the name of a method or header"
    )]
    #[non_exhaustive]
    BadCondition {
        /// The context path.
        context: String,
        /// The name.
        name: String,
    },
    /// Two service groups of a context have one prefix and the same conditions.
    #[error("context {context:?} has the prefix {prefix:?} in two service groups; keep one")]
    #[non_exhaustive]
    DuplicateGroupPrefix {
        /// The context path.
        context: String,
        /// The prefix, in canonical form.
        prefix: String,
    },
    /// Two handlers of a context have one prefix.
    #[error("context {context:?} has two handlers for the prefix {prefix:?}; keep one")]
    #[non_exhaustive]
    DuplicateHandlerPrefix {
        /// The context path.
        context: String,
        /// The prefix, in canonical form.
        prefix: String,
    },
}

fn describe(host: &Option<String>) -> String {
    match host {
        Some(name) => format!("virtual host {name:?}"),
        None => "the default host".to_owned(),
    }
}
