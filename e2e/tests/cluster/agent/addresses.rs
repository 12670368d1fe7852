//! The addresses in the agents' ConfigMap.

use portwarden_e2e::{Pod, Test, cluster, find, items, text};
use serde_json::{Value, json};

use super::{NODES, agents_on, configure, home, report};

const METRICS: &str = "METRICS_BIND_ADDRESS";

fn container(pod: &Pod) -> Value {
    home().get(&format!("pod/{}", pod.name))["spec"]["containers"][0].clone()
}

/// An agent's metrics answer 401 to a request without a token.
fn serves_metrics(pod: &Pod, address: &str) -> bool {
    cluster::http_get(&pod.node, &format!("https://{address}/metrics"))
        .is_err_and(|error| error.to_string().contains("Unauthorized"))
}

pub fn the_config_map_moves_process_port_and_probes(t: &Test) {
    let uids = || NODES.map(|node| t.get(&report(node))["metadata"]["uid"].clone());
    let (reports, pods) = (uids(), agents_on(&NODES));
    let daemon_set = || home().get("daemonset/portwarden-agent")["metadata"]["generation"].clone();
    let generation = daemon_set();
    for (value, words) in [
        ("random", "\"random\": it has no port"),
        ("[::1]:77777", "not between 1 and 65535"),
        (":10250", "kubelet"),
    ] {
        home().patch("configmap/portwarden-agent", json!({"data": {METRICS: value}}));
        home().event("configmap/portwarden-agent", words, |event| {
            text(&event["message"]).contains(words)
        });
    }
    assert_eq!((daemon_set(), agents_on(&NODES)), (generation, pods));

    let candidates = ["127.0.0.1:19435", "127.0.0.1:8085", "[::1]:9000"];
    for (value, health, port, served) in [
        (json!("127.0.0.1:8085"), json!("[::1]:9001"), json!(8085), Some(candidates[1])),
        (json!("[::1]:9000"), Value::Null, json!(9000), Some(candidates[2])),
        (json!("0"), Value::Null, Value::Null, None),
        (Value::Null, Value::Null, json!(19435), Some(candidates[0])),
    ] {
        let (probe_host, probe_port) =
            if health.is_null() { ("127.0.0.1", 19436) } else { ("::1", 9001) };
        for pod in configure(&json!({METRICS: value, "HEALTH_BIND_ADDRESS": health})) {
            let container = container(&pod);
            let declared = |name| find(&container["ports"], "name", name)["containerPort"].clone();
            assert_eq!(
                (declared("metrics"), declared("health")),
                (port.clone(), json!(probe_port))
            );
            assert_eq!(container["readinessProbe"]["httpGet"]["host"], probe_host);
            let serving: Vec<_> =
                candidates.into_iter().filter(|address| serves_metrics(&pod, address)).collect();
            assert_eq!(serving, served.as_slice());
            assert_eq!(pod.restarts, 0);
        }
    }
    assert_eq!(uids(), reports, "a rollout keeps the reports");
    let volumes =
        home().get("daemonset/portwarden-agent")["spec"]["template"]["spec"]["volumes"].clone();
    assert!(items(&volumes).is_empty(), "{volumes}");
}
