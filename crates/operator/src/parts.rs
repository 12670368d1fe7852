//! The parts of the operator, each of which works without the others.

use std::fmt;

use clap::ValueEnum;

/// One job of the operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
#[non_exhaustive]
pub enum Part {
    /// Roll the StatefulSets that opt in
    Rollouts,
    /// Run Workloads
    Workloads,
    /// Check and repair objects at admission, and report standing conflicts
    Webhook,
    /// Run the kinds of the VictoriaMetrics operator, in its place
    #[value(name = "victoriametrics")]
    VictoriaMetrics,
    /// Run the node agent, and judge by its reports
    Agent,
}

impl Part {
    /// Whether it needs to know who holds which port.
    pub(crate) fn judges(self) -> bool {
        self != Self::Rollouts
    }

    /// Whether it turns resources into pods.
    pub(crate) fn renders(self) -> bool {
        matches!(self, Self::Workloads | Self::VictoriaMetrics)
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| f.write_str(value.get_name()))
    }
}
