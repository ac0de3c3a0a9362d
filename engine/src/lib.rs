//! Runs a server that is described as data: its listeners, its pools, its handlers, and each change.
//!
//! Programs use it through the `cofferdam` crate, whose builders fill in the [`spec`]. The modules
//! here are for the crates that extend the engine, and may change in any version. It knows no
//! proxy, no metric and no XML: those come in as a [`spec::SelectorSpec`], a [`request::Observer`],
//! a [`lifecycle::Extension`] and a [`lifecycle::SpecSource`].

#[expect(missing_docs, reason = "for sibling crates; comments say what names do not")]
pub mod bulkhead;
mod error;
mod explain;
mod files;
mod handler;
#[expect(missing_docs, reason = "for sibling crates; comments say what names do not")]
pub mod lifecycle;
#[expect(missing_docs, reason = "for sibling crates; comments say what names do not")]
pub mod operator_rules;
#[expect(missing_docs, reason = "for sibling crates; comments say what names do not")]
pub mod request;
#[expect(missing_docs, reason = "for sibling crates; comments say what names do not")]
pub mod spec;

#[cfg(feature = "client")]
use cofferdam_connector::client;
pub use error::{Cause, ServerError};
pub use explain::{Explanation, request_head};
pub use files::Files;
pub use handler::{
    Body, BodyWriter, Error, ErrorInfo, Handler, Next, Request, RequestExt, RequestInfo, Responder,
    Response, Result, Routes, Upgraded, error_hook, handler_fn, reply, sse,
};
#[cfg(feature = "tower")]
pub use handler::{NextService, TowerService};
pub use lifecycle::{Outcome, RunningRequest, ThreadInfo};
pub use request::CutOff;
pub use spec::{IntoHandler, Workers};
