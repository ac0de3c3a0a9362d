//! Connections that the engine dials out, and serves.
