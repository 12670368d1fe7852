//! Text that several diagnoses share.

use portwarden_manifest::Object;
use portwarden_model::{Finding, ObjectRef, Port};

use crate::live::pods::node_of;

/// Points at the holder of a port.
pub fn holding(finding: Finding, pod: &Object, container: &str, port: Port) -> Finding {
    let node = node_of(pod).unwrap_or_default();
    finding.at(pod.reference(), None, format!("container {container} holds {port} on node {node}"))
}

pub fn free_port(workload: &ObjectRef) -> String {
    format!("move {workload} to a free port (`portwarden ports --cluster --free` suggests one)")
}
