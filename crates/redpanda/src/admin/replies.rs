//! The parts of the admin API's answers that are read. The broker leaves out a list that is empty.

use std::collections::BTreeMap;

use serde::{Deserialize, de::IgnoredAny};

use super::NodeId;

/// `node_config`
#[derive(Deserialize)]
pub(crate) struct NodeConfig {
    /// It has none until it has joined.
    pub node_id: Option<NodeId>,
}

/// `cluster/health_overview`
#[derive(Deserialize)]
pub(crate) struct Health {
    pub is_healthy: bool,
    /// Negative while there is none.
    pub controller_id: NodeId,
    #[serde(default)]
    pub nodes_down: Vec<NodeId>,
    #[serde(default)]
    pub leaderless_partitions: Vec<String>,
    #[serde(default)]
    pub under_replicated_partitions: Vec<String>,
    #[serde(default)]
    pub unhealthy_reasons: Vec<String>,
}

/// An item of `brokers`
#[derive(Deserialize)]
pub(crate) struct Broker {
    pub node_id: NodeId,
    #[serde(default)]
    pub internal_rpc_address: String,
    pub membership_status: String,
    #[serde(default)]
    pub is_alive: bool,
    /// The cluster does not know that of a broker that is down.
    #[serde(default)]
    pub version: String,
    #[serde(default)]
    pub maintenance_status: Maintenance,
}

/// `maintenance`
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Maintenance {
    pub draining: bool,
    pub finished: bool,
}

/// `broker/pre_restart_probe`
#[derive(Deserialize)]
pub(crate) struct PreRestart {
    /// Partitions, by what a restart would do to them.
    pub risks: BTreeMap<String, Vec<String>>,
}

/// `broker/post_restart_probe`
#[derive(Deserialize)]
pub(crate) struct PostRestart {
    pub load_reclaimed_pc: u8,
}

/// `brokers/ID/decommission`
#[derive(Deserialize)]
pub(crate) struct Decommission {
    pub replicas_left: i64,
    #[serde(default)]
    pub allocation_failures: Vec<String>,
}

/// An item of `cluster/partitions`
#[derive(Deserialize)]
pub(crate) struct Partition {
    pub ns: String,
    pub topic: String,
    #[serde(default)]
    pub replicas: Vec<IgnoredAny>,
}

/// An item of `cluster_config/status`
#[derive(Clone, Deserialize)]
pub(crate) struct ConfigStatus {
    pub node_id: NodeId,
    pub config_version: i64,
    pub restart: bool,
    #[serde(default)]
    pub invalid: Vec<String>,
    #[serde(default)]
    pub unknown: Vec<String>,
}

/// The answer to a `PUT` of `cluster_config`
#[derive(Deserialize)]
pub(crate) struct ConfigWritten {
    pub config_version: i64,
}

/// `cluster_config/schema`
#[derive(Deserialize)]
pub(crate) struct Schema {
    pub properties: BTreeMap<String, Property>,
}

#[derive(Deserialize)]
pub(crate) struct Property {
    #[serde(default)]
    pub aliases: Vec<String>,
}
