//! From a request as it came to its route, or to the reason for refusing it.

use std::borrow::Cow;

use crate::group::GroupMatch;
use crate::host::port_of;
use crate::path::has_dot_segment;
use crate::{
    BlockedPatterns, CanonicalPath, Connection, HostError, PathError, RequestHead, Route, Router,
    canonical_host, lenient,
};

/// Why a request has no route. A server answers 404 for `NoContext`, and 400 for the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ResolveError {
    /// The host has no canonical form.
    #[error(transparent)]
    Host(#[from] HostError),
    /// The path has no canonical form, and no lenient handler takes it.
    #[error(transparent)]
    Path(#[from] PathError),
    /// The path, or a reading of it, is blocked.
    #[error("the path holds a blocked pattern")]
    Blocked,
    /// No context claims the path.
    #[error("no application has this path")]
    NoContext,
    /// `/files/..%2Fsecret`
    #[error("the path has a `.` or `..` segment beside an escape that servers read differently")]
    LenientDotSegment,
    /// `/admin%2Fusers`, with one handler on `/` and another on `/admin`.
    #[error("the path leads to another handler if its encoded `/` or `\\` is a separator")]
    AmbiguousHandler,
    /// The readings match two service groups, and neither's prefix contains the other's.
    #[error("the path leads to another service group if its encoded `/` or `\\` is a separator")]
    AmbiguousGroup,
}

/// A request's canonical host and path, and the route that they chose.
#[derive(Debug)]
#[non_exhaustive]
pub struct Resolved<'r, 'a, P, C, H> {
    /// The canonical host.
    pub host: Cow<'a, str>,
    /// The authority's port. It is read only if a virtual host matches by port.
    pub port: Option<u16>,
    /// The canonical path. U+FFFD stands for each escape that only a lenient handler takes.
    pub path: CanonicalPath<'a>,
    /// Where the request goes.
    pub route: Route<'r, P, C, H>,
}

impl<P, C, H> Router<P, C, H> {
    /// Checks and routes a request, given its authority and its path as they came, with no query.
    /// A host and a path that are already canonical cost no allocation.
    ///
    /// A handler for which `is_lenient` holds also takes `%2F`, `%5C` and escapes that are not
    /// UTF-8. Such a path is read with the escape as data and as a separator. No reading may have a
    /// dot segment or be blocked, and all must lead to that handler. If they match different
    /// service groups, the one whose prefix lies within the other's runs the request.
    ///
    /// # Errors
    /// If the request must be refused.
    pub fn resolve<'r, 'a>(
        &'r self,
        connection: Connection<'r, P>,
        blocked: &BlockedPatterns,
        authority: &'a str,
        raw_path: &'a str,
        head: &impl RequestHead,
        is_lenient: impl FnOnce(&H) -> bool,
    ) -> Result<Resolved<'r, 'a, P, C, H>, ResolveError> {
        if blocked.blocks(raw_path) {
            return Err(ResolveError::Blocked);
        }
        let host = canonical_host(authority)?;
        let port = if self.host_ports.is_empty() { None } else { port_of(authority) };
        let table = self.host_table(&host, port);
        let find = |path: &CanonicalPath<'_>| self.find(connection, table, path, head);
        let (path, route) = match CanonicalPath::parse(raw_path) {
            Ok(path) => {
                let route = find(&path).ok_or(ResolveError::NoContext)?;
                (path, route)
            }
            Err(cause @ (PathError::EncodedSlash | PathError::Backslash | PathError::NotUtf8)) => {
                let as_data = lenient::as_data(raw_path);
                let path = CanonicalPath::parse(&as_data)?.into_owned();
                let route = find(&path).filter(|route| route.handler().is_some_and(is_lenient));
                let mut route = route.ok_or(cause)?;
                check_reading(&as_data, blocked)?;
                for reading in lenient::as_separators(raw_path) {
                    check_reading(&reading, blocked)?;
                    let other = find(&CanonicalPath::parse(&reading)?);
                    let other = other.filter(|other| route.has_same_handler(other));
                    let group = other.ok_or(ResolveError::AmbiguousHandler)?.group;
                    route.group = narrower(route.group, group)?;
                }
                (path, route)
            }
            Err(cause) => return Err(cause.into()),
        };
        Ok(Resolved { host, port, path, route })
    }
}

fn check_reading(reading: &str, blocked: &BlockedPatterns) -> Result<(), ResolveError> {
    if has_dot_segment(reading) {
        Err(ResolveError::LenientDotSegment)
    } else if blocked.blocks(reading) {
        Err(ResolveError::Blocked)
    } else {
        Ok(())
    }
}

fn narrower<'r, P>(
    first: Option<GroupMatch<'r, P>>,
    second: Option<GroupMatch<'r, P>>,
) -> Result<Option<GroupMatch<'r, P>>, ResolveError> {
    match (first, second) {
        (Some(first), Some(second)) if second.contains(&first) => Ok(Some(first)),
        (Some(first), Some(second)) if first.contains(&second) || first.has_same_group(&second) => {
            Ok(Some(second))
        }
        (Some(_), Some(_)) => Err(ResolveError::AmbiguousGroup),
        (first, second) => Ok(first.or(second)),
    }
}
