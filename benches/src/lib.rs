//! Benchmarks, and the Rust peers that they run against.
