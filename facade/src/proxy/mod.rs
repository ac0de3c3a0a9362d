//! The proxy handler.
