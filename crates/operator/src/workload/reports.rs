//! Copies each reloader's report from its Event to its pod, where it lasts and the reloader sees it.

use futures::StreamExt;
use k8s_openapi::api::core::v1::{Event, Pod};
use kube::{
    Api,
    api::{Patch, PatchParams},
    runtime::watcher,
};
use portwarden_model::names::CONFIG_REPORT_ANNOTATION;
use portwarden_reloader::report::{FIELD_SELECTOR, PodIdentity, Report};
use serde_json::json;

use super::State;
use crate::watch::Key;

const CONCURRENT_PATCHES: usize = 8;

pub(super) async fn run(state: &State) {
    let api = Api::<Event>::all(state.context.client.clone());
    let selection = watcher::Config::default().fields(FIELD_SELECTOR);
    let events =
        state.watches.merged_events_in(&state.context.args.scopes(), "reports", &api, &selection);
    events
        .for_each_concurrent(CONCURRENT_PATCHES, async |event| {
            // The report of a pod that is not known yet is dropped; the reloader repeats it.
            if let watcher::Event::Apply(event) | watcher::Event::InitApply(event) = event
                && let Some((pod, report)) = Report::from_event(&event)
                && is_news(state, &pod, &report)
            {
                note(state, &pod, &report).await;
            }
        })
        .await;
}

/// A pod knows no UID but its own, so the UID proves who is speaking.
fn is_news(state: &State, pod: &PodIdentity, report: &Report) -> bool {
    state.memory().pods.get(&Key::new(&pod.namespace, &pod.name)).is_some_and(|(_, known)| {
        known.uid == pod.uid
            && known.report.as_ref().is_none_or(|noted| noted.sequence < report.sequence)
    })
}

async fn note(state: &State, pod: &PodIdentity, report: &Report) {
    let patch = json!({"metadata": {"uid": pod.uid, "annotations": {CONFIG_REPORT_ANNOTATION: report.encode()}}});
    let api = Api::<Pod>::namespaced(state.context.client.clone(), &pod.namespace);
    if let Err(error) =
        api.patch_metadata(&pod.name, &PatchParams::default(), &Patch::Merge(patch)).await
    {
        tracing::warn!(pod.namespace, pod.name, %error, "could not note the pod's report; it will be sent again");
    }
}
