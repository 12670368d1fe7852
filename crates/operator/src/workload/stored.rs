//! The `Workload`s that are stored in the cluster.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::{
    Api, Resource,
    api::{Patch, PatchParams},
    core::PartialObjectMeta,
    runtime::watcher::Config as Selection,
};
use portwarden_manifest::Object;
use portwarden_workload::{Observed, Rendered, Workload, WorkloadSpec, WorkloadStatus, render};
use serde_json::{Value, json};

use super::{
    State, addresses,
    apply::{self, Desired},
    conditions::{self, ACCEPTED, READY},
    node_ports, observe,
    owner::Owner,
    progress::{ConfigSpread, Wait},
    refusal::{Halt, Refusal},
    status, watches,
    write::FIELD_MANAGER,
};
use crate::{
    kinds,
    watch::{Change, Key},
};

pub(super) async fn watch(state: &State) {
    let handle = |(key, workload): Change<PartialObjectMeta<Workload>>| {
        if workload.is_none() {
            state.ready.remove(&metric_labels(&key));
        }
        watches::note(state, key.reference("Workload"), workload.as_ref().map(Resource::meta));
    };
    let (scopes, api) = (state.context.args.scopes(), Api::all(state.context.client.clone()));
    tokio::join!(
        state.watches.follow_in(&scopes, "Workloads", api, Selection::default(), handle),
        watches::custom_children(state, kinds::pod_monitor()),
        addresses::watch_nodes(state),
    );
}

/// Returns how soon to look again, if no watch would tell.
pub(super) async fn pass(state: &State, json: &Value) -> Result<Option<Duration>, Halt> {
    let owner = Owner::new(json, None);
    let mut is_moving_ports = false;
    let (workload, outcome, config) = match Workload::from_json(json) {
        Ok(workload) => {
            let inputs = observe::inputs(state, &workload).await?;
            let config = config_spread(state, &workload, &inputs.observed);
            let outcome =
                state.sift(&owner.id, render_and_apply(state, &owner, &workload, inputs).await)?;
            is_moving_ports = matches!(outcome, Ok((_, true)));
            (workload, outcome.map(|(rendered, _)| rendered), config)
        }
        Err(faults) => (without_spec(json)?, Err(Refusal::of_faults(&faults)), None),
    };
    let mut progress = observe::progress(state, &owner, &workload).await?;
    let addresses = addresses::tell(state, &owner, &workload).await?;
    addresses::hold_back(&mut progress, &addresses);
    if is_moving_ports {
        progress.wait = Some(Wait::new("Progressing", "a node port is moving to another Service"));
    }
    let mut status =
        status::next(&workload, outcome.as_ref(), &progress, config.as_ref(), Timestamp::now());
    status.addresses = addresses.status;
    status.address_revision =
        status.address_revision.max(Some(addresses.revision)).filter(|it| *it > 0);
    publish(state, &owner, &workload, &status).await?;
    apply::prune(state, &owner, &desired(&workload, &outcome?, &[]), progress.is_complete())
        .await?;
    Ok(None)
}

/// Also says whether Services were left out, for a node port to move between them.
async fn render_and_apply(
    state: &State,
    owner: &Owner<'_>,
    workload: &Workload,
    inputs: observe::Inputs,
) -> Result<(Rendered, bool), Halt> {
    let refuse =
        |faults: Vec<_>| node_ports::refusal(state, owner, workload, &inputs.observed, &faults);
    let mut rendered = render(workload, &inputs.observed).map_err(refuse)?;
    let is_moving_ports = node_ports::make_way(state, owner, &mut rendered).await?;
    apply::apply(state, owner, &desired(workload, &rendered, &inputs.objects), |_| {}).await?;
    Ok((rendered, is_moving_ports))
}

fn desired<'a>(workload: &Workload, rendered: &'a Rendered, inputs: &'a [Object]) -> Desired<'a> {
    let keeps_listeners =
        workload.status.as_ref().is_some_and(|status| status.listeners == rendered.listeners);
    let is_granted = keeps_listeners
        && workload.status.as_ref().is_some_and(|status| {
            conditions::is_true(&status.conditions, ACCEPTED)
                && status.observed_generation == workload.metadata.generation
        });
    Desired {
        objects: rendered.objects.iter().collect(),
        inputs,
        is_new_claim: !is_granted,
        keeps_listeners,
        holds_host_ports: rendered.holds_host_ports,
    }
}

fn config_spread(state: &State, workload: &Workload, observed: &Observed) -> Option<ConfigSpread> {
    let source =
        workload.spec.config.as_ref().filter(|config| config.reload.is_some())?.source()?;
    Some(observe::config_spread(state, observed.inputs.get(&source)?.as_ref()?, [workload]))
}

async fn publish(
    state: &State,
    owner: &Owner<'_>,
    workload: &Workload,
    status: &WorkloadStatus,
) -> kube::Result<()> {
    let key = Key::of(workload);
    let is_ready = conditions::is_true(&status.conditions, READY);
    state.ready.get_or_create(&metric_labels(&key)).set(is_ready.into());
    if workload.status.as_ref() == Some(status) {
        return Ok(());
    }
    let patch = json!({
        "apiVersion": Workload::api_version(&()),
        "kind": Workload::kind(&()),
        "metadata": {"uid": workload.metadata.uid},
        "status": status,
    });
    let api = kinds::plain_api::<Workload>(&state.context.client, &key.namespace);
    api.patch_status(&key.name, &PatchParams::apply(FIELD_MANAGER).force(), &Patch::Apply(patch))
        .await?;
    let last = workload.status.as_ref().map(|status| &status.conditions[..]).unwrap_or_default();
    conditions::announce(&state.context.events, owner, last, &status.conditions).await;
    Ok(())
}

fn metric_labels(key: &Key) -> [(&'static str, String); 2] {
    [("namespace", key.namespace.clone()), ("workload", key.name.clone())]
}

/// Enough of a `Workload` whose spec does not parse to report that in its status.
fn without_spec(json: &Value) -> kube::Result<Workload> {
    let mut json = json.clone();
    let mode = json["spec"]["mode"].take();
    json["spec"] = json!(WorkloadSpec::default());
    json["spec"]["mode"] = mode;
    // Through text, as `from_value` would be a second copy of the code that reads a pod template.
    serde_json::from_str(&json.to_string()).map_err(kube::Error::SerdeError)
}
