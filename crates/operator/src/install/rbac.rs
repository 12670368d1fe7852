//! The operator's rights: those that the chosen parts use, each as narrowly as it is used.

use portwarden_network::GROUP;
use portwarden_product::workload;
use portwarden_sockets::LEASE;
use serde_json::{Value, json};

use super::{
    object::{cluster_object, in_namespace},
    options::Options,
    products,
    rules::{OWN, READ, WATCH, rule},
};
use crate::{
    Part,
    names::{AGENT, CERTIFICATE_SECRET, NETWORK_AGENT, OPERATOR},
};

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const CONTROLLERS: &[&str] = &["daemonsets", "deployments", "statefulsets"];

#[derive(Default)]
struct Rights {
    everywhere: Vec<Value>,
    /// In the watched namespaces, which by default are all.
    watched: Vec<Value>,
    /// In the operator's own namespace.
    at_home: Vec<Value>,
    /// In the agents' namespace.
    with_the_agents: Vec<Value>,
    /// In that of the network agents.
    with_the_network_agents: Vec<Value>,
}

pub(super) fn objects(options: &Options) -> Vec<Value> {
    let Rights { mut everywhere, watched, at_home, with_the_agents, with_the_network_agents } =
        Rights::of(options);
    let mut objects = vec![options.object("v1", "ServiceAccount", OPERATOR, json!({}))];
    if options.watch_namespaces.is_empty() {
        everywhere.extend(watched.iter().cloned());
    }
    let account = [&options.namespace, OPERATOR];
    objects.extend(grant(OPERATOR, account, &everywhere, None));
    objects.extend(grant(OPERATOR, account, &at_home, Some(&options.namespace)));
    for namespace in &options.watch_namespaces {
        objects.extend(grant("portwarden-watched", account, &watched, Some(namespace)));
    }
    if options.has(Part::Agent) {
        objects.extend(grant(OPERATOR, account, &with_the_agents, Some(AGENT)));
    }
    if options.has(Part::NodeNetwork) {
        objects.extend(grant(OPERATOR, account, &with_the_network_agents, Some(NETWORK_AGENT)));
    }
    let metrics = json!({"rules": [{"nonResourceURLs": ["/metrics"], "verbs": ["get"]}]});
    objects.push(cluster_object(RBAC, "ClusterRole", "portwarden-metrics-reader", metrics));
    if options.has(Part::Product(workload::TABLE.name)) {
        let (resources, edit) = (
            ["workloads", "workloads/scale"],
            ["create", "update", "patch", "delete", "deletecollection"],
        );
        objects.push(for_users("portwarden-view", "view", &resources, READ));
        objects.push(for_users("portwarden-edit", "edit", &resources, &edit));
    }
    if options.has(Part::PodSockets) {
        objects.push(for_users("portwarden-sockets-view", "view", &["socketreports"], READ));
        objects.extend(for_readers_of_sockets());
    }
    objects
}

impl Rights {
    fn of(options: &Options) -> Self {
        let mut rights = Self::default();
        rights.add_for_every_replica();
        rights.watched.push(rule("", &["events"], &["create"]));
        if options.parts().into_iter().any(Part::judges) {
            rights.add_for_the_inventory();
        }
        if options.products().next().is_some() {
            rights.add_for_rendering();
        }
        if options.has(Part::Rollouts) {
            rights.add_for_rollouts();
        }
        if options.has(Part::Webhook) {
            rights.add_for_the_webhook(options.cert_manager);
        }
        if options.has(Part::Agent) {
            rights.add_for_the_agents();
        }
        if options.has(Part::PodSockets) {
            rights.add_for_sockets();
        }
        if options.has(Part::NodeNetwork) {
            rights.add_for_node_networks();
        }
        for (table, _) in options.products() {
            let products::Rights { everywhere, watched } = products::rights(table);
            rights.everywhere.extend(everywhere);
            rights.watched.extend(watched);
        }
        rights
    }

    fn add_for_every_replica(&mut self) {
        self.everywhere.extend(for_protected_metrics());
        self.at_home.extend([
            rule("coordination.k8s.io", &["leases"], &["create"]),
            only(OPERATOR, rule("coordination.k8s.io", &["leases"], &["get", "update"])),
        ]);
    }

    fn add_for_the_inventory(&mut self) {
        self.everywhere.extend([
            rule("apps", CONTROLLERS, WATCH),
            rule("", &["nodes", "pods", "services"], WATCH),
        ]);
        self.at_home.extend([
            only(OPERATOR, rule("", &["configmaps"], WATCH)),
            rule("", &["events"], &["create"]),
        ]);
    }

    fn add_for_rollouts(&mut self) {
        self.everywhere.push(rule("", &["nodes"], &["get"]));
        self.watched.extend([
            rule("apps", &["statefulsets"], &["list", "watch", "patch"]),
            rule("apps", &["statefulsets/status"], &["patch"]),
            rule("", &["pods"], &["get", "list", "watch", "delete"]),
            rule("", &["pods/eviction"], &["create"]),
            rule("", &["pods/proxy"], &["get"]),
        ]);
    }

    fn add_for_the_agents(&mut self) {
        self.everywhere.extend([
            rule("portwarden.dev", &["nodereports"], &["list", "watch", "delete"]),
            rule("", &["nodes/status"], &["patch"]),
        ]);
        self.with_the_agents.extend(for_a_fleet(AGENT));
    }

    fn add_for_node_networks(&mut self) {
        self.everywhere.extend([
            rule("portwarden.dev", &["nodenetworks"], OWN),
            rule(GROUP, &["hostnetworktemplates"], WATCH),
        ]);
        // A template itself is patched only to remove hostplumber's finalizer.
        self.watched.push(rule(
            GROUP,
            &["hostnetworktemplates", "hostnetworktemplates/status"],
            &["patch"],
        ));
        self.with_the_network_agents.extend(for_a_fleet(NETWORK_AGENT));
        self.with_the_network_agents.extend([
            rule(GROUP, &["hostnetworks"], &["list", "watch", "create"]),
            rule(GROUP, &["hostnetworks/status"], &["patch"]),
            only(
                NETWORK_AGENT,
                rule(
                    "monitoring.coreos.com",
                    &["podmonitors"],
                    &["get", "create", "patch", "delete"],
                ),
            ),
        ]);
    }

    fn add_for_sockets(&mut self) {
        self.everywhere.push(rule("portwarden.dev", &["nodesockets"], WATCH));
        self.watched.extend([
            rule("apps", &["controllerrevisions", "replicasets"], &["get"]),
            rule("portwarden.dev", &["socketreports"], OWN),
        ]);
        // An apply creates by name.
        self.with_the_agents
            .push(only(LEASE, rule("coordination.k8s.io", &["leases"], &["create", "patch"])));
    }

    fn add_for_rendering(&mut self) {
        self.watched.extend([
            // Nobody may grant a right that they lack, and a reloader needs this one too.
            rule("", &["configmaps"], READ),
            rule("apps", CONTROLLERS, OWN),
            rule("", &["secrets", "serviceaccounts", "services"], OWN),
            rule("rbac.authorization.k8s.io", &["rolebindings", "roles"], OWN),
            rule("policy", &["poddisruptionbudgets"], OWN),
            rule("", &["persistentvolumeclaims"], &["list", "patch"]),
            rule("", &["limitranges"], &["list"]),
            // Reloaders report by Event, and the report is noted on the pod, as are its addresses.
            rule("", &["events"], WATCH),
            // A pod is deleted only if its StatefulSet was released and will not return.
            rule("", &["pods"], &["get", "patch", "delete"]),
        ]);
    }

    fn add_for_the_webhook(&mut self, external_certificate: bool) {
        self.everywhere.push(rule("", &["namespaces"], WATCH));
        self.watched.push(rule("", &["configmaps"], WATCH));
        self.at_home.push(only(CERTIFICATE_SECRET, rule("", &["secrets"], WATCH)));
        if !external_certificate {
            let kinds = ["mutatingwebhookconfigurations", "validatingwebhookconfigurations"];
            self.everywhere.push(only(
                OPERATOR,
                rule("admissionregistration.k8s.io", &kinds, &["get", "list", "watch", "patch"]),
            ));
            self.at_home.extend([
                rule("", &["secrets"], &["create"]),
                only(CERTIFICATE_SECRET, rule("", &["secrets"], &["get", "update"])),
            ]);
        }
    }
}

/// In the namespace of that name.
fn for_a_fleet(name: &str) -> [Value; 4] {
    [
        only(name, rule("", &["configmaps"], WATCH)),
        rule("apps", &["daemonsets"], &["create"]),
        only(name, rule("apps", &["daemonsets"], &["get", "patch"])),
        rule("", &["events"], &["create"]),
    ]
}

pub(super) fn for_protected_metrics() -> [Value; 2] {
    [
        rule("authentication.k8s.io", &["tokenreviews"], &["create"]),
        rule("authorization.k8s.io", &["subjectaccessreviews"], &["create"]),
    ]
}

fn only(name: &str, mut rule: Value) -> Value {
    rule["resourceNames"] = json!([name]);
    rule
}

/// A role, and its binding to the ServiceAccount with this namespace and name: in one namespace, or for the whole cluster.
pub(super) fn grant(
    name: &str,
    account: [&str; 2],
    rules: &[Value],
    scope: Option<&str>,
) -> Vec<Value> {
    let subject = json!({"kind": "ServiceAccount", "namespace": account[0], "name": account[1]});
    grant_to(name, &subject, rules, scope)
}

fn grant_to(name: &str, subject: &Value, rules: &[Value], scope: Option<&str>) -> Vec<Value> {
    let kind = if scope.is_some() { "Role" } else { "ClusterRole" };
    let binding = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": name},
        "subjects": [subject],
    });
    let role = cluster_object(RBAC, kind, name, json!({"rules": rules}));
    let objects = [role, cluster_object(RBAC, &format!("{kind}Binding"), name, binding)];
    match scope {
        Some(namespace) => objects.map(|object| in_namespace(namespace, object)).into(),
        None => objects.into(),
    }
}

/// Whoever may read a report must be able to tell whether it is stale. The Lease holds only a time.
fn for_readers_of_sockets() -> Vec<Value> {
    let rules = [only(LEASE, rule("coordination.k8s.io", &["leases"], &["get"]))];
    let everybody = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Group", "name": "system:authenticated"});
    grant_to(LEASE, &everybody, &rules, Some(AGENT))
}

/// Lets those who have Kubernetes' own `view` or `edit` role do the same with our resources.
fn for_users(name: &str, role: &str, resources: &[&str], verbs: &[&str]) -> Value {
    let rules = json!({"rules": [rule("portwarden.dev", resources, verbs)]});
    let mut object = cluster_object(RBAC, "ClusterRole", name, rules);
    object["metadata"]["labels"][format!("rbac.authorization.k8s.io/aggregate-to-{role}")] =
        json!("true");
    object
}
