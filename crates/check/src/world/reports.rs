//! The questions that rules ask about what agents saw.

use portwarden_model::{Port, Socket};

use super::World;
use crate::{
    facts::{Claim, Controller, Entry, Named, Pods, Report},
    store::Key,
};

impl<'a> World<'a> {
    pub(crate) fn reports(&self) -> impl Iterator<Item = Named<'a, Report>> {
        self.posted(Key::Reports).filter_map(Entry::report)
    }

    pub(crate) fn reports_with(&self, port: Port) -> impl Iterator<Item = Named<'a, Report>> {
        self.posted(Key::Bound(port)).filter_map(Entry::report)
    }

    /// Whether the pods may be on the node that a report is about. Without that Node, it is not known.
    pub(crate) fn may_run_beside(&self, pods: &Pods, report: Named<'_, Report>) -> bool {
        let node = self.node(&report.object.name);
        pods.replicas.value > 0
            && node.is_some_and(|machine| pods.placement.value.admits(&machine.node))
    }

    /// Whether a socket matches a listener of pods that may be on that node, or were a moment ago.
    pub(crate) fn explains(&self, report: Named<'_, Report>, socket: &Socket) -> bool {
        let released = self.base.released.get(&report.object.name);
        let binds = |pods: &Pods| pods.host_claims().any(|claim| claim.may_be(socket));
        let mut templates = self.find(Key::HostPort(socket.port)).filter_map(Entry::pods);
        let runs_there = |claim: &Named<'_, Claim>| {
            claim.pod().is_some_and(|pod| pod.node.as_ref() == Some(&report.object.name))
        };
        let claims = self.posted(Key::Claimed(socket.port.into())).filter_map(Entry::claim);
        released.is_some_and(|ports| ports.contains(&socket.port))
            || templates.any(|pods| self.may_run_beside(&pods, report) && binds(&pods))
            || claims.filter(runs_there).any(|claim| claim.pods.as_ref().is_some_and(binds))
    }

    /// The world without the change; absent if there is no change.
    pub(crate) fn before(&self) -> Option<Self> {
        self.change.map(|_| Self::of(self.base))
    }

    /// Whether an earlier version of these pods may still run on that node, with `port`.
    ///
    /// A later taint evicts no pod, and only a DaemonSet leaves a node whose labels change.
    pub(crate) fn may_still_run_beside(
        &self,
        pods: Named<'_, Pods>,
        report: Named<'_, Report>,
        port: Port,
    ) -> bool {
        let node = self.node(&report.object.name);
        let still_runs = |old: &&Pods| {
            let is_selected =
                node.is_some_and(|machine| old.placement.value.selects(&machine.node.labels));
            let stays = old.controller != Controller::Daemon
                && old.host_claims().any(|claim| claim.port == port);
            old.replicas.value > 0 && (is_selected || stays)
        };
        let left_behind = self.base.left_behind.get(&report.object.name);
        self.predecessors(pods).iter().any(still_runs)
            || left_behind.is_some_and(|left| left.contains(&(port, pods.object.clone())))
    }

    /// The pods whose place these take: their own earlier version, or the same under another kind.
    fn predecessors(&self, pods: Named<'_, Pods>) -> Vec<&'a Pods> {
        let (kind, namespace, name) = (&pods.object.kind, pods.namespace, &pods.object.name);
        let removed = self.removed.iter().flat_map(|object| self.base.find(Key::Reference(object)));
        let entries = self.base.find(Key::Name { kind, namespace, name }).chain(removed);
        let namesakes =
            entries.filter(|entry| entry.namespace == namespace && entry.object.name == *name);
        namesakes.filter_map(|entry| Some(entry.pods()?.fact)).collect()
    }
}
