//! A stand-in for Redpanda, of which no package has a broker. It tests our reading of the admin API, not Redpanda.
//!
//! ```text
//! operator ─▶ pod: socat, with the TLS of the real redpanda.yaml ─▶ this process: api ─▶ cluster
//! ```
//!
//! A pod runs `rpk.sh`, which holds a connection to this process for as long as its broker lives. The cluster has the
//! whole truth, so it is also the oracle: see [`Brokers::violations`].

mod api;
mod model;
mod pod;

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::{Value, json};
use tempfile::TempDir;

pub use self::model::Cluster;
use crate::{Namespace, Run, Test, cluster};

/// The default tag, and the one before it.
pub const TAGS: [&str; 2] = ["v26.2.1", "v26.1.4"];
/// Names a `tansu`, which then serves the Kafka listeners.
pub const TANSU: &str = "TANSU_BINARY";

type Shared = Arc<Mutex<Cluster>>;

/// By namespace.
static CLUSTERS: Mutex<BTreeMap<String, Shared>> = Mutex::new(BTreeMap::new());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The cluster that the brokers of one namespace form.
pub struct Brokers {
    namespace: Namespace,
    cluster: Shared,
    /// Every node sees it, so a pod finds its data wherever it runs.
    disks: TempDir,
}

impl Brokers {
    /// Loads the images, and provides a volume for each of the first `count` brokers of `redpanda`.
    pub fn start(t: &Test, count: u32) -> Self {
        static LOADED: std::sync::Once = std::sync::Once::new();
        LOADED.call_once(load_images);
        let cluster = Shared::default();
        lock(&CLUSTERS).insert(t.name().to_owned(), Arc::clone(&cluster));
        let disks = tempfile::tempdir().expect("a temporary directory");
        let brokers = Self { namespace: Namespace::clone(t), cluster, disks };
        let mut remove = t.kubectl(["delete", "persistentvolumes", "--wait=false"]);
        remove.arg(format!("--selector=test-cluster/of={}", t.name()));
        t.defer(move || _ = remove.read());
        (0..count).for_each(|ordinal| brokers.provide_volume(ordinal));
        brokers
    }

    /// An empty volume for the claim of this broker.
    pub fn provide_volume(&self, ordinal: u32) {
        let (namespace, claim) = (self.namespace.name(), format!("datadir-redpanda-{ordinal}"));
        let disk = tempfile::tempdir_in(&self.disks).expect("a temporary directory").keep();
        // The kubelet applies no `fsGroup` to a host path.
        fs::set_permissions(&disk, Permissions::from_mode(0o777)).expect("our own directory");
        let volume = json!({
            "apiVersion": "v1", "kind": "PersistentVolume",
            "metadata": {"generateName": "redpanda-", "labels": {"test-cluster/of": namespace}},
            "spec": {
                "claimRef": {"namespace": namespace, "name": claim},
                "capacity": {"storage": "20Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": disk},
            },
        });
        self.namespace.create(&volume).expect("a volume");
    }

    /// The cluster, to look at or to disturb. No broker answers meanwhile.
    pub fn cluster(&self) -> MutexGuard<'_, Cluster> {
        lock(&self.cluster)
    }

    /// Each time that a broker was taken out while another was, or stopped without having been drained.
    pub fn violations(&self) -> Vec<String> {
        self.cluster().violations.clone()
    }

    /// What has happened since the last call, such as `drain redpanda-0`.
    pub fn take_history(&self) -> Vec<String> {
        std::mem::take(&mut self.cluster().history)
    }
}

impl Drop for Brokers {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let cluster = self.cluster();
            println!("history: {:?}\nviolations: {:?}", cluster.history, cluster.violations);
            drop(cluster);
            println!("{:#}", self.namespace.get("redpanda/redpanda")["status"]);
        }
    }
}

fn load_images() {
    let (address, files) = (pod::serve(), tempfile::tempdir().expect("a temporary directory"));
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/redpanda/rpk.sh");
    for tag in TAGS {
        let settings = files.path().join("stand-in");
        fs::write(&settings, format!("server={address} version={tag}\n"))
            .expect("a temporary file");
        let mut files = vec![
            format!("{}:/usr/bin/rpk", script.display()),
            format!("{}:/etc/stand-in", settings.display()),
            "/usr/bin/curl".to_owned(),
            "/usr/bin/socat".to_owned(),
        ];
        files.extend(std::env::var(TANSU).map(|tansu| format!("{tansu}:/usr/bin/tansu")));
        let files: Vec<_> = files.iter().map(String::as_str).collect();
        cluster::image(
            &format!("docker.redpanda.com/redpandadata/redpanda:{tag}"),
            "/usr/bin/rpk",
            &files,
        );
    }
}

/// The resource `redpanda`, with these values.
pub fn resource(values: &Value) -> Value {
    json!({
        "apiVersion": "cluster.redpanda.com/v1alpha2", "kind": "Redpanda",
        "metadata": {"name": "redpanda"}, "spec": {"clusterSpec": values},
    })
}

/// Values for brokers that start fast, share nodes, and take no node port.
pub fn quick_values(replicas: u32) -> Value {
    let often = json!({"periodSeconds": 2});
    let broker = json!({"name": "redpanda", "startupProbe": often, "readinessProbe": often});
    let pod = json!({"containers": [broker], "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": []}}});
    json!({
        "statefulset": {"replicas": replicas, "podTemplate": {"spec": pod}},
        "resources": {"requests": {"cpu": "10m", "memory": "300Mi"}, "limits": {}},
        "external": {"enabled": false},
    "console": {"enabled": false},
        "tuning": {"tune_aio_events": false},
    })
}
