//! Who holds a host port or a node port.

use portwarden_model::{ObjectRef, Port};

use super::World;
use crate::{
    facts::{Claim, Claimant, Entry, HostClaim, Named, Pods, RunningPod, Service},
    store::Key,
};

impl<'a> World<'a> {
    /// The pods with this host port, each with its claimant unless it is a template. Claims come first.
    pub(crate) fn holders(
        &self,
        port: Port,
    ) -> impl Iterator<Item = (Named<'a, Pods>, Option<&'a Claimant>)> {
        let claimed = self.claims(port.into()).filter_map(move |claim| {
            let pods = claim.with(claim.fact.pods.as_ref()?);
            let mut held = pods.host_claims().filter(|held| held.port == port);
            held.any(|held| claim.pod().is_none_or(|pod| self.is_stale(claim.object, pod, &held)))
                .then_some((pods, Some(&claim.fact.claimant)))
        });
        let templates = self.find(Key::HostPort(port)).filter_map(Entry::pods);
        claimed.chain(templates.map(|pods| (pods, None)))
    }

    /// The Services with this node port, and the admitted ones other than `asking`.
    pub(crate) fn node_port_holders(
        &self,
        number: i64,
        asking: &ObjectRef,
    ) -> impl Iterator<Item = Named<'a, Service>> {
        let claims = self.claims(number).filter(move |claim| claim.object != asking);
        let claimed = claims.filter_map(|claim| Some(claim.with(claim.fact.service.as_ref()?)));
        self.find(Key::NodePort(number)).filter_map(Entry::service).chain(claimed)
    }

    fn claims(&self, number: i64) -> impl Iterator<Item = Named<'a, Claim>> {
        let claims = self.posted(Key::Claimed(number)).filter_map(Entry::claim);
        claims.filter(|claim| claim.resource().is_none_or(|owner| !self.removed.contains(owner)))
    }

    /// The ports that a running pod holds and its template does not; absent if there are none.
    pub(crate) fn stale_ports(&self, entry: &'a Entry) -> Option<(Named<'a, Pods>, Vec<Port>)> {
        let claim = entry.claim()?;
        let (pod, pods) = (claim.fact.pod()?, claim.fact.pods.as_ref()?);
        let stale = pods.host_claims().filter(|held| self.is_stale(claim.object, pod, held));
        let ports: Vec<_> = stale.map(|held| held.port).collect();
        (!ports.is_empty()).then(|| (claim.with(pods), ports))
    }

    /// Whether a pod holds this port on a node where its workload's template does not.
    fn is_stale(&self, name: &ObjectRef, pod: &RunningPod, held: &HostClaim<'_>) -> bool {
        let Some(node) = &pod.node else { return false };
        if self.removed.contains(&pod.workload) {
            return false;
        }
        let Some(template) = self.template_of(pod) else { return !pod.ends_with_workload() };
        // A pod that matched its template follows it through a change, unless the change says that it stays.
        let stays =
            self.change.is_some_and(|change| change.find(Key::Reference(name)).next().is_some());
        let follows = || {
            let before = self.before().filter(|_| !stays);
            before.is_some_and(|before| {
                before.template_of(pod).is_some_and(|old| before.covers(old, node, held))
            })
        };
        !self.covers(template, node, held) && !follows()
    }

    /// What a user edits to change this pod.
    pub(crate) fn workload_of(&self, pod: &'a RunningPod) -> &'a ObjectRef {
        self.template_of(pod).map_or(&pod.workload, |template| &template.object)
    }

    /// A CronJob stands for its Jobs, and a Rollout for its ReplicaSets. An orphaned ReplicaSet stands for itself.
    fn template_of(&self, pod: &RunningPod) -> Option<&'a Entry> {
        let namespace = pod.workload.namespace.as_deref().unwrap_or_default();
        let named = |(kind, name): &(String, String)| self.named(kind, namespace, name);
        let workload = self.named(&pod.workload.kind, namespace, &pod.workload.name);
        let nearest = workload.or_else(|| named(pod.owner.as_ref()?))?;
        nearest.pods().and_then(|pods| named(pods.owners.first()?)).or(Some(nearest))
    }

    fn covers(&self, template: &Entry, node: &str, held: &HostClaim<'_>) -> bool {
        let Some(template) = template.pods() else { return false };
        let is_same = |own: HostClaim<'_>| (own.port, own.protocol) == (held.port, held.protocol);
        let node = self.node(node);
        template.host_claims().any(is_same)
            && node.is_none_or(|machine| template.placement.value.admits(&machine.node))
    }
}
