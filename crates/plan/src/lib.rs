//! The pure parts of a reconcile.

mod contents;

pub use contents::contents;
