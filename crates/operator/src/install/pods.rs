//! The operator's pods, and what keeps them up and reachable.

use std::{collections::BTreeMap, fmt::Display};

use serde_json::{Value, json};

use super::{
    object::labels,
    options::{MEMORY_REQUEST, Options},
};
use crate::{Part, names::OPERATOR};

pub(super) fn objects(options: &Options) -> Vec<Value> {
    let selector = json!({"matchLabels": labels()});
    let deployment = json!({
        "replicas": options.replicas,
        // One replica is enough, and on the host network a surge pod might find no node.
        "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}},
        "selector": selector,
        "template": {"metadata": {"labels": labels()}, "spec": pod(options, &selector)},
    });
    let budget = json!({"selector": selector, "maxUnavailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow"});
    // The API server's addresses and port differ by cluster, so neither direction can name it.
    let served: Vec<_> = ports(options)
        .iter()
        .map(|port| json!({"protocol": "TCP", "port": port["containerPort"]}))
        .collect();
    let policy = json!({"podSelector": selector, "policyTypes": ["Ingress", "Egress"], "ingress": [{"ports": served}], "egress": [{}]});
    vec![
        options.object("networking.k8s.io/v1", "NetworkPolicy", OPERATOR, json!({"spec": policy})),
        options.object("policy/v1", "PodDisruptionBudget", OPERATOR, json!({"spec": budget})),
        options.object("apps/v1", "Deployment", OPERATOR, json!({"spec": deployment})),
    ]
}

fn pod(options: &Options, selector: &Value) -> Value {
    let spread = json!({"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": selector});
    let mut pod = json!({
        "serviceAccountName": OPERATOR,
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "topologySpreadConstraints": [spread],
        "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [container(options)],
    });
    if options.host_network {
        pod["hostNetwork"] = json!(true);
    }
    if !options.pull_secret.is_empty() {
        pod["imagePullSecrets"] =
            options.pull_secret.iter().map(|name| json!({"name": name})).collect();
    }
    pod
}

fn container(options: &Options) -> Value {
    let probe = |path, period| json!({"httpGet": {"path": path, "port": "metrics", "scheme": "HTTPS"}, "periodSeconds": period, "timeoutSeconds": 5});
    let mut container = json!({
        "name": "operator",
        "image": options.image(),
        "imagePullPolicy": "IfNotPresent",
        "args": arguments(options),
        "ports": ports(options),
        "readinessProbe": probe("/readyz", 2),
        "livenessProbe": probe("/healthz", 20),
        "resources": {"requests": {"cpu": "50m", "memory": MEMORY_REQUEST}, "limits": {"memory": options.memory_limit}},
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}, "readOnlyRootFilesystem": true},
        "terminationMessagePolicy": "FallbackToLogsOnError",
    });
    if !options.vm_env.is_empty() {
        let variables: BTreeMap<_, _> = options.vm_env.iter().cloned().collect();
        container["env"] =
            variables.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
    }
    if options.has(Part::Webhook) {
        // Answers go on until the API server has seen the pod leave the Service.
        container["lifecycle"] = json!({"preStop": {"sleep": {"seconds": 2}}});
    }
    container
}

fn ports(options: &Options) -> Vec<Value> {
    let webhook = options.has(Part::Webhook).then_some(("webhook", &options.webhook_address));
    let listeners = [("metrics", &options.metrics_address)].into_iter().chain(webhook);
    listeners
        .map(|(name, address)| json!({"name": name, "containerPort": address.port().get()}))
        .collect()
}

fn arguments(options: &Options) -> Vec<String> {
    let parts: Vec<_> = options.parts().iter().map(Part::to_string).collect();
    let mut arguments = vec![
        "operator".to_owned(),
        format!("--parts={}", parts.join(",")),
        format!("--namespace={}", options.namespace),
        format!("--metrics-address={}", options.metrics_address),
        "--protect-metrics".to_owned(),
        format!("--sidecar-image={}", options.image()),
    ];
    arguments.extend(repeated("--sidecar-pull-secret", &options.pull_secret));
    arguments.extend(repeated("--watch-namespaces", &options.watch_namespaces));
    arguments.extend(repeated("--agent-node-label", &options.agent_node_label));
    arguments.extend(repeated("--network-node-label", &options.network_node_label));
    if options.has(Part::Webhook) {
        arguments.push(format!("--webhook-address={}", options.webhook_address));
        arguments.extend(options.cert_manager.then(|| "--external-certificate".to_owned()));
    }
    arguments.extend(options.hide_other_namespaces.then(|| "--hide-other-namespaces".to_owned()));
    arguments
}

fn repeated(flag: &str, values: &[impl Display]) -> impl Iterator<Item = String> {
    values.iter().map(move |value| format!("{flag}={value}"))
}
