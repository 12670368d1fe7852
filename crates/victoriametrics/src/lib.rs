//! The kinds of `operator.victoriametrics.com/v1beta1`, lowered to `Workload`s.
//!
//! ```text
//! resource ─describe─▶ Components ─lower─▶ Workloads and the objects around them ─render─▶ Bundle
//!                          ▲
//! scrapes, rules, users ─config─▶ files
//! ```
//!
//! All of it is pure. `kinds` says what sets each kind apart, and `component` what they share.

mod backend;
mod bundle;
mod component;
pub mod config;
mod context;
mod crd;
#[cfg(test)]
mod fields;
mod gzip;
mod kinds;
mod names;
mod observed;
mod product;
mod program;
mod read;
mod spec;
mod version;

pub use bundle::Bundle;
use component::config_secret_name;
use crd::custom_resource_definitions;
pub use kinds::ParentKind;
use kinds::{auth_secret_name, discovery_rules};
pub use names::API_VERSION;
use names::{API_GROUP, WARNING};
pub use observed::{BackendUrls, Defaults, Observed, Wanted};
pub use product::TABLE;
pub use read::STRICT as SPEC_READER;
