//! The checker, from manifests to findings.

#![expect(clippy::unwrap_used, reason = "test helpers")]

mod cases;
mod manual;
mod support;
