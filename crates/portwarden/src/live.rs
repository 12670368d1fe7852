//! The live cluster, read-only, and files laid over it.
//!
//! ```text
//! API server ─Reader─▶ Live ─┬─▶ Overlay (before, after) ─▶ Judgement: the findings that the change brings
//!                     files ─┘
//! ```

mod adopt;
mod args;
#[cfg(test)]
mod callers_agree;
pub mod controller;
mod edits;
mod inputs;
mod judge;
mod kinds;
mod overlay;
mod owner;
pub mod pods;
mod read;
mod reader;
mod refusals;
mod release;
mod repair;
mod running_pods;
mod snapshot;
pub mod template;
#[cfg(test)]
mod tests;

pub use self::args::Args;
pub use self::inputs::read_by;
pub use self::judge::Judgement;
pub use self::kinds::{Kind, is_namespaced};
pub use self::overlay::Overlay;
pub use self::owner::{controller_of, is_ours, workload_of};
pub use self::read::node_report;
pub use self::reader::Reader;
pub use self::snapshot::{Live, PLACE};
