//! The VictoriaMetrics operator's kinds, run by our operator with Debian's programs.

mod agents;
mod alerting;
mod credentials;
mod delivery;
mod logins;
mod logs;
mod refusals;
mod routing;
mod storage;
mod takeover;
mod unpackaged;

use std::{env, sync::Once};

use portwarden_e2e::{Namespace, Run, Test, cluster};
use serde_json::{Value, json};

use crate::fixtures::document;

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/victoriametrics");
const API_VERSION: &str = "operator.victoriametrics.com/v1beta1";

fn resource(kind: &str, name: &str, spec: &Value) -> String {
    document(API_VERSION, kind, name, json!({"spec": spec}))
}

/// A node-exporter pod and its Service, both labelled `app: NAME`, with these names for their ports.
fn exporter(name: &str, pod_port: &str, service_port: &str) -> String {
    let metadata = json!({"labels": {"app": name}});
    let pod = json!({"containers": [{
        "name": name,
        "image": "prom/node-exporter:v1.5.0",
        "args": ["--collector.disable-defaults"],
        "ports": [{"name": pod_port, "containerPort": 9100}],
    }]});
    let port = json!({"name": service_port, "port": 80, "targetPort": pod_port});
    let service = json!({"selector": {"app": name}, "ports": [port]});
    document("v1", "Pod", name, json!({"metadata": metadata, "spec": pod}))
        + &document("v1", "Service", name, json!({"metadata": metadata, "spec": service}))
}

/// Selects the pods of a program.
fn app(name: &str) -> String {
    format!("app.kubernetes.io/name={name}")
}

/// Waits until the status of the current generation has this `updateStatus`, and returns the status.
#[track_caller]
fn reaches(namespace: &Namespace, object: &str, word: &str) -> Value {
    let holds = |seen: &Value| {
        seen["status"]["updateStatus"] == word
            && seen["status"]["observedGeneration"] == seen["metadata"]["generation"]
    };
    namespace.until(object, &format!("is {word}"), holds)["status"].take()
}

/// A volume for each of these claims.
fn provide_volumes(t: &Test, claims: impl IntoIterator<Item = String>) {
    let mut objects = String::new();
    for claim in claims {
        let name = format!("{}-{claim}", t.name());
        let spec = json!({
            "claimRef": {"namespace": t.name(), "name": claim},
            "capacity": {"storage": "1Gi"},
            "accessModes": ["ReadWriteOnce"],
            "hostPath": {"path": format!("/mnt/{name}"), "type": "DirectoryOrCreate"},
        });
        objects += &document("v1", "PersistentVolume", &name, json!({"spec": spec}));
    }
    t.apply(&objects);
    let mut remove = t.kubectl(["delete", "--wait=false", "--filename=-"]);
    t.defer(move || _ = remove.input(&objects).read());
}

/// That of the test cluster's images, which have Debian 13's programs.
const TAG: &str = "v1.112.0";

/// The default tag of the cluster's programs, and another.
const CLUSTER_TAGS: [&str; 2] = ["v1.150.0-cluster", "v1.149.0-cluster"];

fn load_cluster_images() {
    static LOADED: Once = Once::new();
    LOADED.call_once(|| {
        for program in ["vmstorage", "vmselect", "vminsert"] {
            load_unpackaged(program, &CLUSTER_TAGS);
        }
    });
}

/// The same for the programs for logs and traces, with their default tags.
fn load_log_images() {
    static LOADED: Once = Once::new();
    LOADED.call_once(|| {
        load_unpackaged("victoria-logs", &["v1.52.0"]);
        load_unpackaged("vlagent", &["v1.52.0"]);
        load_unpackaged("victoria-traces", &["v0.10.0"]);
    });
}

/// A program that no package has comes from the directory in `VM_CLUSTER_BINARIES`, or else a script stands in.
fn load_unpackaged(program: &str, tags: &[&str]) {
    let stand_in =
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cluster/victoriametrics/stand-in.sh");
    let file = env::var("VM_CLUSTER_BINARIES")
        .map_or_else(|_| stand_in.to_owned(), |directory| format!("{directory}/{program}"));
    let path = format!("/usr/bin/{program}");
    for tag in tags {
        cluster::image(
            &format!("victoriametrics/{program}:{tag}"),
            &path,
            &[&format!("{file}:{path}")],
        );
    }
}
