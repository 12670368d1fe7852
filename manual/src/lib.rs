//! The manual as its tests see it: the [`Page`]s, the [`Block`]s of examples in them, and a [`Reader`] that runs them.
//!
//! [`Block::kind`] gives every block to a test, or fails. `docs/contributing.md` says how to write one.

#![allow(
    clippy::missing_panics_doc,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a panic is how a test fails"
)]

mod block;
pub mod generated;
#[cfg(test)]
mod links;
mod page;
mod reader;
mod step;

use std::path::{Path, PathBuf};

pub use block::{Block, Kind};
pub use page::Page;
pub use reader::Reader;
pub use step::Step;

/// A file of the repository.
pub fn path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(relative)
}
