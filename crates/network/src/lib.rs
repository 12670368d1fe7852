//! Node networks, from hostplumber's HostNetworkTemplates. All of it is pure.
//!
//! ```text
//! for one node:     Host + templates ─plan─▶ steps, each with its undo
//! for the cluster:  nodes + templates + reports ─judge─▶ what each node should have ─turns─▶ assignments, statuses
//! ```
//!
//! The operator writes a node's [`Assignment`] into its [`NodeNetwork`] when it is that node's turn. The node's agent
//! plans again from what it sees then, takes the steps, and answers with a [`Report`].

pub mod cluster;
mod config;
pub mod crd;
mod host;
mod host_network;
mod plan;
mod product;
mod refusal;
mod resource;
mod settings;
mod step;

pub use config::{Config, Revision};
pub use host::*;
pub use host_network::host_network_status;
pub use plan::{Plan, plan};
pub use product::TABLE;
pub use refusal::Refusal;
pub use resource::*;
pub use settings::{Settings, agent_paths};
pub use step::{Item, Step};

/// Stored and reported values leave out their defaults.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
