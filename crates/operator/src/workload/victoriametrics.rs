//! Runs the kinds of the VictoriaMetrics operator, by lowering each to `Workload`s in memory.

mod catalogue;
mod children;
mod fallback;
mod kept_claim;
mod lower;
mod order;
mod revoke;
mod status;
mod unsupported;
mod vitals;
mod watches;

use std::{
    sync::{Mutex, MutexGuard},
    time::Duration,
};

use k8s_openapi::jiff::Timestamp;
use kube::{
    ResourceExt,
    api::{Patch, PatchParams},
};
use portwarden_model::ObjectRef;
use portwarden_victoriametrics::{Bundle, Observed, ParentKind, config::omission};
use serde_json::{Value, json};
use tokio::sync::Notify;

use self::{
    catalogue::{Catalogue, Judgement, Report},
    lower::Lowered,
    status::{Running, Standing},
};
use super::{
    State,
    apply::{
        self, Desired,
        record::{Accepted, Record},
    },
    conditions::{self, ACCEPTED, Succession},
    lock, observe,
    owner::Owner,
    progress::{Progress, Wait},
    refusal::Halt,
    takeover::Predecessor,
    watches::failed_creates,
};
use crate::kinds;

static UPSTREAM: Predecessor = Predecessor {
    labels: &["managed-by", "app.kubernetes.io/name", "app.kubernetes.io/instance"],
    marks: &[
        "/f:metadata/f:labels/f:managed-by",
        // After a switch back and forth, the label is still ours.
        r#"/f:spec/f:template/f:spec/f:containers/k:{"name":"config-reloader"}"#,
    ],
    finalizer: "apps.victoriametrics.com/finalizer",
};

/// Until a controller of upstream's has our label, no watch shows how it fares.
const WHILE_ROLLING: Duration = Duration::from_secs(10);

/// What this part's watches and reconciles share.
#[derive(Default)]
pub(super) struct Shared {
    catalogue: Mutex<Catalogue>,
    /// Fires when the status of a scrape, rule or user may be out of date.
    statuses: Notify,
}

impl Shared {
    fn catalogue(&self) -> MutexGuard<'_, Catalogue> {
        lock(&self.catalogue)
    }
}

pub(super) async fn run(state: &State) {
    tokio::join!(watches::run(state), children::write_statuses(state));
}

/// Returns how soon to look again, if no watch would tell.
pub(super) async fn pass(
    state: &State,
    kind: ParentKind,
    json: &Value,
) -> Result<Option<Duration>, Halt> {
    let owner = Owner::new(json, Some(&UPSTREAM));
    let (observed, revision) = state.victoriametrics.catalogue().observed(kind, &state.context);
    let report = |judgement| {
        state.victoriametrics.catalogue().report(&owner.id, Report { revision, judgement });
        state.victoriametrics.statuses.notify_one();
    };
    let mut record = Record::read(state, &owner).await?;
    if json["spec"]["paused"] == true {
        report(None);
        kept_claim::release(state, &owner).await?;
        publish(state, &owner, &record, Standing::Paused).await?;
        report(revoke::old_logins(state, &owner).await?);
        return Ok(None);
    }
    let outcome = lower_and_apply(state, kind, &owner, observed, &mut record).await;
    let (applied, refusal) = match state.sift(&owner.id, outcome)? {
        Ok(applied) => (Some(applied), None),
        Err(refusal) => (fallback::apply(state, kind, &owner, &mut record).await?, Some(refusal)),
    };
    kept_claim::release(state, &owner).await?;
    let Some((lowered, held)) = applied else {
        report(None);
        if let Some(refusal) = &refusal {
            publish(state, &owner, &record, Standing::Refused(refusal)).await?;
        }
        report(revoke::old_logins(state, &owner).await?);
        return Ok(refusal.and_then(|refusal| refusal.recheck));
    };

    let bundle = &lowered.bundle;
    let mut progress = Progress::together(progress_of(state, &owner, bundle).await?);
    progress.wait = progress.wait.or(held);
    // Only the shards of one program have a config, and they share it.
    let config = bundle.parts.iter().find_map(|part| part.config.as_ref()).map(|config| {
        observe::config_spread(state, config, bundle.parts.iter().map(|part| &part.workload))
    });
    let mut running = Running {
        progress,
        config,
        omission: omission(&bundle.verdicts),
        remarks: bundle.remarks(),
        parts: bundle.parts.len(),
    };
    report(Some(Judgement::new(&bundle.verdicts, running.is_loaded())));
    if let Some((config, why)) = running.config.as_mut().zip(lowered.own_rejection.as_ref()) {
        let message =
            format!("its own part of the config stays as the program last accepted it: {why}");
        config.wait = Some(Wait::new("ConfigRejected", message));
    }
    let standing = refusal.as_ref().map_or(Standing::Running(&running), Standing::Refused);
    publish(state, &owner, &record, standing).await?;
    apply::prune(state, &owner, &desired(&owner, &lowered), running.progress.is_complete()).await?;
    let recheck = running.progress.is_rolling.then_some(WHILE_ROLLING).or(lowered.recheck);
    Ok(recheck.or(refusal.and_then(|refusal| refusal.recheck)))
}

async fn lower_and_apply(
    state: &State,
    kind: ParentKind,
    owner: &Owner<'_>,
    mut observed: Observed,
    record: &mut Record,
) -> Result<(Lowered, Option<Wait>), Halt> {
    // A program keeps the version that it runs. That of a live controller may be somebody's edit or rollback.
    for controller in record.accepted().into_iter().flat_map(Accepted::controllers) {
        let [kind, name] = [&controller["kind"], &controller["metadata"]["name"]]
            .map(|text| text.as_str().unwrap_or_default());
        let reference = ObjectRef::new(kind, owner.id.namespace.as_deref(), name);
        observed.controllers.insert(reference, Some(controller.clone()));
    }
    let mut lowered = lower::lower(state, kind, owner, observed).await?;
    let held = apply_in_order(state, owner, &mut lowered, record).await?;
    Ok((lowered, held))
}

/// Says which part has to wait for an earlier one, if any.
async fn apply_in_order(
    state: &State,
    owner: &Owner<'_>,
    lowered: &mut Lowered,
    record: &mut Record,
) -> Result<Option<Wait>, Halt> {
    let (user_secrets, bundle) = (std::mem::take(&mut lowered.user_secrets), &lowered.bundle);
    let before =
        if bundle.parts.len() > 1 { progress_of(state, owner, bundle).await? } else { Vec::new() };
    let controllers = bundle.parts.iter().map(|part| observe::controller_of(&part.workload));
    let parts: Vec<_> =
        controllers.zip(before.iter().map(|(_, progress)| progress.is_rolling)).collect();
    let mut held = None;
    let arrange = |writes: &mut Vec<_>| {
        held = order::hold_back(writes, &parts);
        // They keep the generated passwords, so they go before the config that has those.
        writes.splice(..0, user_secrets);
    };
    apply::apply(state, owner, &desired(owner, lowered), record, arrange).await?;
    Ok(held)
}

fn desired<'a>(owner: &Owner, lowered: &'a Lowered) -> Desired<'a> {
    let is_granted = conditions::is_true(&status::conditions_of(&owner.json["status"]), ACCEPTED)
        && owner.json["status"]["observedGeneration"].as_i64() == owner.generation();
    Desired {
        objects: lowered.bundle.all_objects().collect(),
        inputs: &lowered.config_maps,
        is_new_claim: !is_granted,
        keeps_listeners: is_granted,
        holds_host_ports: lowered.bundle.parts.iter().any(|part| part.rendered.holds_host_ports),
    }
}

async fn progress_of(
    state: &State,
    owner: &Owner<'_>,
    bundle: &Bundle,
) -> kube::Result<Vec<(String, Progress)>> {
    let mut all = Vec::new();
    for part in &bundle.parts {
        let mut progress = observe::progress(state, owner, &part.workload).await?;
        failed_creates::explain(&mut state.memory(), &part.workload, &mut progress);
        all.push((part.workload.name_any(), progress));
    }
    Ok(all)
}

async fn publish(
    state: &State,
    owner: &Owner<'_>,
    record: &Record,
    standing: Standing<'_>,
) -> kube::Result<()> {
    let (last, now) = (&owner.json["status"], Timestamp::now());
    let succession =
        Succession { last: &status::conditions_of(last), generation: owner.generation(), now };
    let mut next = status::next(owner, standing, now);
    if let Some(conditions) = next["conditions"].as_array_mut() {
        conditions.extend(record.condition(owner, &succession).iter().map(status::for_upstream));
    }
    if status::says(last, &next) {
        return Ok(());
    }
    let patch = json!({"metadata": {"uid": owner.uid()}, "status": next});
    let api = kinds::api(&state.context.client, &kinds::victoriametrics(&owner.id.kind), &owner.id);
    api.patch_status(&owner.id.name, &PatchParams::default(), &Patch::Merge(patch)).await?;
    let [last, next] = [last, &next].map(status::conditions_of);
    conditions::announce(&state.context.events, owner, &last, &next).await;
    Ok(())
}
