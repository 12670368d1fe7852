//! All nodes and all templates. The operator fills this value from watches, and the command line from lists and files.

mod judge;
mod node;
mod rollout;
mod seat;
mod status;
mod template;
mod turns;

use std::collections::BTreeMap;

pub(crate) use self::template::Selectors;
pub use self::{
    judge::Verdict,
    node::{Node, NodeNetwork},
    status::{Progress, Standing, State},
    template::Template,
    turns::Turns,
};
use crate::{Config, Step};

/// What the agents may do beyond changing links, addresses and routes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rights {
    /// Write to PCI devices.
    pub devices: bool,
    /// Use the socket of Open vSwitch, whoever owns it.
    pub switch: bool,
}

/// The facts from which every decision follows. Nothing else is remembered.
#[derive(Clone, Debug, Default)]
pub struct Cluster {
    /// By name.
    pub nodes: BTreeMap<String, Node>,
    /// Those of the nodes that are to have an agent, by name.
    pub networks: BTreeMap<String, NodeNetwork>,
    /// By `NAMESPACE/NAME`, without those that are being deleted.
    pub templates: BTreeMap<String, Template>,
}

impl Cluster {
    /// What the agents need, for a template or for its undo.
    pub fn rights(&self) -> Rights {
        let written = self.templates.values().flat_map(|own| &own.content).map(|own| &own.revision);
        let assigned = self
            .networks
            .values()
            .filter_map(NodeNetwork::under_way)
            .flat_map(|own| &own.templates);
        let reports = self.networks.values().flat_map(|own| &own.report);
        let kept = reports.clone().flat_map(|report| &report.templates);
        let configs = written.chain(assigned).chain(kept).map(|revision| &revision.config);
        let done = reports.flat_map(|report| &report.done);
        let is_needed = |by_config: fn(&Config) -> bool, by_step: fn(&Step) -> bool| {
            configs.clone().any(by_config) || done.clone().any(by_step)
        };
        Rights {
            devices: is_needed(Config::changes_devices, Step::changes_a_device),
            switch: is_needed(Config::changes_the_switch, Step::is_in_the_switch),
        }
    }

    /// Whether a node has this template, or may be about to get it.
    pub fn is_on_a_node(&self, template: &str) -> bool {
        self.networks.values().any(|network| {
            let assigned = network.assignment.iter().flat_map(|own| &own.templates);
            network.kept().iter().chain(assigned).any(|revision| revision.name == template)
        })
    }
}
