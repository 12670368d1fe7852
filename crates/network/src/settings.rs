//! What can be set by a flag, by a variable, or by the key of that variable's name in the network agents' ConfigMap.

use std::collections::BTreeMap;

use portwarden_agent::keys::{BindAddress, HEALTH, Keys, METRICS, SettingError, seconds};

use crate::Datapath;

const CHECK: &str = "CHECK_SECONDS";
const CONTACT: &str = "CONTACT_SECONDS";
const DATAPATH: &str = "OVS_DATAPATH";

const DEFAULT_METRICS: &str = ":19437";
const DEFAULT_HEALTH: &str = "127.0.0.1:19438";
const DEFAULT_CHECK: &str = "10";
/// A NIC that changes its MTU may lose its carrier, and a switch may then listen for 30 s before it forwards.
const DEFAULT_CONTACT: &str = "45";
const DEFAULT_DATAPATH: &str = "system";

/// The settings that all network agents of a cluster share.
#[derive(Clone, Debug, PartialEq, clap::Args)]
#[group(skip)]
pub struct Settings {
    /// Where to serve /metrics; 0 for nowhere
    #[arg(long, env = METRICS, default_value = DEFAULT_METRICS, value_name = "HOST:PORT")]
    pub metrics_address: BindAddress,

    /// Where to serve /healthz and /readyz; 0 for nowhere
    #[arg(long, env = HEALTH, default_value = DEFAULT_HEALTH, value_name = "HOST:PORT")]
    pub health_address: BindAddress,

    /// The time between two looks for drift
    #[arg(long, env = CHECK, default_value = DEFAULT_CHECK, value_name = "SECONDS", value_parser = seconds)]
    pub check_seconds: u32,

    /// How long a node may be out of contact after a change, before the change is undone
    #[arg(long, env = CONTACT, default_value = DEFAULT_CONTACT, value_name = "SECONDS", value_parser = seconds)]
    pub contact_seconds: u32,

    /// That of new OVS bridges: `system`, or `netdev` where the kernel has no Open vSwitch
    #[arg(long, env = DATAPATH, default_value = DEFAULT_DATAPATH, value_name = "TYPE", value_parser = datapath)]
    pub ovs_datapath: Datapath,
}

impl Settings {
    /// Reads a ConfigMap's data. A key that is missing or empty has its default.
    pub fn from_keys(data: &BTreeMap<String, String>) -> Result<Self, SettingError> {
        let mut keys = Keys::new(data);
        let settings = Self {
            metrics_address: keys.take(METRICS, DEFAULT_METRICS, str::parse)?,
            health_address: keys.take(HEALTH, DEFAULT_HEALTH, str::parse)?,
            check_seconds: keys.take(CHECK, DEFAULT_CHECK, seconds)?,
            contact_seconds: keys.take(CONTACT, DEFAULT_CONTACT, seconds)?,
            ovs_datapath: keys.take(DATAPATH, DEFAULT_DATAPATH, datapath)?,
        };
        keys.finish()?;
        settings.metrics_address.is_apart_from(&settings.health_address)?;
        Ok(settings)
    }

    /// The flags that stand for all but the two addresses.
    pub fn flags_without_addresses(&self) -> [String; 3] {
        [
            format!("--check-seconds={}", self.check_seconds),
            format!("--contact-seconds={}", self.contact_seconds),
            format!("--ovs-datapath={}", self.ovs_datapath),
        ]
    }
}

fn datapath(text: &str) -> Result<Datapath, &'static str> {
    text.parse().map_err(|_| "write system or netdev")
}

/// The paths on which a network agent and its DaemonSet agree. They are the same on the node.
pub mod agent_paths {
    /// For the journal.
    pub const STATE: &str = "/var/lib/portwarden/network";
    /// Where Open vSwitch has its sockets.
    pub const SWITCH: &str = "/run/openvswitch";
}
