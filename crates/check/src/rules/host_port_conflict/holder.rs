use std::cell::OnceCell;

use portwarden_model::{
    Finding, ObjectRef, Port, Protocol,
    placement::{NodeSet, Placement},
};

use crate::{
    evidence::point_at,
    extract::OS_LABEL,
    facts::{Claimant, Controller, HostClaim, Named, Pods},
    world::World,
};

/// A workload with its claims on one port.
pub(super) struct Holder<'a> {
    pub pods: Named<'a, Pods>,
    pub claims: Vec<HostClaim<'a>>,
    /// Absent for a template in the cluster.
    pub claimant: Option<&'a Claimant>,
    /// The object of `pods`, or the workload of a running pod.
    pub workload: &'a ObjectRef,
    nodes: OnceCell<Option<NodeSet>>,
    on_linux: OnceCell<Placement>,
}

impl<'a> Holder<'a> {
    pub(super) fn new(
        world: &World<'a>,
        (pods, claimant): (Named<'a, Pods>, Option<&'a Claimant>),
        port: Port,
        protocol: Protocol,
    ) -> Option<Self> {
        let claims: Vec<_> = pods
            .fact
            .host_claims()
            .filter(|claim| (claim.port, claim.protocol) == (port, protocol))
            .collect();
        (!claims.is_empty()).then(|| Self {
            pods,
            claims,
            claimant,
            workload: match claimant {
                Some(Claimant::Pod(pod)) => world.workload_of(pod),
                _ => pods.object,
            },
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
        self.claims
            .iter()
            .any(|claim| claim.declared.is_some_and(|declared| declared.host_ip.is_none()))
    }

    pub(super) fn is_same_workload(&self, other: &Self) -> bool {
        let owner = self.pods.owners.last();
        self.pods.is(other.pods)
            || (self.claimant.or(other.claimant).is_some() && self.workload == other.workload)
            || (owner.is_some()
                && owner == other.pods.owners.last()
                && self.pods.namespace == other.pods.namespace)
    }

    /// Says why a pod is named in place of its workload.
    pub(super) fn stale_pod_note(&self) -> Option<String> {
        let (pods, workload) = (self.pods, self.workload);
        matches!(self.claimant, Some(Claimant::Pod(_)))
            .then(|| format!("{pods} still holds it, though the template of {workload} does not"))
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
        let extent = if holder.is_daemon() { "each of its nodes" } else { "its node" };
        let label = format!("{} holds {port} on {extent}", pods.object.name);
        return finding.at(pods.object, span, label);
    }
    let Some(listener) = listener else {
        let label = format!("{} is probed on {port}, so it listens there", container.name);
        return finding.at(pods.object, span, label);
    };
    let finding = point_at(finding, pods, claim);
    match listener.origin.holder {
        Some(_) => finding.at(pods.object, container.span, "read by this container"),
        None => finding,
    }
}
