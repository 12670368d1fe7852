use portwarden_check::{Facts, Settings};
use portwarden_engine::{Change, Cluster, Config, Expansion, Touched};
use portwarden_manifest::{Object, Source};
use portwarden_model::{Finding, ObjectRef, SourceId};
use serde_json::Value;

pub fn objects(yaml: &str) -> Vec<Object> {
    let contents = Source::decode(SourceId(0), "", yaml.as_bytes()).unwrap().read();
    assert!(contents.errors.is_empty(), "{:?} in\n{yaml}", contents.errors);
    contents.objects
}

pub fn values(yaml: &str) -> Vec<Value> {
    objects(yaml).iter().map(|object| object.root().to_json()).collect()
}

pub fn facts(yaml: &str) -> Facts {
    Facts::gather(&objects(yaml), &Settings::default())
}

pub fn put(cluster: &mut Cluster, yaml: &str) -> Touched {
    values(yaml).iter().map(|object| cluster.put(object)).collect()
}

pub fn holding(objects: &[&str]) -> Cluster {
    let mut cluster = Cluster::default();
    put(&mut cluster, &objects.concat());
    cluster
}

/// The findings of objects that are applied together.
pub fn brought(cluster: &Cluster, yaml: &str) -> Vec<Finding> {
    cluster.judge(&Change::of_overlay(Expansion::default(), facts(yaml), &[], Vec::new())).findings
}

/// The `Workload` named `resource`, rendered to `yaml`. A ConfigMap in there is one of its inputs.
pub fn rendered(resource: &str, yaml: &str, removed: &[ObjectRef]) -> Change {
    let resource = values(&object("portwarden.dev/v1alpha1", "Workload", resource, "")).remove(0);
    let (inputs, own): (Vec<_>, Vec<_>) =
        values(yaml).into_iter().partition(|object| object["kind"] == "ConfigMap");
    let inputs: Vec<_> = inputs.iter().map(Object::from_json).collect();
    Change::of_resource(&resource, &own, &inputs, removed.to_vec(), &Config::default())
}

/// Each finding as `SEVERITY RULE PORT...`, one a line.
pub fn brief<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> String {
    let line = |finding: &Finding| {
        let ports: Vec<_> = finding.ports.iter().map(ToString::to_string).collect();
        format!("{} {} {}", finding.severity, finding.rule, ports.join(" "))
    };
    findings.into_iter().map(line).collect::<Vec<_>>().join("\n")
}

pub fn named(kind: &str, name: &str) -> ObjectRef {
    ObjectRef::new(kind, Some("ns"), name)
}

/// `fields` are the object's other fields, in flow style.
pub fn object(api_version: &str, kind: &str, name: &str, fields: &str) -> String {
    let namespace = if kind.starts_with("Node") { "" } else { "namespace: ns, " };
    format!(
        "---\n{{apiVersion: {api_version}, kind: {kind}, metadata: {{{namespace}name: {name}}}, {fields}}}\n"
    )
}

/// Its pods are labelled `app: NAME`. `outer` ends in a comma unless it is empty.
pub fn workload(kind: &str, name: &str, outer: &str, pod: &str) -> String {
    let template = format!("template: {{metadata: {{labels: {{app: {name}}}}}, spec: {{{pod}}}}}");
    object("apps/v1", kind, name, &format!("spec: {{{outer} {template}}}"))
}

/// One container, of an image that is in no catalogue.
pub fn container(fields: &str) -> String {
    format!("containers: [{{name: main, image: example.com/shop:1, {fields}}}]")
}

pub fn host_port(port: u16) -> String {
    container(&format!("ports: [{{containerPort: 80, hostPort: {port}}}]"))
}

pub fn daemon(name: &str, port: u16) -> String {
    workload("DaemonSet", name, "", &host_port(port))
}

pub fn with_selector(workload: &str, labels: &str) -> String {
    workload.replace("containers:", &format!("nodeSelector: {{{labels}}}, containers:"))
}

/// A Service for the pods of `web`.
pub fn service(name: &str, spec: &str) -> String {
    object("v1", "Service", name, &format!("spec: {{selector: {{app: web}}, {spec}}}"))
}

pub fn node(name: &str, labels: &str) -> String {
    object("v1", "Node", name, "")
        .replace("metadata: {", &format!("metadata: {{labels: {{{labels}}}, "))
}
