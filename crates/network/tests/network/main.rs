//! Templates, verdicts and turns. The plans are held against kernels in the agent's crate.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod interleavings;
mod templates;
mod turns;
mod world;
