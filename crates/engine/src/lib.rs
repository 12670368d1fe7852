//! The pipeline: documents in, objects and findings out.
//!
//! ```text
//! documents ─expand─▶ plain objects ─Facts::gather─▶ facts ─rules─▶ findings ─attribute─▶ the user's findings
//! ```

mod assumptions;
mod config;
mod expand;
mod expansion;
mod ignore;
mod inputs;
mod pattern;
mod pointer;
mod redpanda;
mod repair;
mod victoriametrics;
mod workload;

pub use assumptions::{Assumptions, VmOperator};
pub use config::{Cluster, Config, ConfigError};
pub use expand::{expand, is_expanded};
pub use expansion::Expansion;
pub use ignore::{Ignore, IgnoreAnnotation};
pub use inputs::contents;
pub use pattern::PathPattern;
pub use portwarden_victoriametrics::Defaults as VmDefaults;
pub use repair::{Repair, repair};
