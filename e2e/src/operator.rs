//! The operator that is installed in the cluster. Only a test that runs alone may disturb it.

use std::process::Command;

use anyhow::Context;
use serde_json::{Value, json};

use crate::{Namespace, Pod, Run, cluster, eventually, portwarden, text};

const NAMESPACE: &str = "portwarden-system";
const DEPLOYMENT: &str = "deployment/portwarden";

/// The namespace that it runs in.
pub fn namespace() -> Namespace {
    Namespace::new(NAMESPACE)
}

/// Its pods, once all are ready.
#[track_caller]
pub fn pods() -> Vec<Pod> {
    let replicas = namespace().get(DEPLOYMENT)["spec"]["replicas"].as_u64().unwrap_or_default();
    namespace().ready_pods("", replicas.try_into().unwrap_or_default())
}

/// The pod that leads, once all are ready.
#[track_caller]
pub fn pod() -> Pod {
    eventually("a replica holds the Lease", || {
        let lease = namespace().get("lease/portwarden");
        let holder = text(&lease["spec"]["holderIdentity"]).split('_').next().unwrap_or_default();
        let on_its_node = |pod: &Pod| pod.node == holder;
        pods()
            .into_iter()
            .find(|pod| pod.name == holder || on_its_node(pod))
            .with_context(|| format!("the holder is {holder:?}"))
    })
}

/// Stops it, and waits until its pod is gone.
#[track_caller]
pub fn stop() {
    namespace().patch(DEPLOYMENT, json!({"spec": {"replicas": 0}}));
    namespace().ready_pods("", 0);
}

/// Starts it again after [`stop`].
#[track_caller]
pub fn start() -> Pod {
    namespace().patch(DEPLOYMENT, json!({"spec": {"replicas": 2}}));
    pod()
}

/// Applies what `portwarden install` prints with these arguments, and waits until that runs.
#[track_caller]
pub fn install(args: &[&str]) -> Pod {
    let manifests = portwarden(["install"]).args(args).read();
    Command::new("kubectl")
        .args(["apply", "--server-side", "--force-conflicts", "--filename=-"])
        .input(&manifests)
        .read();
    eventually("the operator is rolled out", || {
        namespace().kubectl(["rollout", "status", "--timeout=30s", DEPLOYMENT]).try_read()
    });
    pod()
}

/// The writes that it has asked for in a namespace so far, as `VERB RESOURCE/NAME[/SUBRESOURCE]`.
pub fn writes_in(namespace: &Namespace) -> Vec<String> {
    let describe = |event: &Value| {
        let path = ["resource", "name", "subresource"]
            .map(|part| text(&event["objectRef"][part]))
            .join("/");
        format!("{} {}", text(&event["verb"]), path.trim_end_matches('/'))
    };
    cluster::writes_by(NAMESPACE, "portwarden")
        .iter()
        .filter(|event| event["objectRef"]["namespace"] == namespace.name())
        .filter(|event| !text(&event["requestURI"]).contains("dryRun="))
        .map(describe)
        .collect()
}
