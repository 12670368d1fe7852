//! What `portwarden check` predicts is what the cluster does: each test has a manifest reported, applies it and sees it fail.
//!
//! The cluster cannot show `network-policy-port-mismatch`, as nothing in it enforces policies. Nor can it show
//! `backend-port-mismatch` on Ingresses and routes, for which it has no controller, or `loopback-unreachable` over IPv6.
//! `unreadable-manifest` and `unused-ignore` are about files, and `invalid-workload` is the operator's own refusal.

use anyhow::ensure;
use portwarden_e2e::{Pod, Run, Test, cluster, eventually, find, items, text};
use serde_json::{Value, json};

use crate::fixtures::{config_map, document, findings, merge};

const NODE: &str = cluster::WORKERS[0];

/// A container of the real node exporter, which listens on 9100 unless told otherwise.
fn exporter(name: &str, flags: &[&str], changes: Value) -> Value {
    let args = [&["--collector.disable-defaults"], flags].concat();
    let mut container = json!({"name": name, "image": "prom/node-exporter:v1.5.0", "args": args});
    merge(&mut container, changes);
    container
}

fn probed_at(port: impl Into<Value>, declared: u16) -> Value {
    json!({
        "ports": [{"name": "metrics", "containerPort": declared}],
        "readinessProbe": {"httpGet": {"port": port.into()}, "periodSeconds": 2, "timeoutSeconds": 10},
    })
}

fn template(name: &str, mut spec: Value) -> Value {
    merge(&mut spec, json!({"terminationGracePeriodSeconds": 1}));
    json!({"metadata": {"labels": {"app": name}}, "spec": spec})
}

fn pod(name: &str, spec: Value) -> String {
    document("v1", "Pod", name, template(name, spec))
}

/// A DaemonSet on the network of [`NODE`] alone.
fn agent(name: &str, container: &Value, changes: Value) -> String {
    let pods = json!({"hostNetwork": true, "nodeSelector": {"kubernetes.io/hostname": NODE}, "containers": [container]});
    let mut spec =
        json!({"selector": {"matchLabels": {"app": name}}, "template": template(name, pods)});
    merge(&mut spec, changes);
    document("apps/v1", "DaemonSet", name, json!({"spec": spec}))
}

fn service(name: &str, spec: Value) -> String {
    let mut whole = json!({"selector": {"app": "server"}});
    merge(&mut whole, spec);
    document("v1", "Service", name, json!({"spec": whole}))
}

fn rules_raised(manifest: &str) -> Vec<String> {
    let mut rules: Vec<_> =
        findings(manifest).iter().map(|finding| text(&finding["rule"]).to_owned()).collect();
    rules.dedup();
    rules
}

#[track_caller]
fn reported(rule: &str, manifest: &str) {
    assert_eq!(rules_raised(manifest), [rule], "{manifest}");
}

#[track_caller]
fn apply_reported(t: &Test, rule: &str, manifest: &str) {
    reported(rule, manifest);
    t.apply(manifest);
}

#[track_caller]
fn apply_clean(t: &Test, manifest: &str) {
    assert_eq!(rules_raised(manifest), [""; 0], "{manifest}");
    t.apply(manifest);
}

#[track_caller]
fn is_refused(t: &Test, manifest: &str, words: &str) {
    let error = t.kubectl(["create", "--filename=-"]).input(manifest).try_read().unwrap_err();
    assert!(error.to_string().contains(words), "{error}");
}

#[track_caller]
fn running(t: &Test, app: &str) -> Pod {
    t.ready_pods(&format!("app={app}"), 1).remove(0)
}

#[track_caller]
fn stays_pending(t: &Test, app: &str, words: &str) {
    eventually(&format!("a pod of {app} is unschedulable: {words}"), || {
        let pods = t.list("pods", &format!("app={app}"));
        let scheduled = |pod| {
            find(
                Value::pointer(pod, "/status/conditions").unwrap_or(&Value::Null),
                "type",
                "PodScheduled",
            )
        };
        ensure!(
            pods.iter().any(|pod| text(&scheduled(pod)["message"]).contains(words)),
            "{pods:#?}"
        );
        Ok(())
    });
}

/// Waits until a container of some pod has exited with these words at the end of its log.
#[track_caller]
fn crashes(t: &Test, words: &str) {
    eventually(&format!("a container exits with {words:?}"), || {
        let pods = t.list("pods", "");
        let statuses = pods.iter().flat_map(|pod| items(&pod["status"]["containerStatuses"]));
        let mut states = statuses.flat_map(|status| [&status["state"], &status["lastState"]]);
        ensure!(
            states.any(|state| text(&state["terminated"]["message"]).contains(words)),
            "{pods:#?}"
        );
        Ok(())
    });
}

/// The changes to a container that let [`crashes`] see the end of its log.
fn log_on_exit() -> Value {
    json!({"terminationMessagePolicy": "FallbackToLogsOnError"})
}

/// Waits until the program is up at `serving`, and checks that the probe of pod `broken` is refused at `probed`.
#[track_caller]
fn is_never_ready(t: &Test, serving: &str, probed: u16) {
    eventually("the program is up", || {
        t.exec("broken", "main", &format!("wget -q -O- http://{serving}/"))
    });
    t.event("pod/broken", "says the probe was refused", |event| {
        text(&event["message"]).contains(&format!(":{probed}: connect: connection refused"))
    });
    running(t, "fixed");
    assert!(!t.pods("app=broken")[0].ready);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn host_port_conflict_leaves_a_pod_pending() {
    let t = Test::start();
    let port = t.port();
    let container =
        exporter("main", &[&format!("--web.listen-address=:{port}")], probed_at(port, port));
    let [first, second] = ["first", "second"].map(|name| agent(name, &container, json!({})));
    apply_clean(&t, &first);
    running(&t, "first");
    apply_reported(&t, "host-port-conflict", &(first + &second));
    stays_pending(&t, "second", "didn't have free ports");
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn host_port_conflict_on_an_undeclared_port_crashes_a_pod() {
    let t = Test::start();
    let container =
        exporter("main", &[&format!("--web.listen-address=:{}", t.port())], log_on_exit());
    let agents = ["first", "second"].map(|name| agent(name, &container, json!({})));
    apply_reported(&t, "host-port-conflict", &agents.concat());
    crashes(&t, "address already in use");
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn reserved_host_port_cannot_be_bound() {
    let t = Test::start();
    let container = exporter("main", &["--web.listen-address=:10250"], log_on_exit());
    let spec = json!({"hostNetwork": true, "restartPolicy": "Never", "containers": [container]});
    apply_reported(&t, "reserved-host-port", &pod("broken", spec));
    crashes(&t, "address already in use");
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn pod_port_conflict_on_a_default_port_crashes_a_container() {
    let t = Test::start();
    let containers = ["first", "second"].map(|name| exporter(name, &[], log_on_exit()));
    apply_reported(&t, "pod-port-conflict", &pod("broken", json!({"containers": containers})));
    crashes(&t, ":9100: bind: address already in use");
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn invalid_listen_address_crashes_the_program() {
    let t = Test::start();
    let container = exporter("main", &["--web.listen-address=:77777"], log_on_exit());
    apply_reported(
        &t,
        "invalid-listen-address",
        &pod("broken", json!({"containers": [container]})),
    );
    crashes(&t, "invalid port");
}

fn probed_pod(name: &str, address: &str, probe: Value) -> String {
    let container = exporter("main", &[&format!("--web.listen-address={address}")], probe);
    pod(name, json!({"containers": [container]}))
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn listen_port_mismatch_fails_the_probe() {
    let t = Test::start();
    apply_reported(
        &t,
        "listen-port-mismatch",
        &probed_pod("broken", ":9101", probed_at("metrics", 9100)),
    );
    apply_clean(&t, &probed_pod("fixed", ":9101", probed_at("metrics", 9101)));
    is_never_ready(&t, "127.0.0.1:9101", 9100);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn probe_port_mismatch_fails_the_probe() {
    let t = Test::start();
    apply_reported(
        &t,
        "probe-port-mismatch",
        &probed_pod("broken", ":9100", probed_at(9101, 9100)),
    );
    apply_clean(&t, &probed_pod("fixed", ":9100", probed_at(9100, 9100)));
    is_never_ready(&t, "127.0.0.1:9100", 9101);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn loopback_unreachable_fails_the_probe() {
    let t = Test::start();
    let probe = probed_at("metrics", 9100);
    apply_reported(
        &t,
        "loopback-unreachable",
        &probed_pod("broken", "127.0.0.1:9100", probe.clone()),
    );
    apply_clean(&t, &probed_pod("fixed", "0.0.0.0:9100", probe));
    is_never_ready(&t, "127.0.0.1:9100", 9100);
    let broken = &t.pods("app=broken")[0];
    cluster::http_get(&broken.node, &format!("http://{}:9100/", broken.ip)).unwrap_err();
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn service_target_mismatch_refuses_connections() {
    let t = Test::start();
    let server = probed_pod("server", ":9100", probed_at("metrics", 9100));
    let to = |name, target: u16| {
        server.clone() + &service(name, json!({"ports": [{"port": 80, "targetPort": target}]}))
    };
    apply_reported(&t, "service-target-mismatch", &to("broken", 80));
    apply_clean(&t, &to("fixed", 9100));

    let get = |name: &str| {
        let service = t.get(&format!("service/{name}"));
        cluster::http_get(NODE, &format!("http://{}/", text(&service["spec"]["clusterIP"])))
    };
    eventually("the fixed Service answers", || get("fixed"));
    eventually("the broken Service has a ready endpoint", || {
        let slices = t.list("endpointslices", "kubernetes.io/service-name=broken");
        ensure!(
            slices.iter().any(|slice| slice["endpoints"][0]["conditions"]["ready"] == true),
            "{slices:#?}"
        );
        Ok(())
    });
    get("broken").unwrap_err();
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn client_port_mismatch_gets_no_answer() {
    let t = Test::start();
    let server = probed_pod("server", ":9100", probed_at("metrics", 9100))
        + &service("server", json!({"ports": [{"port": 80, "targetPort": 9100}]}));
    let client = |name, url: &str| {
        let get = json!({"name": "get", "image": "local/busybox:1",
            "command": ["sh", "-c", "timeout 5 wget -qO- $URL"], "env": [{"name": "URL", "value": url}]});
        server.clone() + &pod(name, json!({"restartPolicy": "OnFailure", "containers": [get]}))
    };
    let status = |name: &str| t.get(&format!("pod/{name}"))["status"].clone();
    apply_clean(&t, &client("fixed", "http://server:80/"));
    eventually("the fixed client is answered", || {
        ensure!(status("fixed")["phase"] == "Succeeded", "{}", status("fixed"));
        Ok(())
    });
    apply_reported(&t, "client-port-mismatch", &client("broken", "http://server:9100/"));
    eventually("the broken client fails", || {
        let status = status("broken");
        ensure!(status["containerStatuses"][0]["restartCount"].as_u64() > Some(0), "{status}");
        Ok(())
    });
}

const SCRAPER_ACCESS: &str = r"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: scraper}
rules: [{apiGroups: [''], resources: [pods], verbs: [list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: scraper}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: scraper}
subjects: [{kind: ServiceAccount, name: default}]
";

const SCRAPE_ANNOTATED_PODS: &str = r"
scrape_configs:
- job_name: pods
  scrape_interval: 2s
  kubernetes_sd_configs: [{role: pod, namespaces: {own_namespace: true}}]
  relabel_configs:
  - {source_labels: [__meta_kubernetes_pod_annotation_prometheus_io_scrape], regex: 'true', action: keep}
  - source_labels: [__meta_kubernetes_pod_ip, __meta_kubernetes_pod_annotation_prometheus_io_port]
    separator: ':'
    target_label: __address__
";

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn scrape_target_mismatch_leaves_the_target_down() {
    let t = Test::start();
    let annotated = |name, port: &str| {
        let mut pod = template(
            name,
            json!({"containers": [exporter("main", &[], probed_at("metrics", 9100))]}),
        );
        pod["metadata"]["annotations"] =
            json!({"prometheus.io/scrape": "true", "prometheus.io/port": port});
        document("v1", "Pod", name, pod)
    };
    apply_reported(&t, "scrape-target-mismatch", &annotated("broken", "9101"));
    apply_clean(&t, &annotated("fixed", "9100"));
    let [broken, fixed] = ["broken", "fixed"].map(|app| running(&t, app));

    let scraper = json!({
        "volumes": [{"name": "config", "configMap": {"name": "scraper"}}],
        "containers": [{
            "name": "main", "image": "victoriametrics/victoria-metrics:v1.79.5",
            "args": ["-promscrape.config=/config/scrape.yaml", "-storageDataPath=/tmp/data"],
            "volumeMounts": [{"name": "config", "mountPath": "/config"}],
        }],
    });
    let config = config_map("scraper", &json!({"scrape.yaml": SCRAPE_ANNOTATED_PODS}));
    t.apply(&[SCRAPER_ACCESS, &config, &pod("scraper", scraper)].concat());
    let scraper = running(&t, "scraper");
    eventually("one target is up and the other refused", || {
        let page = cluster::http_get(
            &scraper.node,
            &format!("http://{}:8428/api/v1/targets", scraper.ip),
        )?;
        let targets: Value = serde_json::from_str(&page)?;
        let target = |ip, port| {
            find(
                &targets["data"]["activeTargets"],
                "scrapeUrl",
                &format!("http://{ip}:{port}/metrics"),
            )
        };
        ensure!(target(&fixed.ip, 9100)["health"] == "up", "{page}");
        ensure!(
            text(&target(&broken.ip, 9101)["lastError"]).contains("connection refused"),
            "{page}"
        );
        Ok(())
    });
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn proxy_upstream_mismatch_fails_requests() {
    let t = Test::start();
    let proxied = |name, upstream: &str| {
        let proxy = json!({
            "name": "proxy", "image": "local/busybox:1", "args": ["-c", "exec nc -ll -p 8080 -e nc $UPSTREAM"],
            "env": [{"name": "UPSTREAM", "value": upstream}],
            "ports": [{"containerPort": 8080}],
            "readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 2},
        });
        pod(
            name,
            json!({"containers": [exporter("main", &["--web.listen-address=127.0.0.1:9100"], json!({})), proxy]}),
        )
    };
    apply_reported(&t, "proxy-upstream-mismatch", &proxied("broken", "127.0.0.1:9101"));
    apply_clean(&t, &proxied("fixed", "127.0.0.1:9100"));

    let get = |pod: &Pod| cluster::http_get(&pod.node, &format!("http://{}:8080/metrics", pod.ip));
    let [broken, fixed] = ["broken", "fixed"].map(|app| running(&t, app));
    eventually("the fixed proxy answers", || get(&fixed));
    eventually("the program is up", || {
        t.exec("broken", "main", "wget -q -O- http://127.0.0.1:9100/")
    });
    get(&broken).unwrap_err();
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn backend_port_mismatch_fails_the_webhook() {
    let t = Test::start();
    let webhook = json!({"webhooks": [{
        "name": "test.portwarden.dev", "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "clientConfig": {"service": {"namespace": t.name(), "name": "hook"}},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": t.name()}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["secrets"]}],
    }]});
    let backend = json!({"metadata": {"namespace": t.name()}, "spec": {"ports": [{"port": 8443}]}});
    let manifest = document("v1", "Service", "hook", backend)
        + &document(
            "admissionregistration.k8s.io/v1",
            "ValidatingWebhookConfiguration",
            t.name(),
            webhook,
        );
    let mut remove =
        t.kubectl(["delete", "validatingwebhookconfiguration", t.name(), "--ignore-not-found"]);
    t.defer(move || _ = remove.read());
    apply_reported(&t, "backend-port-mismatch", &manifest);

    eventually("the API server finds no such port", || {
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"generateName": "probe-"}});
        let outcome = t.create(&secret);
        ensure!(
            outcome.as_ref().is_err_and(|error| error.contains("no service port 443 found")),
            "{outcome:?}"
        );
        Ok(())
    });
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn invalid_port_is_refused() {
    let t = Test::start();
    let ports = json!({"ports": [{"name": "exporter-metrics", "containerPort": 9100}]});
    let manifest = pod("broken", json!({"containers": [exporter("main", &[], ports)]}));
    reported("invalid-port", &manifest);
    is_refused(&t, &manifest, "must be no more than 15 characters");
}

fn node_port_service(name: &str, protocol: &str, node_port: &Value) -> String {
    service(
        name,
        json!({"type": "NodePort", "ports": [{"port": 53, "protocol": protocol, "nodePort": node_port}]}),
    )
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn node_port_conflict_is_refused_whatever_the_protocol() {
    let t = Test::start();
    t.apply(&node_port_service("first", "TCP", &Value::Null));
    let held = &t.get("service/first")["spec"]["ports"][0]["nodePort"];
    let second = node_port_service("second", "UDP", held);
    reported("node-port-conflict", &(node_port_service("first", "TCP", held) + &second));
    is_refused(&t, &second, "provided port is already allocated");
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn node_port_range_is_refused() {
    let t = Test::start();
    let manifest = node_port_service("broken", "TCP", &json!(443));
    reported("node-port-range", &manifest);
    is_refused(&t, &manifest, "provided port is not in the valid range");
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn service_link_collision_crashes_the_program() {
    let t = Test::start();
    let shop = |name, links: bool| {
        let mut container = exporter("main", &[], log_on_exit());
        let script = "exec node_exporter --web.listen-address=:${SHOP_PORT:-8080}";
        merge(&mut container, json!({"command": ["sh", "-c", script], "args": []}));
        service("shop", json!({"ports": [{"port": 8080}]}))
            + &pod(
                name,
                json!({"nodeName": NODE, "enableServiceLinks": links, "containers": [container]}),
            )
    };
    // The fixed pod goes first, so that the kubelet has heard of the Service when the other starts.
    apply_clean(&t, &shop("fixed", false));
    running(&t, "fixed");
    apply_reported(&t, "service-link-collision", &shop("broken", true));
    crashes(&t, "tcp://");
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn fragile_host_path_keeps_the_container_from_starting() {
    let t = Test::start();
    let container =
        exporter("main", &[], json!({"volumeMounts": [{"name": "host", "mountPath": "/host"}]}));
    let volume = json!({"name": "host", "hostPath": {"path": "/proc/absent"}});
    apply_reported(
        &t,
        "fragile-host-path",
        &pod("broken", json!({"containers": [container], "volumes": [volume]})),
    );
    t.event("pod/broken", "says the path cannot be made", |event| {
        event["type"] == "Warning" && text(&event["message"]).contains("/proc/absent")
    });
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn no_eligible_node_leaves_the_pod_pending() {
    let t = Test::start();
    let nodes = t.kubectl(["get", "nodes", "--output=yaml"]).read();
    let role = "node-role.kubernetes.io/control-plane";
    let placed = |name, tolerations: Value| {
        let containers = [exporter("main", &[], json!({}))];
        pod(
            name,
            json!({"nodeSelector": {role: ""}, "tolerations": tolerations, "containers": containers}),
        )
    };
    let broken = placed("broken", json!([]));
    let fixed = placed("fixed", json!([{"key": role, "operator": "Exists"}]));
    reported("no-eligible-node", &(nodes.clone() + &broken));
    assert_eq!(rules_raised(&(nodes + &fixed)), [""; 0]);
    t.apply(&(broken + &fixed));
    stays_pending(&t, "broken", "untolerated taint");
    running(&t, "fixed");
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn rollout_deadlock_keeps_the_old_pod() {
    let t = Test::start();
    let port = t.port();
    let container =
        exporter("main", &[&format!("--web.listen-address=:{port}")], probed_at(port, port));
    let surging =
        json!({"updateStrategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}});
    apply_reported(&t, "rollout-deadlock", &agent("agent", &container, surging));
    let old = running(&t, "agent");

    t.kubectl(["rollout", "restart", "daemonset/agent"]).read();
    stays_pending(&t, "agent", "didn't have free ports");
    assert!(t.pods("app=agent").contains(&old));
}
