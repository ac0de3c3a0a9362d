//! Connectors that dial out to a gateway.
