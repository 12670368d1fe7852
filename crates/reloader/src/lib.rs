//! The sidecar that keeps a running program on its current config.

pub mod report;
