//! The brokers' account, its right to read their nodes, and the monitor.

use serde_json::{Value as Json, json};

use super::{
    context::{Context, INSTANCE_LABEL, NAME_LABEL},
    listeners::MONITORED_LABEL,
    unless_empty,
};
use crate::{admin::Access, values::Value};

const RBAC: &str = "rbac.authorization.k8s.io";

/// What a pod needs in order to find its rack.
pub(crate) fn node_rule() -> Json {
    json!({"apiGroups": [""], "resources": ["nodes"], "verbs": ["get"]})
}

/// The ServiceAccount of some pods.
pub(super) struct Account<'a> {
    pub name: &'a str,
    /// Whether we make it.
    pub is_ours: bool,
}

impl<'a> Account<'a> {
    /// `usual` is its name if the settings ask for one, and give none.
    pub fn of(settings: &Value<'a>, usual: &'a str) -> Self {
        let is_asked_for = settings.get("create").is_true();
        let name =
            settings.get("name").as_str().unwrap_or(if is_asked_for { usual } else { "default" });
        // Kubernetes makes the default account, which is not ours to own.
        Self { name, is_ours: is_asked_for && name != "default" }
    }
}

/// That of the brokers.
pub(super) fn account<'a>(context: &'a Context) -> Account<'a> {
    Account::of(&context.values.get("serviceAccount"), &context.name)
}

pub(super) fn objects(context: &mut Context, access: &Access) -> Vec<Json> {
    let (values, mut objects) = (context.values, Vec::new());
    if let Account { name, is_ours: true } = account(context) {
        let mut own = context.object("v1", "ServiceAccount", name);
        let annotations = values.at("serviceAccount.annotations").labels();
        own["metadata"]["annotations"] = json!(unless_empty(json!(annotations)));
        objects.push(own);
    }
    if values.at("rackAwareness.enabled").is_true() {
        objects.extend(node_reader(context));
    }
    if values.at("monitoring.enabled").is_true() {
        objects.push(monitor(context, access));
    }
    objects
}

fn node_reader(context: &mut Context) -> [Json; 2] {
    let namespace = context.namespace();
    let name = format!("portwarden:racks:{namespace}:{}", context.name);
    let [mut role, mut binding] = ["ClusterRole", "ClusterRoleBinding"].map(|kind| {
        let mut object = context.object(&format!("{RBAC}/v1"), kind, &name);
        object["metadata"]["namespace"] = Json::Null;
        object
    });
    role["rules"] = json!([node_rule()]);
    binding["roleRef"] = json!({"apiGroup": RBAC, "kind": "ClusterRole", "name": name});
    binding["subjects"] =
        json!([{"kind": "ServiceAccount", "namespace": namespace, "name": account(context).name}]);
    [role, binding]
}

fn monitor(context: &Context, access: &Access) -> Json {
    let settings = context.values.get("monitoring");
    // Prometheus dials a pod's IP address, which no certificate names.
    let unverified = access.tls.as_ref().map(|_| json!({"insecureSkipVerify": true}));
    let tls = unless_empty(settings.get("tlsConfig").to_json()).or(unverified);
    let endpoint = json!({
        "port": "admin",
        "path": "/public_metrics",
        "interval": settings.get("scrapeInterval").as_str(),
        "enableHttp2": settings.get("enableHttp2").as_bool(),
        "scheme": if access.tls.is_some() { "https" } else { "http" },
        "tlsConfig": tls,
    });
    let selector = json!({
        MONITORED_LABEL: "true",
        NAME_LABEL: context.selector.get(NAME_LABEL),
        INSTANCE_LABEL: context.selector.get(INSTANCE_LABEL),
    });
    let mut monitor = context.object("monitoring.coreos.com/v1", "ServiceMonitor", &context.name);
    for (key, value) in settings.get("labels").labels() {
        monitor["metadata"]["labels"][key] = json!(value);
    }
    monitor["spec"] = json!({"selector": {"matchLabels": selector}, "endpoints": [endpoint]});
    monitor
}
