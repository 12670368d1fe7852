//! The cluster as a machine: its nodes, images and control plane.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use serde_json::Value;

use crate::command::{Run, variable};

/// The node with kubeadm's control-plane label and `NoSchedule` taint.
pub const CONTROL_PLANE: &str = "node1";
/// The nodes without a taint.
pub const WORKERS: [&str; 2] = ["node2", "node3"];

pub(crate) fn state() -> PathBuf {
    variable("TEST_CLUSTER_STATE").into()
}

/// A command that runs `cluster/cluster`.
pub fn script<'a>(args: impl IntoIterator<Item = &'a str>) -> Command {
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../cluster/cluster"));
    command.args(args);
    command
}

/// Builds an image from busybox and local `FILE[:DEST]`s, and loads it on every node.
#[track_caller]
pub fn image(name: &str, entrypoint: &str, files: &[&str]) {
    script(["image", name, entrypoint]).args(files).read();
}

/// A command that runs one of this machine's programs in a node's network.
pub fn on_network_of(node: &str, program: &str) -> Command {
    let mut command = Command::new("nsenter");
    command
        .arg(format!("--net=/run/netns/{}-{node}", variable("TEST_CLUSTER_PREFIX")))
        .arg(program);
    command
}

/// The body of a successful GET sent from a node, which reaches its own loopback, every pod and every Service's IP.
pub fn http_get(node: &str, url: &str) -> Result<String> {
    on_network_of(node, "curl")
        .args([
            "--silent",
            "--show-error",
            "--fail-with-body",
            "--globoff",
            "--insecure",
            "--noproxy",
            "*",
            "--max-time",
            "5",
            url,
        ])
        .try_read()
}

/// Every write that a service account has asked of the API server so far, as audit events, even those that changed nothing.
pub fn writes_by(namespace: &str, service_account: &str) -> Vec<Value> {
    let user = format!("\"username\":\"system:serviceaccount:{namespace}:{service_account}\"");
    let log = std::fs::read_to_string(state().join("log/audit.log")).expect("the audit log");
    // The last line may be half written.
    log.lines()
        .filter(|line| line.contains(&user))
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect()
}
