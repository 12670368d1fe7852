//! Registers the webhooks. Their CA bundle is filled in later, by the operator or by cert-manager.

use serde_json::{Value, json};

use super::{
    object::{ADMISSION, cluster_object, labels},
    options::Options,
    products,
    rules::{WRITTEN, admission_rule as rule},
};
use crate::{
    Part,
    names::{
        CERTIFICATE_SECRET, OPERATOR, REPAIR_LABEL, REPAIR_PATH, VALIDATE_PATH, WEBHOOK_SERVICE,
    },
};

/// The longest that an unreachable webhook delays a write.
const TIMEOUT_SECONDS: u8 = 3;
/// What Kubernetes' own controllers make was judged when its template was written.
const NOT_FROM_A_TEMPLATE: &str = "!has(object.metadata.ownerReferences) || !object.metadata.ownerReferences.exists(owner, \
    owner.apiVersion in ['apps/v1', 'batch/v1'] || owner.kind == 'ReplicationController')";

pub(super) fn objects(options: &Options) -> Vec<Value> {
    if !options.has(Part::Webhook) {
        return Vec::new();
    }
    let service = json!({"selector": labels(), "ports": [{"name": "https", "port": 443, "targetPort": "webhook"}]});
    let mut objects =
        vec![options.object("v1", "Service", WEBHOOK_SERVICE, json!({"spec": service}))];
    if options.cert_manager {
        objects.extend(certificate(options));
    }
    for (kind, webhooks) in [
        ("MutatingWebhookConfiguration", [repairing(options), validating_services(options)]),
        ("ValidatingWebhookConfiguration", [validating(options), validating_pods(options)]),
    ] {
        let mut object = cluster_object(ADMISSION, kind, OPERATOR, json!({"webhooks": webhooks}));
        if options.cert_manager {
            object["metadata"]["annotations"] = json!({"cert-manager.io/inject-ca-from": format!("{}/{OPERATOR}", options.namespace)});
        }
        objects.push(object);
    }
    objects
}

fn validating(options: &Options) -> Value {
    let mut rules = vec![
        rule("apps", "v1", &["daemonsets", "deployments", "statefulsets"], WRITTEN),
        rule("batch", "v1", &["cronjobs"], WRITTEN),
        rule("", "v1", &["configmaps", "replicationcontrollers"], WRITTEN),
    ];
    for table in portwarden_engine::products::all() {
        rules.extend(products::admission_rules(table, options.has(Part::Product(table.name))));
    }
    webhook(options, "validate.portwarden.dev", VALIDATE_PATH, &rules)
}

/// The kinds that controllers make in numbers. They are apart, as a condition adds a tenth to the time of a write.
fn validating_pods(options: &Options) -> Value {
    let rules = [
        rule("", "v1", &["pods"], &["CREATE"]),
        rule("apps", "v1", &["replicasets"], WRITTEN),
        rule("batch", "v1", &["jobs"], WRITTEN),
    ];
    let mut webhook = webhook(options, "pods.portwarden.dev", VALIDATE_PATH, &rules);
    webhook["matchConditions"] =
        json!([{"name": "not-from-a-template", "expression": NOT_FROM_A_TEMPLATE}]);
    webhook
}

/// It changes nothing. The API server allocates node ports before it calls validating webhooks, and would refuse a
/// clash without naming the holder; only a mutating one is called earlier.
fn validating_services(options: &Options) -> Value {
    let rules = [rule("", "v1", &["services"], WRITTEN)];
    webhook(options, "services.portwarden.dev", VALIDATE_PATH, &rules)
}

fn repairing(options: &Options) -> Value {
    let rules = [rule("", "v1", &["pods"], &["CREATE"])];
    let mut webhook = webhook(options, "repair.portwarden.dev", REPAIR_PATH, &rules);
    webhook["namespaceSelector"]["matchLabels"] = json!({REPAIR_LABEL: "true"});
    // A later webhook may inject a container that needs repair too.
    webhook["reinvocationPolicy"] = json!("IfNeeded");
    webhook
}

fn webhook(options: &Options, name: &str, path: &str, rules: &[Value]) -> Value {
    let by_name = |operator, names| json!({"key": "kubernetes.io/metadata.name", "operator": operator, "values": names});
    let mut namespaces = vec![by_name("NotIn", json!(["kube-system", options.namespace]))];
    if !options.watch_namespaces.is_empty() {
        namespaces.push(by_name("In", json!(options.watch_namespaces)));
    }
    json!({
        "name": name,
        "admissionReviewVersions": ["v1"],
        "clientConfig": {"service": {"namespace": options.namespace, "name": WEBHOOK_SERVICE, "path": path, "port": 443}},
        "namespaceSelector": {"matchExpressions": namespaces},
        "rules": rules,
        "failurePolicy": "Ignore",
        "sideEffects": "None",
        "timeoutSeconds": TIMEOUT_SECONDS,
    })
}

fn certificate(options: &Options) -> [Value; 2] {
    let certificate = json!({
        "secretName": CERTIFICATE_SECRET,
        "dnsNames": [format!("{WEBHOOK_SERVICE}.{}.svc", options.namespace)],
        "issuerRef": {"kind": "Issuer", "name": OPERATOR},
    });
    let object =
        |kind, spec| options.object("cert-manager.io/v1", kind, OPERATOR, json!({"spec": spec}));
    [object("Issuer", json!({"selfSigned": {}})), object("Certificate", certificate)]
}
