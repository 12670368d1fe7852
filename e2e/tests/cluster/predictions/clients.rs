//! Programs that dial the wrong port: `client-port-mismatch` and `proxy-upstream-mismatch`.

use anyhow::ensure;
use portwarden_e2e::{Test, cluster, eventually};
use serde_json::json;

use super::claims::{apply_clean, apply_predicted, clean, predicted};
use super::manifests::{declaring, idle, listening_on, pod, pod_of, service, shell, with};
use super::outcomes::{answers, get, is_up, running};

const UPSTREAM: &str = "proxy-upstream-mismatch";

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_client_of_a_port_that_the_service_lacks_gets_no_answer() {
    let t = Test::start();
    let servers = pod_of("server", &declaring(9100))
        + &service("server", json!({"ports": [{"port": 80, "targetPort": 9100}]}))
        + &service("headless", json!({"clusterIP": "None", "ports": [{"port": 9100}]}));
    let client = |url: &str| {
        let container = with(idle(), json!({"env": [{"name": "URL", "value": url}]}));
        servers.clone() + &pod_of("client", &container)
    };
    let (wrong, wrong_headless) = ("http://server:9100/", "http://headless:9101/");
    for url in [wrong, wrong_headless] {
        predicted("client-port-mismatch", "time out or are refused", &client(url));
    }
    clean(&client("http://headless:9100/"));
    apply_clean(&t, &client("http://server:80/"));

    let dial = |url| t.exec("client", "main", &format!("timeout 3 wget -qO- {url}"));
    for url in ["http://server:80/", "http://headless:9100/"] {
        eventually(&format!("{url} answers"), || dial(url));
    }
    // No rule of kube-proxy's matches, so it is up to the network how the connection fails.
    dial(wrong).unwrap_err();
    let error = dial(wrong_headless).unwrap_err();
    assert!(error.to_string().contains("Connection refused"), "{error}");
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_proxy_of_the_wrong_upstream_fails_requests_in_a_ready_pod() {
    let t = Test::start();
    let proxied = |name, bound: &str, upstream: &str| {
        let changes = json!({
            "env": [{"name": "UPSTREAM", "value": upstream}],
            "ports": [{"containerPort": 8080}],
            "readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 1, "timeoutSeconds": 10},
        });
        let proxy = shell("proxy", "exec nc -ll -p 8080 -e nc $UPSTREAM", changes);
        pod(name, json!({"containers": [listening_on(bound, json!({})), proxy]}))
    };
    let broken = [
        ("wrong-port", "127.0.0.1:9100", "127.0.0.1:9101"),
        ("wrong-address", "127.0.0.2:9100", "127.0.0.1:9100"),
    ];
    for (name, bound, upstream) in broken {
        let words = "requests fail while the pod looks healthy";
        apply_predicted(&t, UPSTREAM, words, &proxied(name, bound, upstream));
    }
    apply_clean(&t, &proxied("fixed", "127.0.0.1:9100", "127.0.0.1:9100"));

    answers(&format!("{}:8080", running(&t, "fixed").ip), "Node Exporter");
    for (name, bound, _) in broken {
        is_up(&t, name, bound);
        get(&format!("{}:8080", running(&t, name).ip)).unwrap_err();
    }
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_reloader_of_the_wrong_port_never_reloads() {
    let t = Test::start();
    let reloaded = |name, port: u16| {
        let agent = json!({
            "name": "main", "image": "victoriametrics/vmagent:v1.112.0",
            "args": ["-httpListenAddr=:8429", "-remoteWrite.url=http://store.invalid/", "-remoteWrite.tmpDataPath=/tmp/data"],
        });
        let url =
            json!([{"name": "RELOAD_URL", "value": format!("http://127.0.0.1:{port}/-/reload")}]);
        pod(
            name,
            json!({"containers": [agent, with(idle(), json!({"name": "reloader", "env": url}))]}),
        )
    };
    apply_predicted(&t, UPSTREAM, "never reloaded", &reloaded("broken", 8428));
    apply_clean(&t, &reloaded("fixed", 8429));

    for (name, reloads) in [("broken", 0), ("fixed", 1)] {
        let pod = running(&t, name);
        is_up(&t, name, "127.0.0.1:8429");
        let asked = t.exec(name, "reloader", "wget -qO- $RELOAD_URL");
        assert_eq!(asked.is_ok(), reloads > 0, "{asked:?}");
        eventually(&format!("{name} counts {reloads} reloads"), || {
            let metrics = cluster::http_get(&pod.node, &format!("http://{}:8429/metrics", pod.ip))?;
            ensure!(metrics.contains(&format!("{{path=\"/-/reload\"}} {reloads}\n")), "{metrics}");
            Ok(())
        });
    }
}
