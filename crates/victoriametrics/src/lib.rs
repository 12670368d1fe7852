//! The kinds of `operator.victoriametrics.com/v1beta1`, lowered to `Workload`s.
//!
//! ```text
//! resource ─describe─▶ Components ─lower─▶ Workloads and the objects around them ─render─▶ Bundle
//!                          ▲
//! scrapes, rules, users ─config─▶ files
//! ```
//!
//! All of it is pure. `kinds` says what sets each kind apart, and `component` what they share.

mod bundle;
mod component;
pub mod config;
mod context;
mod crd;
#[cfg(test)]
mod fields;
mod kinds;
mod observed;
mod peer;
mod product;
mod read;
mod spec;

pub use bundle::{Bundle, Part};
pub use component::config_secret_name;
pub use crd::custom_resource_definitions;
pub use kinds::{ParentKind, auth_secret_name, discovery_rules};
pub use observed::{Defaults, Observed, Peer, Wanted};
pub use product::TABLE;
pub use read::read;

/// The API group of the kinds.
pub const API_GROUP: &str = "operator.victoriametrics.com";
/// Their `apiVersion`.
pub const API_VERSION: &str = "operator.victoriametrics.com/v1beta1";
/// Marks an object that must outlive its resource, and so gets no owner.
pub const KEEP_ANNOTATION: &str = "portwarden.dev/keep";
/// What a note starts with when it is a warning.
pub const WARNING: &str = "warning: ";

/// In a scrape's parameter `authKey`, this followed by `NAME/KEY` stands for that key of a Secret.
const SECRET_REFERENCE: &str = "portwarden-secret:";
