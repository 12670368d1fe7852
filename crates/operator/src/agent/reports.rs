//! Follows the NodeReports. A report counts until it is stale.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::api::{ApiResource, DynamicObject};
use portwarden_agent::{NodeReport, Verdict};
use portwarden_model::ObjectRef;
use portwarden_rollout::Member;
use serde::Deserialize;

use crate::{context::Context, inventory::essentials, standings::Standing, watch::Watch};

/// How late a report may be found stale.
const EXPIRY_PERIOD: Duration = Duration::from_secs(5);

pub(crate) async fn follow(context: &Context) {
    let resource = ApiResource::erase::<NodeReport>(&());
    let handle = &mut |key: ObjectRef, object: Option<DynamicObject>| {
        let json = object.map(|object| essentials(object, &resource));
        let standing = json.as_ref().and_then(|json| {
            let report = NodeReport::deserialize(json);
            report
                .inspect_err(|error| tracing::warn!(node = key.name, %error, "malformed report"))
                .ok()
        });
        let standing = standing.map(Standing::of);
        let is_fresh =
            standing.as_ref().is_some_and(|standing| standing.verdict != Verdict::Unknown);
        context.update_cluster(|cluster| match json.filter(|_| is_fresh) {
            Some(json) => cluster.put(&json),
            None => cluster.remove(&key),
        });
        context.standings.send_if_modified(|all| {
            let verdict = standing.as_ref().map(|standing| standing.verdict);
            let before = match standing {
                Some(standing) => all.insert(key.name.clone(), standing),
                None => all.remove(&key.name),
            };
            before.map(|standing| standing.verdict) != verdict
        });
    };
    // As plain JSON, so that one malformed report does not fail the list of all.
    let watch =
        context.watches.follow(Watch::new(&context.client, "nodereports", &resource), handle);
    tokio::join!(watch, expire(context));
}

async fn expire(context: &Context) {
    loop {
        tokio::time::sleep(EXPIRY_PERIOD).await;
        let (now, mut stale) = (Timestamp::now(), Vec::new());
        context.standings.send_if_modified(|all| {
            for (node, standing) in
                all.iter_mut().filter(|(_, known)| known.verdict != Verdict::Unknown)
            {
                if standing.report.fresh_sample(now).is_none() {
                    standing.verdict = Verdict::Unknown;
                    stale.push(ObjectRef::new("NodeReport", None, node));
                }
            }
            !stale.is_empty()
        });
        for report in stale {
            context.update_cluster(|cluster| cluster.remove(&report));
        }
    }
}

/// Marks the pods on nodes that are over the memory limit, if some set asks for that.
pub(crate) async fn mark_pods(context: &Context, members: &mut [Member]) {
    if !members.iter().any(|member| member.set.policy_or_default().wait_for_memory) {
        return;
    }
    context.watches.wait().await;
    let standings = context.standings.borrow();
    for pod in members.iter_mut().flat_map(|member| &mut member.pods) {
        let standing = pod.node.as_ref().and_then(|node| standings.get(node));
        pod.node_over_memory_limit =
            standing.is_some_and(|standing| standing.verdict == Verdict::Over);
    }
}
