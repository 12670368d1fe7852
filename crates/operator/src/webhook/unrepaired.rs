//! Reports pods that needed repair and did not get it, as the webhook fails open.

use std::collections::HashMap;

use futures::{StreamExt, channel::mpsc};
use k8s_openapi::api::core::v1::{ObjectReference, Pod};
use kube::{Resource, ResourceExt};
use portwarden_model::ObjectRef;
use prometheus_client::metrics::gauge::Gauge;
use serde_json::json;

use crate::{
    context::Context,
    events::Level,
    watch::{UNFINISHED_PODS, Watch, Watches},
};

/// Runs on the leader only.
pub(crate) async fn report(context: &Context) {
    context.watches.wait().await;
    let (sender, found) = mpsc::unbounded();
    let announce = found.for_each(async |(pod, changes)| {
        let message = format!(
            "the pod was admitted without its repair ({changes}); delete it so that it is created again"
        );
        context.publish(pod, Level::Warning, "NotRepaired", &message).await;
    });
    tokio::join!(find(context, sender), announce);
}

async fn find(context: &Context, found: mpsc::UnboundedSender<(ObjectReference, String)>) {
    let gauge: Gauge = context.metrics.register("unrepaired_pods", "Pods that missed their repair");
    let show = |count: usize| gauge.set(count.try_into().unwrap_or(i64::MAX));
    let (mut repairing, watches) = (context.repairing.subscribe(), Watches::new(&context.metrics));
    let mut reported_uids = HashMap::<ObjectRef, _>::new();
    loop {
        let namespaces = repairing.borrow_and_update().clone();
        reported_uids
            .retain(|key, _| key.namespace.as_ref().is_some_and(|name| namespaces.contains(name)));
        show(reported_uids.len());
        let handle = &mut |key, pod: Option<Pod>| {
            let repair = pod.as_ref().and_then(|pod| context.cluster().repaired(&json!(pod)));
            let reported = reported_uids.remove(&key);
            if let Some((pod, repair)) = pod.zip(repair) {
                reported_uids.insert(key, pod.uid());
                if reported != Some(pod.uid()) {
                    // The receiver lives as long as this does.
                    let _ = found.unbounded_send((pod.object_ref(&()), repair.changes.join("; ")));
                }
            }
            show(reported_uids.len());
        };
        let pods = Watch::typed(&context.client, "pods under repair").fields(UNFINISHED_PODS);
        let pods = pods.within(namespaces.iter().map(String::as_str));
        tokio::select! {
            () = watches.follow(pods, handle), if !namespaces.is_empty() => {}
            _ = repairing.changed() => {}
        }
    }
}
