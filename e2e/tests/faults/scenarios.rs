//! The objects that a user applies, as functions of a few knobs.
//!
//! Each position of the knob `flaw` makes a spec invalid in a different way. Only the scenarios in `pods` run pods.

mod pods;
mod victoriametrics;
mod workload;

use base64::{Engine, prelude::BASE64_STANDARD};
use portwarden_e2e::Test;
use serde_json::{Value, json};

pub use self::pods::DATABASE;
use crate::steps::Knobs;

pub const ALL: [&Scenario; 6] = [
    &workload::WORKLOAD,
    &DATABASE,
    &pods::RIVALS,
    &pods::SETS,
    &victoriametrics::SCRAPING,
    &victoriametrics::ALERTING,
];

/// The kinds that any scenario may apply or render.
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

pub struct Scenario {
    pub name: &'static str,
    /// The operator's `--parts`.
    pub parts: &'static str,
    /// Each knob's name and number of positions.
    pub knobs: &'static [(&'static str, usize)],
    pub flaws: usize,
    /// The knobs to turn at each step. In a scenario with pods, the second step replaces them.
    pub script: &'static [&'static [(&'static str, usize)]],
    /// How many scripted steps precede the random ones.
    pub setup_steps: usize,
    pub objects: fn(&Knobs, &Reservation) -> Vec<Value>,
    pub extra_kinds: &'static [&'static str],
    /// The PersistentVolumeClaims that need a volume.
    pub claims: &'static [&'static str],
    /// The replicas of the StatefulSet `db`.
    pub replicas: fn(&Knobs) -> usize,
    /// False where a list older than a port's holder would give the port away. A real API server never returns one.
    pub allows_old_lists: bool,
}

impl Scenario {
    const PLAIN: Self = Self {
        name: "",
        parts: "rollouts,workloads",
        knobs: &[],
        flaws: 0,
        script: &[],
        setup_steps: 1,
        objects: |_, _| Vec::new(),
        extra_kinds: &[],
        claims: &[],
        replicas: |_| 0,
        allows_old_lists: true,
    };

    pub fn kinds(&self) -> impl Iterator<Item = &'static str> {
        KINDS.into_iter().chain(self.extra_kinds.iter().copied())
    }
}

/// The namespace and ports reserved for one testbed.
pub struct Reservation {
    namespace: String,
    host_port: u16,
    /// A foreign DaemonSet holds it.
    taken_port: u16,
    /// Low enough that Kubernetes never allocates it.
    node_port: u16,
}

impl Reservation {
    /// Concurrent runs must use different `lane`s.
    pub fn new(t: &Test, lane: u16) -> Self {
        let (host_port, taken_port) = (t.port(), t.port());
        Self { namespace: t.name().into(), host_port, taken_port, node_port: 30_040 + lane }
    }
}

/// Objects that are in the operator's way, or look like its own. Each is called `foreign`.
pub fn foreign(reserved: &Reservation) -> Vec<Value> {
    let (own, alike) = (
        json!({"app": "foreign"}),
        json!({"portwarden.dev/workload": "db", "app.kubernetes.io/managed-by": "portwarden"}),
    );
    let container = json!({"name": "a", "image": "local/busybox:1", "ports": [{"containerPort": reserved.taken_port}]});
    let pod = json!({"hostNetwork": true, "schedulingGates": [{"name": "example.test/never"}], "containers": [container]});
    let holder = json!({"selector": {"matchLabels": own}, "template": {"metadata": {"labels": own}, "spec": pod}});
    let mut service = object("v1", "Service", "foreign", json!({"ports": [{"port": 1}]}));
    service["metadata"]["labels"] = alike;
    vec![object("apps/v1", "DaemonSet", "foreign", holder), service]
}

/// Nothing here can grow a disk, so only the claims' requests change.
pub fn storage_class(reserved: &Reservation) -> Value {
    json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass",
        "metadata": {"name": reserved.namespace, "labels": {"test-cluster/of": reserved.namespace}},
        "provisioner": "kubernetes.io/no-provisioner", "allowVolumeExpansion": true,
    })
}

pub fn volume(Reservation { namespace, .. }: &Reservation, claim: &str) -> Value {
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
fn claim(knobs: &Knobs, reserved: &Reservation) -> Value {
    let storage = format!("{}Mi", 2 + knobs.at("size"));
    json!({"storageClassName": reserved.namespace, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": storage}}})
}
