//! Copies each reloader's report from its Event to its pod, where it lasts and the reloader sees it.

use futures::StreamExt;
use k8s_openapi::api::core::v1::{Event, Pod, Secret};
use kube::{
    Api, ResourceExt,
    api::{Patch, PatchParams},
    runtime::watcher,
};
use portwarden_model::{
    ObjectRef,
    names::{CONFIG_REPORT_ANNOTATION, WORKLOAD_LABEL},
};
use portwarden_reloader::report::{FIELD_SELECTOR, Report, ReportKey, SignedReport};
use portwarden_workload::state_secret_name;
use serde_json::json;
use tokio::sync::Mutex;

use super::{last_good::Reporter, plan::KEY_LABEL, state::State};
use crate::watch::Watch;

const CONCURRENT_PATCHES: usize = 8;

pub(super) async fn run(state: &State) {
    tokio::join!(follow_keys(state), follow_events(state));
}

async fn follow_keys(state: &State) {
    let handle = &mut |name: ObjectRef, secret: Option<Secret>| {
        let key = secret.as_ref().and_then(key_in);
        state.update(|memory| {
            let before = match key {
                Some(key) => memory.watched.report_keys.insert(name.clone(), key),
                None => memory.watched.report_keys.remove(&name),
            };
            let child = memory.watched.children.get(&name).filter(|_| before != key);
            child.map(|(owner, _)| owner.clone())
        });
    };
    let keys = Watch::typed(&state.context.client, "report keys").labels(KEY_LABEL);
    state.watches.follow(keys.within(state.context.args.scopes()), handle).await;
}

fn key_in(secret: &Secret) -> Option<ReportKey> {
    ReportKey::from_bytes(&secret.data.as_ref()?.get(ReportKey::ENTRY)?.0)
}

async fn follow_events(state: &State) {
    let watch = Watch::<Event>::typed(&state.context.client, "reports").fields(FIELD_SELECTOR);
    let events = state.watches.events(&watch.within(state.context.args.scopes()));
    let turn = Mutex::default();
    events
        .for_each_concurrent(CONCURRENT_PATCHES, async |event| {
            if let watcher::Event::Apply(event) | watcher::Event::InitApply(event) = event
                && let Some(signed) = SignedReport::from_event(&event)
                && !is_noted(state, &signed)
                && let Err(error) = note(state, &signed, &turn).await
            {
                let pod = &signed.pod;
                tracing::warn!(pod.namespace, pod.name, %error, "could not note the pod's report; it will be sent again");
            }
        })
        .await;
}

/// Saves the reads for a report that is only repeated.
fn is_noted(state: &State, signed: &SignedReport) -> bool {
    let name = ObjectRef::new("Pod", Some(&signed.pod.namespace), &signed.pod.name);
    let memory = state.memory();
    let known = memory.watched.pods.get(&name);
    known.is_some_and(|(_, pod)| pod.uid == signed.pod.uid && !signed.follows(pod.report.as_ref()))
}

/// Anybody can learn a pod's UID or repeat an old Event, so a report needs the signature and a higher number.
async fn note(state: &State, signed: &SignedReport, turn: &Mutex<()>) -> kube::Result<()> {
    let (client, claimed) = (&state.context.client, &signed.pod);
    let pods = Api::<Pod>::namespaced(client.clone(), &claimed.namespace);
    let pod = pods.get_opt(&claimed.name).await?;
    let Some(pod) = pod.filter(|pod| pod.metadata.uid.as_ref() == Some(&claimed.uid)) else {
        return Ok(());
    };
    let noted =
        pod.annotations().get(CONFIG_REPORT_ANNOTATION).and_then(|text| Report::decode(text));
    let Some(workload) =
        pod.labels().get(WORKLOAD_LABEL).filter(|_| signed.follows(noted.as_ref()))
    else {
        return Ok(());
    };
    let secrets = Api::<Secret>::namespaced(client.clone(), &claimed.namespace);
    let secret = secrets.get_opt(&state_secret_name(workload)).await?;
    let key = secret.as_ref().and_then(key_in);
    let Some((key, report)) = key.and_then(|key| Some((key, signed.verify(&key)?))) else {
        tracing::warn!(claimed.namespace, claimed.name, "ignoring a report with a wrong signature");
        return Ok(());
    };
    // First, as the pod repeats only a report that is not noted.
    Reporter { client, pod: &pod, report, key: &key }.keep(turn).await?;
    let patch = json!({"metadata": {"uid": claimed.uid, "annotations": {CONFIG_REPORT_ANNOTATION: report.encode()}}});
    pods.patch_metadata(&claimed.name, &PatchParams::default(), &Patch::Merge(patch)).await?;
    Ok(())
}
