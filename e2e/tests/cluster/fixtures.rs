//! `Workload`s and steps that many tests use.

use portwarden_e2e::{Namespace, Pod, Run, Test, cluster, find, items, operator, portwarden, text};
use serde_json::{Value, json};

/// The selector of all that a `Workload` renders.
pub fn of(workload: &str) -> String {
    format!("portwarden.dev/workload={workload}")
}

/// A `Workload` whose container `web` serves `$GREETING` on the listener `http`. `changes` is merged into its spec.
pub fn web(name: &str, changes: Value) -> String {
    let mut spec = json!({"listeners": [http("0.0.0.0:8080")], "template": {"spec": {
        "terminationGracePeriodSeconds": 1,
        "containers": [web_container(json!({}))],
    }}});
    merge(&mut spec, changes);
    document("portwarden.dev/v1alpha1", "Workload", name, json!({"spec": spec}))
}

/// The container of [`web`], with `changes` merged in.
pub fn web_container(changes: Value) -> Value {
    let script =
        "echo -n $GREETING >/tmp/index.html; exec httpd -f -h /tmp -p $(LISTENER_HTTP_ADDRESS)";
    let mut container = json!({"name": "web", "image": "local/busybox:1", "args": ["-c", script]});
    merge(&mut container, changes);
    container
}

/// The changes to [`web`] that make it serve this text.
pub fn greeting(text: &str) -> Value {
    json!({"template": {"spec": {"containers": [web_container(json!({"env": [{"name": "GREETING", "value": text}]}))]}}})
}

/// The listener of [`web`], on any address.
pub fn http(address: &str) -> Value {
    json!({"name": "http", "address": address, "probes": {"readiness": {"path": "/", "periodSeconds": 2}}})
}

/// The listener of [`web`], with `changes` merged in.
pub fn http_with(changes: Value) -> Value {
    let mut listener = http("0.0.0.0:8080");
    merge(&mut listener, changes);
    listener
}

/// [`web`] as a DaemonSet that takes a port of every worker.
pub fn host_agent(name: &str, port: u16) -> String {
    let listeners = [http(&format!("0.0.0.0:{port}"))];
    web(
        name,
        json!({"mode": "DaemonSet", "listeners": listeners, "template": {"spec": {"hostNetwork": true}}}),
    )
}

pub fn config_map(name: &str, data: &Value) -> String {
    document("v1", "ConfigMap", name, json!({"data": data}))
}

pub fn secret(name: &str, data: &Value) -> String {
    document("v1", "Secret", name, json!({"stringData": data}))
}

/// One YAML document, which can be joined to others as it is.
pub fn document(api_version: &str, kind: &str, name: &str, rest: Value) -> String {
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    merge(&mut object, rest);
    format!("---\n{object}\n")
}

/// What `portwarden check` finds in these documents.
#[track_caller]
pub fn findings(manifest: &str) -> Vec<Value> {
    let output = portwarden(["check", "--format=json", "-"]).input(manifest).output().unwrap();
    assert!(matches!(output.status.code(), Some(0 | 1)), "{output:?}");
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    items(&report["findings"]).to_vec()
}

pub fn merge(into: &mut Value, changes: Value) {
    match (into, changes) {
        (Value::Object(into), Value::Object(changes)) => {
            for (key, change) in changes {
                merge(into.entry(key).or_insert(Value::Null), change);
            }
        }
        (into, change) => *into = change,
    }
}

/// Waits until a `Workload` is Ready with so many pods.
#[track_caller]
pub fn ready(namespace: &Namespace, workload: &str, count: usize) -> Vec<Pod> {
    namespace.condition(&format!("workload/{workload}"), "Ready", "True");
    namespace.ready_pods(&of(workload), count)
}

/// Waits until a `Workload` is refused with a message that has all these words.
#[track_caller]
pub fn refused(namespace: &Namespace, workload: &str, words: &[&str]) {
    let object = format!("workload/{workload}");
    namespace.until(&object, &format!("is refused for {words:?}"), |seen| {
        let accepted = find(&seen["status"]["conditions"], "type", "Accepted");
        accepted["status"] == "False"
            && words.iter().all(|word| text(&accepted["message"]).contains(word))
    });
    namespace.condition(&object, "Ready", "False");
}

/// What a pod serves on the default listener of [`web`].
#[track_caller]
pub fn page(pod: &Pod) -> String {
    page_on(pod, 8080)
}

#[track_caller]
pub fn page_on(pod: &Pod, port: u16) -> String {
    cluster::http_get(&pod.node, &format!("http://{}:{port}/", pod.ip)).unwrap()
}

/// Waits for the operator to catch up, so that a test can assert what it did not do.
///
/// It creates a later `Workload` and waits until that is Ready, by when earlier changes have been handled.
#[track_caller]
pub fn wait_for_the_operator(t: &Test) {
    let (aside, name) = (Namespace::new("kube-public"), t.name());
    aside.apply(&web(name, json!({})));
    ready(&aside, name, 1);
    aside.delete(&format!("workload/{name}"));
    aside.ready_pods(&of(name), 0);
}

/// The operator's writes in a namespace so far, apart from status and Events.
pub fn changes_by_the_operator(namespace: &Namespace) -> Vec<String> {
    let mut writes = operator::writes_in(namespace);
    writes.retain(|write| !write.ends_with("/status") && !write.contains(" events"));
    writes
}

/// Reinstalls the operator with the parts that all tests expect, and these further options.
#[track_caller]
pub fn install_operator(options: &[&str]) -> Pod {
    operator::install(&[&["--with=redpanda,victoriametrics"], options].concat())
}

/// Installs CRDs that accept any content for other projects' kinds, until the test ends.
pub fn install_stand_in_crds(t: &Test, group: &str, version: &str, kinds: &[&str]) {
    let definition = |kind: &&str| {
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let version = json!({
            "name": version,
            "served": true,
            "storage": true,
            "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": schema},
        });
        let names = json!({"kind": kind, "plural": plural});
        let spec =
            json!({"group": group, "scope": "Namespaced", "names": names, "versions": [version]});
        let (name, body) = (format!("{plural}.{group}"), json!({"spec": spec}));
        document("apiextensions.k8s.io/v1", "CustomResourceDefinition", &name, body)
    };
    let definitions: String = kinds.iter().map(definition).collect();
    t.apply(&definitions);
    t.kubectl(["wait", "--for=condition=Established", "--filename=-"]).input(&definitions).read();
    let mut remove = t.kubectl(["delete", "--ignore-not-found", "--filename=-"]);
    t.defer(move || _ = remove.input(&definitions).read());
}

/// A Deployment with a busybox container for each script, and a Service of the same name that targets TCP port 8080.
pub fn server(name: &str, scripts: &[&str]) -> String {
    let container = |(position, script)| json!({"name": format!("c{position}"), "image": "local/busybox:1", "args": ["-c", script]});
    let containers: Vec<_> = scripts.iter().enumerate().map(container).collect();
    let (labels, pod) = (
        json!({"app": name}),
        json!({"terminationGracePeriodSeconds": 1, "containers": containers}),
    );
    let template = json!({"metadata": {"labels": labels}, "spec": pod});
    let spec = json!({"spec": {"selector": {"matchLabels": labels}, "template": template}});
    let service =
        json!({"spec": {"selector": labels, "ports": [{"port": 80, "targetPort": 8080}]}});
    document("apps/v1", "Deployment", name, spec) + &document("v1", "Service", name, service)
}
