//! The `Workload` resource and its renderer.
//!
//! ```text
//! Workload + Observed ─render─▶ plain objects, or every fault at once
//! ```
//!
//! Rendering is pure. [`Workload::inputs`] names the ConfigMaps and Secrets that it reads, the caller
//! looks them up, and the answers come back in [`Observed`].

mod crd;
mod decode;
mod exposure;
mod fault;
mod inputs;
mod json;
mod observed;
mod parse;
mod render;
mod resource;

pub use crd::custom_resource_definition;
pub use decode::{Undecodable, decode};
pub use exposure::{Addresses, Exposure, Replica, Site};
pub use fault::{Fault, FaultKind};
pub use inputs::{Input, InputKind, Projection};
pub use json::{items_of, reference_of, text_of};
pub use observed::{Contents, Namespace, Observed};
pub use parse::Reader;
pub use render::{
    Followed, RELOADER_ADDRESS, RELOADER_LISTENER, Rendered, RenderedObject, drop_nulls,
    field_variable, key_variable, node_port_claims, render, state_secret_name, state_secrets,
    variable_name,
};
pub use resource::*;

/// The manual pages of the rules that only this crate raises.
pub const RULES: &[portwarden_model::Page] = &[fault::PAGE];
