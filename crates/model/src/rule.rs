//! The names of the rules. Each rule's manual page is in the file that raises it.

use strum::{Display, EnumString, IntoStaticStr, VariantArray};

/// A kind of fault. Its name is the variant's, in kebab case; reports sort by it, so keep the variants alphabetical.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
#[expect(missing_docs, reason = "each has a manual page")]
pub enum Rule {
    AdvertisedPortMismatch,
    BackendPortMismatch,
    ChartDefaultListener,
    ClientPortMismatch,
    FragileHostPath,
    GatewayListenerMismatch,
    HostPortConflict,
    HostPortInUse,
    IgnoredChartValue,
    InvalidChartValue,
    InvalidListenAddress,
    InvalidNodeNetwork,
    InvalidPort,
    InvalidWorkload,
    ListenPortMismatch,
    LoadBalancerPortConflict,
    LoopbackUnreachable,
    NetworkPolicyPortMismatch,
    NoEligibleNode,
    NodeNetworkConflict,
    NodePortConflict,
    NodePortRange,
    PlaintextListener,
    PodPortConflict,
    ProbePortMismatch,
    ProxyUpstreamMismatch,
    ReservedHostPort,
    RolloutDeadlock,
    ScrapeTargetMismatch,
    ServiceLinkCollision,
    ServiceTargetMismatch,
    SidecarPortIgnored,
    UncheckedInput,
    UnreadableManifest,
    UnusedIgnore,
    WrongNodeOs,
}

impl Rule {
    /// Every rule, by name.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// Such as `host-port-conflict`.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether its findings are about a port that another object, or the node itself, holds.
    pub fn is_conflict(self) -> bool {
        matches!(
            self,
            Self::HostPortConflict
                | Self::HostPortInUse
                | Self::LoadBalancerPortConflict
                | Self::NodePortConflict
                | Self::ReservedHostPort
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_sort_by_name() {
        assert!(Rule::ALL.iter().map(|rule| rule.name()).is_sorted());
    }
}
