//! Reads elements and values, and records what is wrong with them.
//!
//! Nothing here stops at a mistake. A method that finds one records it and returns `None`, and its
//! caller goes on to the next setting, so that one run finds them all.

mod decision;
mod environment;
mod node;
mod reader;
mod spelling;
mod unique;
mod unknown;
mod value;

pub(crate) use node::Node;
pub(crate) use reader::{LocatedPool, LocatedProxy, Purpose, Reader};
pub(crate) use spelling::{choose_from, misspelt, summarize};
pub(crate) use unique::Unique;
pub(crate) use unknown::Unknown;
pub(crate) use value::{Value, is_name};
