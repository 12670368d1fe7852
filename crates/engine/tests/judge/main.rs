//! What a change brings to a cluster.

mod changes;
mod claims;
mod reports;
mod resources;
mod support;
