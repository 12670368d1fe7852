use std::cell::OnceCell;

use portwarden_model::{
    Finding, Port, Protocol,
    placement::{NodeSet, Placement},
};

use crate::{
    evidence::point_at,
    extract::OS_LABEL,
    facts::{Controller, HostClaim, Named, Pods},
    world::World,
};

/// A workload with its claims on one port.
pub(super) struct Holder<'a> {
    pub pods: Named<'a, Pods>,
    pub claims: Vec<HostClaim<'a>>,
    nodes: OnceCell<Option<NodeSet>>,
    on_linux: OnceCell<Placement>,
}

impl<'a> Holder<'a> {
    pub(super) fn new(pods: Named<'a, Pods>, port: Port, protocol: Protocol) -> Option<Self> {
        let claims: Vec<_> = pods
            .fact
            .host_claims()
            .filter(|it| (it.port, it.protocol) == (port, protocol))
            .collect();
        (!claims.is_empty()).then(|| Self {
            pods,
            claims,
            nodes: OnceCell::new(),
            on_linux: OnceCell::new(),
        })
    }

    pub(super) fn nodes(&self, world: &World<'_>) -> Option<&NodeSet> {
        self.nodes.get_or_init(|| world.eligible(&self.pods)).as_ref()
    }

    pub(super) fn terms(&self) -> &Placement {
        self.on_linux.get_or_init(|| self.pods.placement.value.clone().assuming(OS_LABEL, "linux"))
    }

    pub(super) fn is_daemon(&self) -> bool {
        self.pods.controller == Controller::Daemon
    }

    pub(super) fn is_declared(&self) -> bool {
        self.claims.iter().any(|claim| claim.declared.is_some_and(|it| it.host_ip.is_none()))
    }

    pub(super) fn is_same_workload(&self, other: &Self) -> bool {
        let owner = self.pods.owners.last();
        self.pods.is(other.pods)
            || (owner.is_some()
                && owner == other.pods.owners.last()
                && self.pods.namespace == other.pods.namespace)
    }

    /// Whether some other port that both declare keeps them apart.
    pub(super) fn is_spread_from(&self, other: &Self) -> bool {
        self.pods.host_claims().any(|a| {
            other.pods.host_claims().any(|b| {
                (a.port, a.protocol) == (b.port, b.protocol) && self.is_kept_from(&a, other, &b)
            })
        })
    }

    /// Whether the scheduler of every version keeps them apart for these claims on one port.
    pub(super) fn is_kept_from(
        &self,
        ours: &HostClaim<'_>,
        other: &Self,
        theirs: &HostClaim<'_>,
    ) -> bool {
        scheduler_refuses(ours, theirs)
            && !self.pods.is_sidecars_alone(ours)
            && !other.pods.is_sidecars_alone(theirs)
    }
}

pub(super) fn scheduler_refuses(a: &HostClaim<'_>, b: &HostClaim<'_>) -> bool {
    a.declared
        .zip(b.declared)
        .is_some_and(|(a, b)| a.host_ip.is_none() || b.host_ip.is_none() || a.host_ip == b.host_ip)
}

pub(super) fn locate(finding: Finding, holder: &Holder<'_>, claim: HostClaim<'_>) -> Finding {
    let HostClaim { container, port, declared, listener, span, .. } = claim;
    let pods = holder.pods;
    if declared.is_some() {
        let extent =
            if pods.controller == Controller::Daemon { "each of its nodes" } else { "its node" };
        return finding.at(
            pods.object,
            span,
            format!("{} holds {port} on {extent}", pods.object.name),
        );
    }
    if listener.is_none() {
        return finding.at(
            pods.object,
            span,
            format!("{} is probed on {port}, so it listens there", container.name),
        );
    }
    let finding = point_at(finding, pods, claim.opening());
    if listener.is_some_and(|it| it.origin.holder.is_some()) {
        finding.at(pods.object, container.span, "read by this container")
    } else {
        finding
    }
}
