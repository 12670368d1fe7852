//! The facts of one object.

use compact_str::CompactString;
use portwarden_model::{ObjectRef, placement::Labels};

use super::{
    claim::{Claim, Claimant},
    named::Named,
    network::{Backend, Machine, Monitor, PolicyRule, Service},
    pods::Pods,
    report::Report,
    unknown::Unknown,
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entry {
    pub object: ObjectRef,
    /// With the default filled in; empty for a cluster-scoped object.
    pub namespace: CompactString,
    /// Its name is only a `generateName`, which others may share.
    pub anonymous: bool,
    pub fact: Fact,
    pub unknowns: Vec<Unknown>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fact {
    Pods(Box<Pods>),
    Service(Box<Service>),
    Node(Box<Machine>),
    Report(Box<Report>),
    Monitor(Box<Monitor>),
    Policy(Vec<PolicyRule>),
    Backends(Vec<Backend>),
    /// The labels of the pod templates in a kind that no rule knows.
    ForeignPods(Vec<Labels>),
    /// Only the rules about shared ports see it.
    Claim(Box<Claim>),
    /// Only its unknowns matter.
    Unreadable,
}

impl Entry {
    pub(crate) fn pods(&self) -> Option<Named<'_, Pods>> {
        if let Fact::Pods(pods) = &self.fact { Some(self.with(&**pods)) } else { None }
    }

    pub(crate) fn service(&self) -> Option<Named<'_, Service>> {
        if let Fact::Service(service) = &self.fact { Some(self.with(&**service)) } else { None }
    }

    pub(crate) fn node(&self) -> Option<Named<'_, Machine>> {
        if let Fact::Node(node) = &self.fact { Some(self.with(&**node)) } else { None }
    }

    pub(crate) fn report(&self) -> Option<Named<'_, Report>> {
        if let Fact::Report(report) = &self.fact { Some(self.with(&**report)) } else { None }
    }

    pub(crate) fn monitor(&self) -> Option<Named<'_, Monitor>> {
        if let Fact::Monitor(monitor) = &self.fact { Some(self.with(&**monitor)) } else { None }
    }

    pub(crate) fn policy(&self) -> Option<Named<'_, Vec<PolicyRule>>> {
        if let Fact::Policy(rules) = &self.fact { Some(self.with(rules)) } else { None }
    }

    pub(crate) fn backends(&self) -> Option<Named<'_, Vec<Backend>>> {
        if let Fact::Backends(backends) = &self.fact { Some(self.with(backends)) } else { None }
    }

    pub(crate) fn claim(&self) -> Option<Named<'_, Claim>> {
        if let Fact::Claim(claim) = &self.fact { Some(self.with(&**claim)) } else { None }
    }

    /// What selectors see of it.
    pub(crate) fn labels(&self) -> Option<&Labels> {
        self.pods().map(|pods| &pods.fact.labels).or_else(|| Some(&self.service()?.fact.labels))
    }

    /// The host ports and node ports that it takes.
    pub(crate) fn shared_ports(&self) -> Vec<i64> {
        let (pods, service) = match &self.fact {
            Fact::Pods(pods) => (Some(&**pods), None),
            Fact::Service(service) => (None, Some(&**service)),
            Fact::Claim(claim) => (claim.pods.as_ref(), claim.service.as_ref()),
            _ => (None, None),
        };
        let host_ports =
            pods.into_iter().flat_map(Pods::host_claims).map(|claim| claim.port.into());
        let node_ports = service.into_iter().flat_map(Service::node_ports);
        host_ports.chain(node_ports.filter_map(|(port, _)| port.number())).collect()
    }

    /// The same ports as a claim of `claimant`; absent if it takes none.
    pub(crate) fn to_claim(&self, claimant: Claimant) -> Option<Self> {
        let pods = self.pods().map(|pods| pods.fact);
        let service = self.service().map(|service| service.fact);
        (!self.shared_ports().is_empty()).then(|| Self {
            object: self.object.clone(),
            namespace: self.namespace.clone(),
            anonymous: self.anonymous,
            fact: Fact::Claim(Box::new(Claim::new(claimant, pods, service))),
            unknowns: Vec::new(),
        })
    }

    fn with<'a, T>(&'a self, fact: &'a T) -> Named<'a, T> {
        Named { object: &self.object, namespace: &self.namespace, fact }
    }
}
