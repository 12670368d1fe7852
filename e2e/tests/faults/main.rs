//! The real operator and the real API server, with a proxy between them that injects faults.
//!
//! ```text
//! scenario ─▶ steps ─▶ testbed: user ───────────────▶ API server ─▶ snapshot ─▶ oracle
//! plan ─▶ faults ─────────────▶ operator ─▶ proxy ──▶
//! ```
//!
//! `cargo xtask faults` runs them, on a cluster that has our CRDs and no other operator. See docs/performance.md.

#![allow(
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a panic is how a test fails"
)]

mod brokers;
mod call;
mod fault_runs;
mod faults;
mod operator;
mod oracle;
mod plan;
mod proxy;
mod scenarios;
mod snapshot;
mod steps;
mod testbed;
