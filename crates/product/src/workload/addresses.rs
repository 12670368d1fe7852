//! Tells each pod the addresses that it advertises, and finds those for the status.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use k8s_openapi::api::core::v1::{NodeAddress, Service};
use kube::ResourceExt;
use portwarden_model::{ObjectRef, names::WORKLOAD_LABEL};
use portwarden_plan::{
    Action, CONTROLLERS, Halt, Observed, Owner, Snapshot, Wait, Write, all_flat, runner_of,
};
use portwarden_workload::{Addresses, Exposure, Site, Workload, decode};
use serde_json::{Value, json};

/// The nodes' addresses, and who may advertise them.
#[derive(Default)]
pub(super) struct Nodes {
    addresses: HashMap<String, Vec<NodeAddress>>,
    /// The nodes that run the pods of each `Workload` with external or advertised listeners.
    users: HashMap<ObjectRef, BTreeSet<String>>,
}

impl Nodes {
    /// Takes in a node. Returns the `Workload`s whose pods may advertise an address that changed.
    pub fn set(&mut self, name: &str, node: Option<&Value>) -> Vec<ObjectRef> {
        let addresses = node.and_then(|node| decode(&node["status"]["addresses"]).ok());
        if self.addresses.get(name) == addresses.as_ref() {
            return Vec::new();
        }
        match addresses {
            Some(addresses) => self.addresses.insert(name.to_owned(), addresses),
            None => self.addresses.remove(name),
        };
        let users = self.users.iter().filter(|(_, nodes)| nodes.contains(name));
        users.map(|(workload, _)| workload.clone()).collect()
    }

    pub fn forget(&mut self, workload: &ObjectRef) {
        self.users.remove(workload);
    }

    /// Goes by what was applied last, so that pods still start while a later spec is refused.
    pub fn tell(
        &mut self,
        owner: &Owner,
        workload: &Workload,
        observed: Observed,
    ) -> Result<(Vec<Write>, Addresses), Halt> {
        let Observed { api, watched } = observed;
        let Some(exposure) = applied_exposure(api, owner, workload)? else {
            self.forget(&owner.id);
            return Ok((Vec::new(), Addresses::default()));
        };
        let (namespace, services) = (owner.namespace().to_owned(), services(api, owner)?);
        let pods = watched.pods.of(&owner.id);
        let pods: BTreeMap<_, _> =
            pods.map(|(pod, state)| (pod.name.clone(), state.replica.clone())).collect();
        let nodes: BTreeSet<_> = pods.values().filter_map(|pod| pod.node.clone()).collect();
        let known =
            nodes.iter().filter_map(|node| Some((node.clone(), self.addresses.get(node)?.clone())));
        let site = Site { namespace, services, pods, nodes: known.collect() };
        self.users.insert(owner.id.clone(), nodes);

        let mut addresses = exposure.addresses(&site);
        let pending = std::mem::take(&mut addresses.pending_annotations);
        let patches = pending.iter().map(|(pod, annotations)| {
            annotate(observed, &owner.id.sibling("Pod", pod), annotations)
        });
        Ok((all_flat(patches)?, addresses))
    }
}

/// A `Workload` is not Ready while an address is unknown, or a pod advertises one that is no longer right.
pub(super) fn wait(for_pods: Option<Wait>, addresses: &Addresses) -> Option<Wait> {
    let wait = |reason, message: &Option<String>| Some(Wait::new(reason, message.as_ref()?));
    wait("WaitingForAddress", &addresses.missing)
        .or(for_pods)
        .or_else(|| wait("AddressChanged", &addresses.outdated))
}

fn applied_exposure(
    api: &Snapshot,
    owner: &Owner,
    workload: &Workload,
) -> Result<Option<Exposure>, Halt> {
    let mut listeners = workload.spec.listeners.iter();
    let is_exposed =
        listeners.any(|listener| listener.external.is_some() || listener.advertise.is_some());
    if !is_exposed && workload.status.as_ref().is_none_or(|status| status.addresses.is_empty()) {
        return Ok(None);
    }
    // The spec's mode need not be the one that runs.
    for controller in
        [runner_of(workload)].into_iter().chain(CONTROLLERS.map(|kind| owner.id.with_kind(kind)))
    {
        if let Some(live) = api.get(&controller)?.filter(|live| owner.controls(live)) {
            return Ok(Exposure::of(live.annotations()));
        }
    }
    Ok(None)
}

/// The `Workload`'s own Services, by name.
fn services(api: &Snapshot, owner: &Owner) -> Result<BTreeMap<String, Service>, Halt> {
    let labelled =
        api.list("Service", owner.namespace(), &format!("{WORKLOAD_LABEL}={}", owner.id.name))?;
    let own = labelled.iter().filter(|service| owner.controls(service));
    Ok(own
        .filter_map(|service| Some((service.name_any(), decode(&json!(service)).ok()?)))
        .collect())
}

/// What a pod was told must never be overwritten, and the watch may lag behind our own last patch. So the pod is read
/// first. If it is not as the watch showed it, another reconcile is on its way.
fn annotate(
    observed: Observed,
    pod: &ObjectRef,
    annotations: &BTreeMap<String, String>,
) -> Result<Option<Write>, Halt> {
    let (live, known) = (observed.api.get(pod)?, observed.watched.pods.get(pod));
    let is_as_known = live.zip(known).is_some_and(|(live, (_, known))| {
        let replica = decode(&json!(live)).ok().map(|live| portwarden_workload::Replica::of(&live));
        live.metadata.uid.as_ref() == Some(&known.uid) && replica.as_ref() == Some(&known.replica)
    });
    let patch = Action::Merge(json!({"metadata": {"annotations": annotations}}));
    Ok(is_as_known.then(|| Write::to(pod, live, patch)))
}
