//! Framed TCP.
