//! One module for each suite. Each prints its tables, and then its targets.

pub(super) mod ajp;
pub(super) mod baseline;
pub(super) mod bulkhead;
pub(super) mod client;
pub(super) mod cost;
pub(super) mod fence;
pub(super) mod files;
pub(super) mod footprint;
pub(super) mod http;
pub(super) mod incident;
pub(super) mod matrix;
pub(super) mod overhead;
pub(super) mod overload;
pub(super) mod php;
pub(super) mod proxy;
pub(super) mod proxy_cost;
pub(super) mod routing;
pub(super) mod scarce;
pub(super) mod waiting;
