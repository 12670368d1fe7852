//! Tells each pod the addresses that it advertises, and finds those for the status.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::{Node, Pod, Service};
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject, ListParams, Patch, PatchParams},
    runtime::watcher::Config as Selection,
};
use portwarden_model::names::WORKLOAD_LABEL;
use portwarden_workload::{Addresses, Exposure, Replica, Site, Workload};
use serde_json::json;

use super::{
    State, observe,
    owner::Owner,
    progress::{Progress, Wait},
};
use crate::{
    kinds,
    watch::{Change, Key},
};

const CONCURRENT_PATCHES: usize = 8;

/// Keeps the nodes' addresses, and wakes the `Workload`s whose pods may advertise one that changed.
pub(super) async fn watch_nodes(state: &State) {
    let handle = |(key, node): Change<DynamicObject>| {
        let addresses = node.and_then(|mut node| {
            serde_json::from_value(node.data.pointer_mut("/status/addresses")?.take()).ok()
        });
        state.update(|memory| {
            if memory.node_addresses.get(&key.name) == addresses.as_ref() {
                return Vec::new();
            }
            match addresses {
                Some(addresses) => memory.node_addresses.insert(key.name.clone(), addresses),
                None => memory.node_addresses.remove(&key.name),
            };
            let is_there = |workload: &&Key| {
                memory
                    .pods
                    .of(workload)
                    .any(|(_, pod)| pod.replica.node.as_ref() == Some(&key.name))
            };
            memory
                .exposed
                .iter()
                .filter(is_there)
                .map(|workload| workload.reference("Workload"))
                .collect()
        });
    };
    let api = Api::all_with(state.context.client.clone(), &ApiResource::erase::<Node>(&()));
    state.watches.follow_in(&[None], "node addresses", api, Selection::default(), handle).await;
}

/// Goes by what was applied last, so that pods still start while a later spec is refused.
pub(super) async fn tell(
    state: &State,
    owner: &Owner<'_>,
    workload: &Workload,
) -> kube::Result<Addresses> {
    let (client, key) = (&state.context.client, Key::of(workload));
    let Some(exposure) = applied_exposure(client, owner, workload).await? else {
        state.memory().exposed.remove(&key);
        return Ok(Addresses::default());
    };
    let services = services(client, owner).await?;
    let mut site = Site { namespace: key.namespace.clone(), services, ..Site::default() };
    let mut uids = BTreeMap::new();
    {
        let mut memory = state.memory();
        memory.exposed.insert(key.clone());
        for (pod, known) in memory.pods.of(&key) {
            let node =
                known.replica.node.as_ref().and_then(|it| memory.node_addresses.get_key_value(it));
            site.nodes.extend(node.map(|(name, addresses)| (name.clone(), addresses.clone())));
            site.pods.insert(pod.name.clone(), known.replica.clone());
            uids.insert(pod.name.clone(), known.uid.clone());
        }
    }
    let mut addresses = exposure.addresses(&site);
    let patches = std::mem::take(&mut addresses.to_tell).into_iter().map(|(pod, annotations)| {
        let (known, uid) = (site.pods.remove(&pod), uids.remove(&pod));
        annotate(Api::namespaced(client.clone(), &key.namespace), pod, uid, known, annotations)
    });
    let patches: Vec<_> = patches.collect();
    stream::iter(patches).buffer_unordered(CONCURRENT_PATCHES).try_collect::<()>().await?;
    Ok(addresses)
}

/// A `Workload` is not Ready while an address is unknown, or a pod advertises one that is no longer right.
pub(super) fn hold_back(progress: &mut Progress, addresses: &Addresses) {
    let wait = |reason, message: &Option<String>| message.as_ref().map(|it| Wait::new(reason, it));
    progress.wait = wait("WaitingForAddress", &addresses.missing)
        .or(progress.wait.take())
        .or_else(|| wait("AddressChanged", &addresses.outdated));
}

async fn applied_exposure(
    client: &Client,
    owner: &Owner<'_>,
    workload: &Workload,
) -> kube::Result<Option<Exposure>> {
    let is_exposed =
        workload.spec.listeners.iter().any(|it| it.external.is_some() || it.advertise.is_some());
    if !is_exposed && workload.status.as_ref().is_none_or(|status| status.addresses.is_empty()) {
        return Ok(None);
    }
    // The spec's mode need not be the one that runs.
    let others = kinds::controllers().map(|kind| Key::of(workload).reference(&kind.kind));
    for reference in [observe::controller_of(workload)].into_iter().chain(others) {
        if let Some(controller) =
            observe::child(client, &reference).await?.filter(|it| owner.controls(it))
        {
            return Ok(Exposure::of(controller.annotations()));
        }
    }
    Ok(None)
}

/// The `Workload`'s own Services, by name.
pub(super) async fn services(
    client: &Client,
    owner: &Owner<'_>,
) -> kube::Result<BTreeMap<String, Service>> {
    let api = Api::<Service>::namespaced(
        client.clone(),
        owner.id.namespace.as_deref().unwrap_or_default(),
    );
    let labelled = api
        .list(&ListParams::default().labels(&format!("{WORKLOAD_LABEL}={}", owner.id.name)))
        .await?;
    let own = labelled
        .into_iter()
        .filter(|service| service.owner_references().iter().any(|it| it.uid == owner.uid()));
    Ok(own.map(|service| (service.name_any(), service)).collect())
}

/// The watch may lag behind our own last patch, and what a pod was told must never be overwritten. So the pod is read
/// first; if it is not as we knew it, the watch is about to wake us again.
async fn annotate(
    api: Api<Pod>,
    name: String,
    uid: Option<String>,
    known: Option<Replica>,
    annotations: BTreeMap<String, String>,
) -> kube::Result<()> {
    let pod = api.get_opt(&name).await?;
    if pod.is_some_and(|pod| pod.uid() == uid && Some(Replica::of(&pod)) == known) {
        let patch = json!({"metadata": {"uid": uid, "annotations": annotations}});
        api.patch_metadata(&name, &PatchParams::default(), &Patch::Merge(patch)).await?;
    }
    Ok(())
}
