//! The kinds of `operator.victoriametrics.com/v1beta1`, lowered to `Workload`s.

pub mod config;
mod read;

pub use read::{read, read_leniently};
