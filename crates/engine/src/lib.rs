//! The pipeline: documents in, objects and findings out.
//!
//! ```text
//! documents ─expand─▶ plain objects ─Facts::gather─▶ facts ─rules─▶ findings ─attribute─▶ the user's findings
//! ```

mod config;
mod expand;
mod ignore;
mod pattern;
pub mod products;
mod repair;

pub use config::{Cluster, Config, ConfigError};
pub use expand::{expand, is_expanded};
pub use ignore::{Ignore, IgnoreAnnotation};
pub use pattern::PathPattern;
pub use portwarden_plan::contents;
pub use portwarden_product::{Assumptions, Expansion};
pub use repair::{Repair, repair};
