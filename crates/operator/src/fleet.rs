//! What the kinds of node agent share: a DaemonSet in a namespace of its own, made from a ConfigMap there.
//!
//! It is rendered as a `Workload`, so process, ports, probes and monitor cannot disagree.

pub(crate) mod deploy;

use portwarden_agent::{BindAddress, NodeLabel};
use portwarden_model::ListenAddress;
use portwarden_workload::{Fault, Observed, Workload, field_variable, render, variable_name};
use serde_json::{Value, json};

use crate::{Args, names::OPERATOR};

/// The agents of one kind.
pub(crate) struct Fleet<'a> {
    /// That of the namespace, and of all that is in it.
    pub name: &'static str,
    pub component: &'static str,
    pub command: &'a [&'a str],
    /// All but those for the two addresses.
    pub flags: Vec<String>,
    pub metrics_address: &'a BindAddress,
    pub health_address: &'a BindAddress,
    /// Whether Prometheus can read the metrics without credentials.
    pub is_monitored: bool,
    /// It runs on the nodes with any of these labels; with none, on all.
    pub node_labels: &'a [NodeLabel],
}

/// What a fleet is rendered to.
pub(crate) struct Objects {
    pub daemon_set: Value,
    pub monitor: Option<Value>,
}

impl Fleet<'_> {
    /// `adjust` may change the spec of a pod that is not root and has no capability.
    pub fn render(&self, args: &Args, adjust: impl FnOnce(&mut Value)) -> Result<Objects, String> {
        let probes = json!({
            "readiness": {"path": "/readyz", "periodSeconds": 5, "timeoutSeconds": 5},
            "liveness": {"path": "/healthz", "periodSeconds": 30, "timeoutSeconds": 10},
        });
        let is_reachable = |address: &ListenAddress| !address.host().is_loopback();
        let is_scraped =
            self.is_monitored && self.metrics_address.0.as_ref().is_some_and(is_reachable);
        let (mut listeners, mut arguments) =
            (Vec::new(), self.command.iter().map(ToString::to_string).collect::<Vec<_>>());
        for (name, BindAddress(address), probes, metrics) in [
            ("metrics", self.metrics_address, None, is_scraped.then(|| json!({}))),
            ("health", self.health_address, Some(probes), None),
        ] {
            let variable = format!("$({})", variable_name(name, "ADDRESS"));
            arguments.push(format!(
                "--{name}-address={}",
                if address.is_some() { &variable } else { "0" }
            ));
            listeners.extend(address.as_ref().map(
                |address| json!({"name": name, "address": address.to_string(), "probes": probes, "metrics": metrics}),
            ));
        }
        arguments.extend_from_slice(&self.flags);
        let mut pod = self.pod(args, &arguments);
        adjust(&mut pod);

        let labels = json!({"app.kubernetes.io/name": OPERATOR, "app.kubernetes.io/component": self.component});
        let workload = Workload::from_json(&json!({
            "apiVersion": "portwarden.dev/v1alpha1",
            "kind": "Workload",
            "metadata": {"namespace": self.name, "name": self.name},
            "spec": {
                "mode": "DaemonSet",
                "listeners": listeners,
                // One at a time would take days on a large cluster, and one dead node would stop it.
                "rollout": {"maxUnavailable": "10%"},
                "template": {"metadata": {"labels": labels}, "spec": pod},
            },
        }));
        let observed = Observed { pod_monitors: true, ..Observed::default() };
        let in_words = |faults: Vec<Fault>| {
            faults.into_iter().map(|fault| fault.message).collect::<Vec<_>>().join("; ")
        };
        let objects =
            workload.and_then(|workload| render(&workload, &observed)).map_err(in_words)?.objects;
        let of_kind = |kind| {
            objects
                .iter()
                .find(|object| object.json["kind"] == kind)
                .map(|object| object.json.clone())
        };
        Ok(Objects {
            daemon_set: of_kind("DaemonSet").unwrap_or_default(),
            monitor: of_kind("PodMonitor"),
        })
    }

    fn pod(&self, args: &Args, arguments: &[String]) -> Value {
        let mut pod = json!({
            "serviceAccountName": self.name,
            "hostNetwork": true,
            "enableServiceLinks": false,
            "nodeSelector": {"kubernetes.io/os": "linux"},
            "tolerations": [{"operator": "Exists"}],
            // A node that is short of memory must not evict what reports that, or what would undo a change.
            "priorityClassName": "system-node-critical",
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [{
                "name": "agent",
                "image": args.sidecar_image,
                "imagePullPolicy": "IfNotPresent",
                "args": arguments,
                "env": [field_variable("NODE_NAME", "spec.nodeName")],
                "resources": {"requests": {"cpu": "5m", "memory": "16Mi"}, "limits": {"memory": "64Mi"}},
                "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}, "readOnlyRootFilesystem": true},
                "terminationMessagePolicy": "FallbackToLogsOnError",
            }],
        });
        if !args.sidecar_pull_secret.is_empty() {
            pod["imagePullSecrets"] =
                args.sidecar_pull_secret.iter().map(|name| json!({"name": name})).collect();
        }
        if !self.node_labels.is_empty() {
            let term = |label: &NodeLabel| json!({"matchExpressions": [label.requirement()]});
            let terms: Vec<_> = self.node_labels.iter().map(term).collect();
            pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"] =
                json!({"nodeSelectorTerms": terms});
        }
        pod
    }
}
