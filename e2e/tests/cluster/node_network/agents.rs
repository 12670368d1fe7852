//! The agents' rights, ports and removal.

use portwarden_e2e::{Run, Test, cluster, find, text};
use serde_json::json;

use super::{AGENTS, NODES, agent_of, home, network_of, uninstall};
use crate::{fixtures::install_stand_in_crds, webhook::https};

pub fn an_agent_writes_only_its_own_report(t: &Test) {
    let server = t.kubectl(["config", "view", "--minify", "--output=jsonpath={..server}"]).read();
    let binding = ["--bound-object-kind=Pod", "--bound-object-name", &agent_of("node2").name];
    let token = format!(
        "Authorization: Bearer {}",
        home().kubectl(["create", "token", AGENTS]).args(binding).read().trim()
    );
    let patch = |path| {
        let url = format!(
            "{}/apis/portwarden.dev/v1alpha1/nodenetworks/{path}?dryRun=All",
            server.trim_start_matches("https://")
        );
        let body = r#"{"spec": {"a": 1}, "status": {"a": 1}}"#;
        https(
            &url,
            &[
                "-XPATCH",
                "-H",
                &token,
                "-H",
                "Content-Type: application/merge-patch+json",
                "-d",
                body,
            ],
        )
        .0
    };
    assert_eq!(["node2/status", "node3/status", "node2"].map(patch), ["200", "403", "403"]);
}

pub fn the_config_map_moves_process_probes_and_monitor(t: &Test) {
    let (config_map, pods) = (format!("configmap/{AGENTS}"), home().ready_pods("", NODES.len()));
    for (value, words) in [
        ("random:9000", "the host is a name"),
        ("[::1]:77777", "not between 1 and 65535"),
        (":10250", "kubelet"),
    ] {
        home().patch(&config_map, json!({"data": {"METRICS_BIND_ADDRESS": value}}));
        home().event(&config_map, words, |event| text(&event["message"]).contains(words));
    }
    assert_eq!(home().pods(""), pods);

    install_stand_in_crds(t, "monitoring.coreos.com", "v1", &["PodMonitor"]);
    let data = json!({"METRICS_BIND_ADDRESS": ":8085", "HEALTH_BIND_ADDRESS": "[::1]:9001", "CHECK_SECONDS": "1", "CONTACT_SECONDS": "4"});
    home().patch(&config_map, json!({"data": data}));
    let pod = &home().replaced_pods("", NODES.len(), &pods)[0];
    let container = &home().get(&format!("pod/{}", pod.name))["spec"]["containers"][0];
    let port = text(
        &home().get(&format!("podmonitor/{AGENTS}"))["spec"]["podMetricsEndpoints"][0]["port"],
    )
    .to_owned();
    assert!(
        find(&container["ports"], "name", &port)["containerPort"] == 8085
            && container["readinessProbe"]["httpGet"]["host"] == "::1"
    );
    assert!(
        cluster::http_get("node1", &format!("http://{}:8085/metrics", pod.ip))
            .unwrap()
            .contains("portwarden_network_undos_total")
    );
}

pub fn removing_the_part_changes_no_network(_: &Test) {
    let before = NODES.map(network_of);
    uninstall();
    assert_eq!(NODES.map(network_of), before);
}
