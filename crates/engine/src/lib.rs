//! The pipeline: documents in, objects and findings out.
//!
//! ```text
//! documents ─expand─▶ plain objects ─Facts::gather─▶ facts ─rules─▶ findings ─attribute─▶ the user's findings
//! ```

mod expand;
mod inputs;

pub use expand::{Assumptions, Expansion, expand, is_workload};
pub use inputs::contents;
