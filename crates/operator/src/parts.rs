//! The parts of the operator, each of which works without the others. Only `pod-sockets` needs `agent`.

use std::{fmt, sync::LazyLock};

use clap::{ValueEnum, builder::PossibleValue};
use portwarden_engine::products;
use portwarden_product::Table;

/// One job of the operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// Rolls the StatefulSets that opt in.
    Rollouts,
    /// Runs the resources of the product with this name.
    Product(&'static str),
    /// Judges objects at admission.
    Webhook,
    /// Runs the node agent.
    Agent,
    /// Has the agents report the sockets of pods, and summarises those by workload.
    PodSockets,
    /// Runs the network agents, and gives each node its turn.
    NodeNetwork,
}

/// The default parts come first.
static ALL: LazyLock<Vec<Part>> = LazyLock::new(|| {
    let products = |is_native| {
        let chosen = products::parts().filter(move |(_, part)| part.is_native == is_native);
        chosen.map(|(table, _)| Part::Product(table.name))
    };
    let defaults = [Part::Rollouts].into_iter().chain(products(true)).chain([Part::Webhook]);
    defaults
        .chain(products(false))
        .chain([Part::Agent, Part::PodSockets, Part::NodeNetwork])
        .collect()
});

impl Part {
    /// Whether it is installed unless it is left out.
    pub(crate) fn is_default(self) -> bool {
        match self {
            Self::Rollouts | Self::Webhook => true,
            Self::Product(_) => self.product().is_some_and(|(_, part)| part.is_native),
            Self::Agent | Self::PodSockets | Self::NodeNetwork => false,
        }
    }

    /// Whether it needs to know who holds which port.
    pub(crate) fn judges(self) -> bool {
        self != Self::Rollouts
    }

    pub(crate) fn product(self) -> Option<(&'static Table, &'static portwarden_product::Part)> {
        products::parts().find(|(table, _)| self == Self::Product(table.name))
    }

    fn name(self) -> &'static str {
        match self {
            Self::Rollouts => "rollouts",
            Self::Product(name) => name,
            Self::Webhook => "webhook",
            Self::Agent => "agent",
            Self::PodSockets => "pod-sockets",
            Self::NodeNetwork => "node-network",
        }
    }
}

impl ValueEnum for Part {
    fn value_variants<'a>() -> &'a [Self] {
        &ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let help = match self {
            Self::Rollouts => "Roll the StatefulSets that opt in",
            Self::Product(_) => self.product()?.1.help,
            Self::Webhook => "Check and repair objects at admission, and report standing conflicts",
            Self::Agent => "Run the node agent, and judge by its reports",
            Self::PodSockets => {
                "Have the agent see the real sockets of pods, for which it needs hostPID"
            }
            Self::NodeNetwork => {
                "Configure node networks from HostNetworkTemplates, in the place of hostplumber"
            }
        };
        Some(PossibleValue::new(self.name()).help(help))
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
