//! The pipeline: documents in, objects and findings out.
//!
//! ```text
//! documents ─expand─▶ plain objects ─Facts::gather─▶ facts ─rules─▶ findings ─attribute─▶ the user's findings
//! ```

mod config;
mod expand;
mod ignore;
mod inputs;
mod redpanda;
mod repair;
mod victoriametrics;

pub use config::{Cluster, Config, ConfigError, PathPattern};
pub use expand::{Assumptions, Expansion, expand, is_expanded};
pub use ignore::{Ignore, IgnoreAnnotation};
pub use inputs::contents;
pub use portwarden_victoriametrics::Defaults as VmDefaults;
pub use repair::{Repair, repair};
pub use victoriametrics::VmOperator;
