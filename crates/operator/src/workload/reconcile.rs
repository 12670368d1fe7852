//! One pass over one `Workload`.

use std::{sync::Arc, time::Duration};

use k8s_openapi::jiff::Timestamp;
use kube::{
    Resource,
    api::{Patch, PatchParams},
    runtime::controller::Action,
};
use portwarden_model::ObjectRef;
use portwarden_reloader::report::config_hash;
use portwarden_workload::{Observed, Rendered, Workload, WorkloadSpec, WorkloadStatus, render};
use serde_json::{Value, json};

use super::{
    Cached, State, admit, metric_labels,
    observe::{self, Inputs},
    plan,
    progress::{ConfigSpread, Progress},
    refusal::{Halt, Refusal},
    status,
    write::{self, FIELD_MANAGER, Write},
};
use crate::{events::Level, inventory::watches::essentials, kinds, watch::Key};

/// Watches drive everything; this only bounds the harm of a missed event.
const RESYNC: Duration = Duration::from_mins(30);
/// Likewise, for a `Workload` that waits for its turn.
const TURN_TIMEOUT: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_mins(1);

pub(super) async fn reconcile(cached: Arc<Cached>, state: Arc<State>) -> kube::Result<Action> {
    // A verdict on half an inventory could give away a port that is held.
    state.watches.wait().await;
    state.context.watches.wait().await;
    state.context.metrics.measure("workload", Box::pin(pass(&state, &Key::of(&*cached)))).await
}

#[expect(clippy::needless_pass_by_value, reason = "kube prescribes the signature")]
pub(super) fn retry(cached: Arc<Cached>, error: &kube::Error, state: Arc<State>) -> Action {
    let key = Key::of(&*cached);
    let (failures, next) = state.memory().queue.failed(&key);
    state.update(|_| next);
    tracing::warn!(key.namespace, workload = key.name, %error, failures, "the reconcile failed and will be retried");
    Action::requeue(FIRST_RETRY.saturating_mul(2_u32.saturating_pow(failures - 1)).min(LAST_RETRY))
}

async fn pass(state: &State, key: &Key) -> kube::Result<Action> {
    let client = &state.context.client;
    let Some(json) = observe::workload(client, key).await? else {
        state.update(|memory| memory.queue.judged(key, i64::MAX));
        return Ok(Action::await_change());
    };
    let (workload, outcome, config) = match Workload::from_json(&json) {
        Ok(workload) => {
            let inputs = observe::inputs(state, &workload).await?;
            let config = config_spread(state, &workload, &inputs.observed);
            let outcome = apply(state, &workload, inputs).await;
            (workload, outcome, config)
        }
        Err(faults) => (without_spec(&json)?, Err(Refusal::of_faults(&faults).into()), None),
    };
    let outcome = match outcome {
        Ok(rendered) => Ok(rendered),
        Err(Halt::Refused(refusal)) => Err(refusal),
        Err(Halt::NotItsTurn) => return Ok(Action::requeue(TURN_TIMEOUT)),
        Err(Halt::Failed(error)) => return Err(error),
    };

    let controller = observe::controller(client, &workload).await?;
    let trouble = state.memory().pods.of(key).find_map(|(_, pod)| pod.trouble.clone());
    let progress = Progress::of(workload.spec.mode, controller.as_ref(), trouble.as_deref());
    let status =
        status::next(&workload, outcome.as_ref(), &progress, config.as_ref(), Timestamp::now());
    publish(state, &workload, &status).await?;
    if let Ok(rendered) = &outcome {
        prune(state, &workload, rendered, &progress).await?;
    }
    state.update(|memory| {
        memory.queue.judged(key, workload.metadata.generation.unwrap_or_default())
    });
    Ok(Action::requeue(outcome.err().and_then(|refusal| refusal.recheck).unwrap_or(RESYNC)))
}

/// Renders and checks everything, and only then writes.
async fn apply(state: &State, workload: &Workload, inputs: Inputs) -> Result<Rendered, Halt> {
    let rendered =
        render(workload, &inputs.observed).map_err(|faults| Refusal::of_faults(&faults))?;
    let removed: Vec<_> =
        stale_children(state, workload, &rendered).into_iter().map(|(object, _)| object).collect();
    let admission = admit::admit(state, workload, &rendered, inputs.objects, &removed).await?;
    let writes = plan::plan(&state.context.client, workload, &rendered).await?;
    perform(state, workload, &writes).await?;
    for warning in admission.warnings.iter().filter(|_| !writes.is_empty()) {
        state
            .context
            .events
            .publish(workload.object_ref(&()), Level::Warning, "PossibleFault", warning)
            .await;
    }
    Ok(rendered)
}

async fn perform(state: &State, workload: &Workload, writes: &[Write]) -> kube::Result<()> {
    for write in writes {
        let result = write::perform(&state.context.client, write, false).await?;
        if let Some(controller) = result.filter(|_| kinds::is_controller(&write.object().kind)) {
            // The next claim must see this one, however far the watch lags.
            let json = essentials(controller, &kinds::child_resource(&write.object().kind));
            state.context.update_inventory(|inventory, config| inventory.put(&json, config));
        }
    }
    if !writes.is_empty() {
        let message = writes.iter().map(Write::to_string).collect::<Vec<_>>().join(", ");
        state
            .context
            .events
            .publish(workload.object_ref(&()), Level::Normal, "Applied", &message)
            .await;
    }
    Ok(())
}

/// Deletes what is no longer rendered, once the old pods, which may still need it, are gone.
async fn prune(
    state: &State,
    workload: &Workload,
    rendered: &Rendered,
    progress: &Progress,
) -> kube::Result<()> {
    let is_due = |object: &ObjectRef| match object.kind.as_str() {
        _ if progress.is_complete() => true,
        "ServiceAccount" | "Role" | "RoleBinding" => false,
        // After a change of mode the old pods serve on, unless the new ones need their ports.
        kind if kinds::is_controller(kind) => rendered.holds_host_ports,
        _ => true,
    };
    let due =
        stale_children(state, workload, rendered).into_iter().filter(|(object, _)| is_due(object));
    let writes: Vec<_> = due.map(|(object, uid)| Write::Prune { object, uid }).collect();
    perform(state, workload, &writes).await?;
    for write in &writes {
        state.memory().children.set(write.object(), None);
    }
    Ok(())
}

/// The objects of `workload` that it no longer renders, with their UIDs.
fn stale_children(
    state: &State,
    workload: &Workload,
    rendered: &Rendered,
) -> Vec<(ObjectRef, String)> {
    let wanted: Vec<_> =
        rendered.objects.iter().map(portwarden_workload::RenderedObject::reference).collect();
    let memory = state.memory();
    let own = memory
        .children
        .of(&Key::of(workload))
        .filter(|(_, child)| Some(&child.owner_uid) == workload.metadata.uid.as_ref());
    own.filter(|(object, _)| !wanted.contains(object))
        .map(|(object, child)| (object.clone(), child.uid.clone()))
        .collect()
}

fn config_spread(state: &State, workload: &Workload, observed: &Observed) -> Option<ConfigSpread> {
    let source =
        workload.spec.config.as_ref().filter(|config| config.reload.is_some())?.source()?;
    let wanted = config_hash(&observed.inputs.get(&source)?.as_ref()?.data);
    let memory = state.memory();
    let pods = memory
        .pods
        .of(&Key::of(workload))
        .map(|(key, pod)| (key.name.as_str(), pod.report.as_ref()));
    Some(ConfigSpread::of(wanted, pods))
}

async fn publish(state: &State, workload: &Workload, status: &WorkloadStatus) -> kube::Result<()> {
    let key = Key::of(workload);
    state.ready.get_or_create(&metric_labels(&key)).set(status::is_ready(status).into());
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
    for (level, condition) in status::news(workload.status.as_ref(), status) {
        state
            .context
            .events
            .publish(workload.object_ref(&()), level, &condition.reason, &condition.message)
            .await;
    }
    Ok(())
}

/// Enough of a `Workload` whose spec does not parse to report that in its status.
fn without_spec(json: &Value) -> kube::Result<Workload> {
    let mut json = json.clone();
    let mode = json["spec"]["mode"].take();
    json["spec"] = json!(WorkloadSpec::default());
    json["spec"]["mode"] = mode;
    serde_json::from_value(json).map_err(kube::Error::SerdeError)
}
