//! Plans against kernels: a model of one, this machine's in a network namespace of the test's own, and Debian's under QEMU.

#![cfg(target_os = "linux")]
#![allow(
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a panic is how a test fails"
)]

mod in_a_vm;
mod keeper;
mod model;
mod properties;
mod sandbox;
mod support;
mod switch;
mod traps;
