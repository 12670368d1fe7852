//! The objects that a user applies, as functions of a few knobs.
//!
//! The knob `flaw` makes a spec invalid, each of its positions in another way. Only the casts that are about pods have any.

mod pods;
mod victoriametrics;
mod workload;

use base64::{Engine, prelude::BASE64_STANDARD};
use portwarden_e2e::Test;
use serde_json::{Value, json};

pub use self::pods::DATABASE;
use crate::story::Knobs;

pub const ALL: [&Cast; 6] = [
    &workload::WORKLOAD,
    &DATABASE,
    &pods::RIVALS,
    &pods::SETS,
    &victoriametrics::SCRAPING,
    &victoriametrics::ALERTING,
];

/// Those that any cast may have or cause.
const KINDS: [&str; 14] = [
    "workload",
    "deployment",
    "statefulset",
    "daemonset",
    "pod",
    "service",
    "serviceaccount",
    "role",
    "rolebinding",
    "poddisruptionbudget",
    "podmonitor",
    "configmap",
    "secret",
    "persistentvolumeclaim",
];

pub struct Cast {
    pub name: &'static str,
    /// Of the operator.
    pub parts: &'static str,
    /// Each with the number of its positions.
    pub knobs: &'static [(&'static str, usize)],
    pub flaws: usize,
    /// The knobs to turn at each step. In a cast with pods, the second step replaces them.
    pub tour: &'static [&'static [(&'static str, usize)]],
    /// How many of those steps a random story begins with.
    pub prelude: usize,
    pub objects: fn(&Knobs, &Site) -> Vec<Value>,
    pub further_kinds: &'static [&'static str],
    /// Those that need a volume.
    pub claims: &'static [&'static str],
    /// Of the StatefulSet `db`.
    pub replicas: fn(&Knobs) -> usize,
    /// Who holds a port cannot be judged on a list that is older than the holder, and no API server gives one.
    pub bears_old_lists: bool,
}

impl Cast {
    const PLAIN: Self = Self {
        name: "",
        parts: "rollouts,workloads",
        knobs: &[],
        flaws: 0,
        tour: &[],
        prelude: 1,
        objects: |_, _| Vec::new(),
        further_kinds: &[],
        claims: &[],
        replicas: |_| 0,
        bears_old_lists: true,
    };

    pub fn kinds(&self) -> impl Iterator<Item = &'static str> {
        KINDS.into_iter().chain(self.further_kinds.iter().copied())
    }
}

/// What a stage has to itself.
pub struct Site {
    namespace: String,
    host_port: u16,
    /// A foreign DaemonSet holds it.
    taken_port: u16,
    /// Kubernetes allocates none that is so low.
    node_port: u16,
}

impl Site {
    /// No two sites have the same `lane` at one time.
    pub fn new(t: &Test, lane: u16) -> Self {
        let (host_port, taken_port) = (t.port(), t.port());
        Self { namespace: t.name().into(), host_port, taken_port, node_port: 30_040 + lane }
    }
}

/// Objects that are in the operator's way, or look like its own. Each is called `foreign`.
pub fn foreign(site: &Site) -> Vec<Value> {
    let (own, alike) = (
        json!({"app": "foreign"}),
        json!({"portwarden.dev/workload": "db", "app.kubernetes.io/managed-by": "portwarden"}),
    );
    let container = json!({"name": "a", "image": "local/busybox:1", "ports": [{"containerPort": site.taken_port}]});
    let pod = json!({"hostNetwork": true, "schedulingGates": [{"name": "example.test/never"}], "containers": [container]});
    let holder = json!({"selector": {"matchLabels": own}, "template": {"metadata": {"labels": own}, "spec": pod}});
    let mut service = object("v1", "Service", "foreign", json!({"ports": [{"port": 1}]}));
    service["metadata"]["labels"] = alike;
    vec![object("apps/v1", "DaemonSet", "foreign", holder), service]
}

/// Nothing here can grow a disk, so only the claims' requests change.
pub fn storage_class(site: &Site) -> Value {
    json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass",
        "metadata": {"name": site.namespace, "labels": {"test-cluster/of": site.namespace}},
        "provisioner": "kubernetes.io/no-provisioner", "allowVolumeExpansion": true,
    })
}

pub fn volume(Site { namespace, .. }: &Site, claim: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "PersistentVolume",
        "metadata": {"generateName": format!("{namespace}-"), "labels": {"test-cluster/of": namespace}},
        "spec": {
            "storageClassName": namespace, "claimRef": {"namespace": namespace, "name": claim},
            "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"],
            "hostPath": {"path": format!("/mnt/{namespace}-{claim}"), "type": "DirectoryOrCreate"},
        },
    })
}

/// A field that is null is left out.
fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    object["spec"] = spec;
    drop_nulls(&mut object);
    object
}

fn drop_nulls(json: &mut Value) {
    match json {
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(all) => all.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

fn workload(name: &str, spec: Value) -> Value {
    object("portwarden.dev/v1alpha1", "Workload", name, spec)
}

/// The user's Secret, with one key, `value`.
fn secret(value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "input"}, "data": {"value": BASE64_STANDARD.encode(value)}})
}

/// A claim whose size follows the knob `size`, in mebibytes from 2 up.
fn claim(knobs: &Knobs, site: &Site) -> Value {
    let storage = format!("{}Mi", 2 + knobs.at("size"));
    json!({"storageClassName": site.namespace, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": storage}}})
}
