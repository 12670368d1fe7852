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
use portwarden_workload::{
    Mode, Observed, Rendered, Workload, WorkloadSpec, WorkloadStatus, render,
};
use serde_json::{Value, json};

use super::{
    State, addresses,
    apply::{self, Desired, fallback, record::Record},
    conditions::{self, ACCEPTED, READY, Succession},
    node_ports, observe,
    owner::Owner,
    progress::{ConfigSpread, Wait},
    refusal::{Halt, Refusal},
    status,
    watches::{self, failed_creates},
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

/// A spec that passed, and whose objects are written.
struct Applied {
    workload: Workload,
    rendered: Rendered,
    /// Whether Services were left out, for a node port to move between them.
    is_moving_ports: bool,
}

/// Returns how soon to look again, if no watch would tell.
pub(super) async fn pass(state: &State, json: &Value) -> Result<Option<Duration>, Halt> {
    let owner = Owner::new(json, None);
    let mut record = Record::read(state, &owner).await?;
    let mut config = None;
    let outcome = render_and_apply(state, &owner, &mut record, &mut config).await;
    let (applied, refusal) = match state.sift(&owner.id, outcome)? {
        Ok(applied) => (Some(applied), None),
        Err(refusal) => (fall_back(state, &owner, &mut record, &mut config).await?, Some(refusal)),
    };
    let workload = match &applied {
        Some(applied) => applied.workload.clone(),
        None => last_applied(json, &record)?,
    };

    let mut progress = observe::progress(state, &owner, &workload).await?;
    failed_creates::explain(&mut state.memory(), &workload, &mut progress);
    let addresses = addresses::tell(state, &owner, &workload).await?;
    addresses::hold_back(&mut progress, &addresses);
    if applied.as_ref().is_some_and(|applied| applied.is_moving_ports) {
        progress.wait = Some(Wait::new("Progressing", "a node port is moving to another Service"));
    }
    let (rendered, now) = (applied.as_ref().map(|applied| &applied.rendered), Timestamp::now());
    let mut status =
        status::next(&workload, rendered, refusal.as_ref(), &progress, config.as_ref(), now);
    let last = workload.status.as_ref().map(|status| &status.conditions[..]).unwrap_or_default();
    let succession = Succession { last, generation: owner.generation(), now };
    status.conditions.extend(record.condition(&owner, &succession));
    status.addresses = addresses.status;
    status.address_revision =
        status.address_revision.max(Some(addresses.revision)).filter(|revision| *revision > 0);
    publish(state, &owner, &workload, &status).await?;
    if let Some(rendered) = rendered {
        let desired = desired(&workload, rendered, &[]);
        apply::prune(state, &owner, &desired, progress.is_complete()).await?;
    }
    refusal.map_or(Ok(None), |refusal| Err(refusal.into()))
}

/// Sets `config` even if the spec is then refused, as the reloaders go on.
async fn render_and_apply(
    state: &State,
    owner: &Owner<'_>,
    record: &mut Record,
    config: &mut Option<ConfigSpread>,
) -> Result<Applied, Halt> {
    let workload = Workload::from_json(owner.json).map_err(|faults| Refusal::of_faults(&faults))?;
    let inputs = observe::inputs(state, &workload).await?;
    *config = config_spread(state, &workload, &inputs.observed);
    let refuse =
        |faults: Vec<_>| node_ports::refusal(state, owner, &workload, &inputs.observed, &faults);
    let mut rendered = render(&workload, &inputs.observed).map_err(refuse)?;
    let is_moving_ports = node_ports::make_way(state, owner, &mut rendered).await?;
    let desired = desired(&workload, &rendered, &inputs.objects);
    apply::apply(state, owner, &desired, record, |_| {}).await?;
    Ok(Applied { workload, rendered, is_moving_ports })
}

async fn fall_back(
    state: &State,
    owner: &Owner<'_>,
    record: &mut Record,
    config: &mut Option<ConfigSpread>,
) -> Result<Option<Applied>, Halt> {
    // A DaemonSet's `replicas` is only the default.
    let spec = &owner.json["spec"];
    let replicas = spec["replicas"].as_i64().filter(|_| spec["mode"] != Mode::DaemonSet.kind());
    let counts: &[_] = if replicas.is_some() { &["/replicas"] } else { &[] };
    for earlier in fallback::resources(record, owner.json, counts) {
        state.memory().retain_inputs(&owner.id);
        let outcome = render_and_apply(state, &Owner::new(&earlier, None), record, config).await;
        if let Ok(applied) = state.sift(&owner.id, outcome)? {
            return Ok(Some(applied));
        }
    }
    fallback::restore(state, owner, record, replicas).await?;
    Ok(None)
}

/// The `Workload` whose pods to report on when no spec could be applied.
fn last_applied(json: &Value, record: &Record) -> kube::Result<Workload> {
    let mut json = json.clone();
    if let Some(accepted) = record.accepted() {
        json["spec"] = accepted.spec.clone();
    }
    Workload::from_json(&json).or_else(|_| without_spec(&json))
}

fn desired<'a>(workload: &Workload, rendered: &'a Rendered, inputs: &'a [Object]) -> Desired<'a> {
    let keeps_listeners =
        workload.status.as_ref().is_some_and(|status| status.listeners == rendered.listeners);
    let is_accepted = workload.status.as_ref().is_some_and(|status| {
        conditions::is_true(&status.conditions, ACCEPTED)
            && status.observed_generation == workload.metadata.generation
    });
    Desired {
        objects: rendered.objects.iter().collect(),
        inputs,
        is_new_claim: !(keeps_listeners && is_accepted),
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
