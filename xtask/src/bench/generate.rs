//! Manifests of the usual size and shape, in any number.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

const POOLS: usize = 50;

pub struct Shape {
    /// Each with a Service and a ConfigMap. One in ten is a host-network DaemonSet.
    pub workloads: usize,
    pub per_file: usize,
    pub nodes: usize,
    /// How many of the DaemonSets want one port on every node. The others each have their own.
    pub on_one_port: usize,
}

impl Shape {
    pub fn objects(&self) -> usize {
        3 * self.workloads + self.nodes
    }
}

pub fn write(directory: &Path, shape: &Shape) -> Result<Vec<PathBuf>> {
    if directory.exists() {
        fs::remove_dir_all(directory)?;
    }
    fs::create_dir_all(directory)?;
    let mut files = Vec::new();
    let mut add = |name: String, texts: &mut dyn Iterator<Item = String>| {
        let path = directory.join(name);
        let mut file = BufWriter::new(File::create(&path)?);
        files.push(path);
        for text in texts {
            file.write_all(text.as_bytes())?;
        }
        file.flush()
    };
    for first in (0..shape.workloads).step_by(shape.per_file) {
        add(
            format!("app-{first}.yaml"),
            &mut (first..first + shape.per_file).map(|index| application(index, shape)),
        )?;
    }
    if shape.nodes > 0 {
        add("nodes.yaml".to_owned(), &mut nodes(shape))?;
    }
    Ok(files)
}

pub fn namespace(index: usize) -> String {
    format!("team-{}", index / 50)
}

/// A workload, its Service and its ConfigMap, in that order.
pub fn application(index: usize, shape: &Shape) -> String {
    let (name, agent) = (format!("app-{index}"), index / 10);
    let in_pool = format!("nodeSelector:\n        pool: pool-{}", agent % POOLS);
    let replicas = "replicas: 2".to_owned();
    let (kind, strategy, scheduling, port) = match index % 10 {
        0 if agent < shape.on_one_port => {
            ("DaemonSet", "minReadySeconds: 5".to_owned(), "hostNetwork: true".to_owned(), 9100)
        }
        0 => (
            "DaemonSet",
            "minReadySeconds: 5".to_owned(),
            format!("hostNetwork: true\n      {in_pool}"),
            11000 + agent,
        ),
        1 | 2 => ("StatefulSet", format!("{replicas}\n  serviceName: {name}"), in_pool, 8080),
        _ => ("Deployment", replicas, in_pool, 8080),
    };
    let metrics_port = if kind == "DaemonSet" { 14000 + agent } else { 9090 };
    format!(
        include_str!("generate/application.yaml.in"),
        name = name,
        namespace = namespace(index),
        kind = kind,
        strategy = strategy,
        scheduling = scheduling,
        port = port,
        metrics_port = metrics_port,
    )
}

/// The same as three documents.
pub fn parts(index: usize, shape: &Shape) -> Vec<String> {
    application(index, shape).split("---\n").skip(1).map(str::to_owned).collect()
}

/// The parts of one List.
fn nodes(shape: &Shape) -> impl Iterator<Item = String> {
    let item = |index| format!("- {}\n", node(index).trim_end().replace('\n', "\n  "));
    ["apiVersion: v1\nkind: List\nitems:\n".to_owned()]
        .into_iter()
        .chain((0..shape.nodes).map(item))
}

pub fn node(index: usize) -> String {
    format!(
        include_str!("generate/node.yaml.in"),
        index = index,
        pool = index % POOLS,
        zone = index % 3
    )
}

/// A `Workload` with a Service and a reloaded config, after its ConfigMap. One in ten is a host-network DaemonSet.
pub fn workload(index: usize, namespace: &str) -> Vec<String> {
    let (mode, host_network, port) = if index.is_multiple_of(10) {
        ("DaemonSet", true, 20000 + index)
    } else {
        ("Deployment", false, 8080)
    };
    let text = format!(
        include_str!("generate/workload.yaml.in"),
        name = format_args!("own-{index}"),
        namespace = namespace,
        mode = mode,
        host_network = host_network,
        port = port,
        reloader_port = port + 1,
        pool = index / 10 % POOLS,
    );
    text.split("---\n").map(str::to_owned).collect()
}

/// A chart's release: a workload with three containers and 60 variables, a pod of it, its Service and its ConfigMap.
/// One in ten is a host-network DaemonSet.
pub fn release(index: usize) -> Vec<String> {
    let (name, namespace, pool) = (format!("release-{index}"), namespace(index), index % POOLS);
    let is_agent = index.is_multiple_of(10);
    let variable = |number: usize| {
        let value = match number % 4 {
            0 => format!("http://backend-{number}.{namespace}.svc.cluster.local:8080/api/v1"),
            _ => format!("{:032x}", (index * 61 + number).wrapping_mul(0x9e37_79b9_7f4a_7c15)),
        };
        json!({"name": format!("APP_SETTING_{number}"), "value": value})
    };
    let container = |(position, role): (usize, &str)| {
        let port = position + if is_agent { 11000 + index / 10 * 3 } else { 8080 };
        let probe = json!({"httpGet": {"path": "/healthz", "port": role}});
        json!({
            "name": role, "image": format!("registry.example/{namespace}/{role}:1.4.2"),
            "args": [format!("--listen-address=:{port}"), "--log-format=json"],
            "env": (0..if position == 0 { 40 } else { 10 }).map(variable).collect::<Vec<_>>(),
            "envFrom": [{"configMapRef": {"name": name}}],
            "ports": [{"name": role, "containerPort": port}],
            "readinessProbe": probe, "livenessProbe": probe,
            "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "256Mi"}},
        })
    };
    let containers: Vec<_> =
        ["server", "proxy", "shipper"].into_iter().enumerate().map(container).collect();
    let text = format!(
        include_str!("generate/release.yaml.in"),
        kind = if is_agent { "DaemonSet" } else { "Deployment" },
        name = name,
        namespace = namespace,
        pool = pool,
        checksum = format_args!("{index:064x}"),
        labels = format_args!(
            "app.kubernetes.io/instance: {name}, app.kubernetes.io/name: shop, app.kubernetes.io/version: 1.4.2, \
            app.kubernetes.io/managed-by: Helm, helm.sh/chart: shop-1.4.2"
        ),
        pod = format_args!(
            "hostNetwork: {is_agent}, nodeSelector: {{pool: pool-{pool}}}, containers: {}",
            json!(containers)
        ),
    );
    text.split("---\n").map(str::to_owned).collect()
}

/// A ConfigMap of 900 KiB that nothing reads.
pub fn dashboard(index: usize) -> String {
    let panel =
        json!({"title": "Requests", "targets": [{"expr": "sum(rate(requests_total[5m]))"}]});
    let panels = json!(vec![&panel; 900 * 1024 / (panel.to_string().len() + 1)]).to_string();
    let metadata = json!({"namespace": "default", "name": format!("dashboard-{index}")});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"dashboard.json": panels}}).to_string()
}

/// About as large as a TLS key and its certificate.
pub fn secret(index: usize) -> String {
    let (namespace, value) = (namespace(index), format!("{index:08}").repeat(400));
    format!(
        "apiVersion: v1\nkind: Secret\nmetadata:\n  name: secret-{index}\n  namespace: {namespace}\nstringData: {{value: '{value}'}}\n"
    )
}
