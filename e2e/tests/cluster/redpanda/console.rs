//! Console's objects. No package has Console either, so busybox answers its probes.

use portwarden_e2e::cluster::{self, WORKERS};
use portwarden_e2e::{eventually, text};
use serde_json::json;

use super::{RESOURCE, change, ready, start};

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn console_runs_beside_the_brokers_and_never_holds_them_back() {
    let image = json!({"registry": "docker.io", "repository": "local/busybox", "tag": "1"});
    let running = |script: &str| json!({"console": {"enabled": true, "image": image, "deployment": {"command": ["sh", "-c", script]}}});
    let (t, _brokers) = start(1, running("exit 1"));
    let old = ready(&t, 1);
    t.condition(RESOURCE, "ConsoleReady", "False");

    let serve = "mkdir /tmp/admin && cat /etc/console/configs/config.yaml /etc/tls/certs/kafka/* >/tmp/admin/health &&
        exec httpd -f -h /tmp -p 8080";
    change(&t, running(serve));
    t.condition(RESOURCE, "ConsoleReady", "True");
    let url = format!(
        "http://{}:8080/admin/health",
        text(&t.get("service/redpanda-console")["spec"]["clusterIP"])
    );
    let files = eventually("its Service answers", || cluster::http_get(WORKERS[0], &url));
    assert!(
        files.contains(&format!("redpanda-0.redpanda.{}.svc", t.name()))
            && files.contains("BEGIN CERTIFICATE"),
        "{files}"
    );

    change(&t, json!({"console": {"enabled": false}}));
    t.until_gone("deployment/redpanda-console");
    t.until_gone("service/redpanda-console");
    assert_eq!(ready(&t, 1), old);
}
