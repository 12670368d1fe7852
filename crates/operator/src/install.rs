//! The manifests that run the operator in a pod.

use portwarden_model::ListenAddress;
use serde_json::{Value, json};

const NAME: &str = "portwarden";

/// What an installation may choose.
#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
#[non_exhaustive]
pub struct Options {
    /// The image of the operator and of the reloader
    #[arg(long, default_value = crate::DEFAULT_IMAGE)]
    pub image: String,

    /// The operator's namespace
    #[arg(long, short, default_value = crate::DEFAULT_NAMESPACE)]
    pub namespace: String,

    /// Where the operator serves /healthz, /readyz and /metrics
    #[arg(long, value_name = "HOST:PORT", default_value = crate::DEFAULT_METRICS_ADDRESS, value_parser = probed_address)]
    pub metrics_address: ListenAddress,
}

fn probed_address(text: &str) -> Result<ListenAddress, String> {
    match text.parse::<ListenAddress>() {
        Ok(address) if address.host().is_wildcard() => Ok(address),
        Ok(address) => Err(format!("the kubelet probes the pod's IP; write :{}", address.port())),
        Err(error) => Err(error.to_string()),
    }
}

/// Portwarden's own CRDs.
pub fn custom_resource_definitions() -> Vec<Value> {
    vec![json!(portwarden_workload::custom_resource_definition())]
}

/// Everything, in the order in which to apply it.
pub fn manifests(options: &Options) -> Vec<Value> {
    let (labels, namespace) = (labels(), &options.namespace);
    let mut manifests = custom_resource_definitions();
    manifests.extend([
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}),
        json!({
            "apiVersion": "v1",
            "kind": "ServiceAccount",
            "metadata": {"name": NAME, "namespace": namespace, "labels": labels},
        }),
        json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRole",
            "metadata": {"name": NAME, "labels": labels},
            "rules": rules(),
        }),
        json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRoleBinding",
            "metadata": {"name": NAME, "labels": labels},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": NAME},
            "subjects": [{"kind": "ServiceAccount", "name": NAME, "namespace": namespace}],
        }),
        deployment(options),
    ]);
    manifests
}

fn labels() -> Value {
    json!({"app.kubernetes.io/name": NAME, "app.kubernetes.io/component": "operator"})
}

fn rules() -> Vec<Value> {
    const READ: &[&str] = &["get", "list", "watch"];
    const OWN: &[&str] = &["get", "list", "watch", "create", "patch", "delete"];
    let rule = |group: &str, resources: &[&str], verbs: &[&str]| json!({"apiGroups": [group], "resources": resources, "verbs": verbs});
    vec![
        rule("portwarden.dev", &["workloads"], READ),
        rule("portwarden.dev", &["workloads/status"], &["patch"]),
        // What a Workload reads. Nobody may grant a right that they lack, and a reloader needs these too.
        rule("", &["configmaps", "secrets"], READ),
        rule("", &["events"], &["list", "watch", "create"]),
        // What it renders.
        rule("apps", &["daemonsets", "deployments", "statefulsets"], OWN),
        rule("", &["serviceaccounts", "services"], OWN),
        rule("rbac.authorization.k8s.io", &["rolebindings", "roles"], OWN),
        rule("policy", &["poddisruptionbudgets"], OWN),
        rule("monitoring.coreos.com", &["podmonitors"], OWN),
        rule("apiextensions.k8s.io", &["customresourcedefinitions"], &["list", "watch"]),
        // Who else holds ports, reloaders' reports, and growing claims.
        rule("", &["nodes"], READ),
        rule("", &["pods"], &["list", "watch", "patch"]),
        rule("", &["persistentvolumeclaims"], &["list", "patch"]),
        // Rollouts: replacing pods, asking their gates, and recording the current revision.
        rule("", &["pods"], &["get", "delete"]),
        rule("", &["pods/eviction"], &["create"]),
        rule("", &["pods/proxy"], &["get"]),
        rule("apps", &["statefulsets/status"], &["patch"]),
    ]
}

fn deployment(Options { image, namespace, metrics_address }: &Options) -> Value {
    let probe = |path, period| json!({"httpGet": {"path": path, "port": "metrics"}, "periodSeconds": period, "timeoutSeconds": 5});
    let container = json!({
        "name": "operator",
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "args": [
            "operator",
            format!("--metrics-address={metrics_address}"),
            format!("--namespace={namespace}"),
            format!("--sidecar-image={image}"),
        ],
        "ports": [{"name": "metrics", "containerPort": metrics_address.port().get()}],
        "readinessProbe": probe("/readyz", 2),
        "livenessProbe": probe("/healthz", 20),
        "resources": {"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"memory": "512Mi"}},
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": true,
        },
        "terminationMessagePolicy": "FallbackToLogsOnError",
    });
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": NAME, "namespace": namespace, "labels": labels()},
        "spec": {
            // There is no leader election, so two must never run at once.
            "replicas": 1,
            "strategy": {"type": "Recreate"},
            "selector": {"matchLabels": labels()},
            "template": {
                "metadata": {"labels": labels()},
                "spec": {
                    "serviceAccountName": NAME,
                    "nodeSelector": {"kubernetes.io/os": "linux"},
                    "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
                    "containers": [container],
                },
            },
        },
    })
}
