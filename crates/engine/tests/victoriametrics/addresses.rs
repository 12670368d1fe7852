//! Every address has one source.

use serde_json::json;

use crate::{AGENT, assert_args, judge, refusals, rendered, resource};

const TWO_AGENTS: &str = include_str!("../../../../examples/victoriametrics/two-agents.yaml");

#[test]
fn upstream_puts_both_reloaders_on_8435() {
    let findings = judge(TWO_AGENTS, crate::UPSTREAM, &[]).findings;
    let clash =
        findings.iter().find(|finding| finding.rule.name() == "host-port-conflict").unwrap();
    assert!(clash.ports.contains(&8435));
    let mut agents: Vec<_> = clash.locations.iter().map(|place| place.object.to_string()).collect();
    agents.sort();
    agents.dedup();
    assert_eq!(agents, ["VMAgent/control-plane", "VMAgent/node"]);
}

#[test]
fn we_declare_and_probe_the_reloader_where_it_listens() {
    let outcome = rendered(TWO_AGENTS);
    let reloader = outcome.container("DaemonSet", "vmagent-control-plane", 1);
    assert_eq!(reloader["ports"][0]["containerPort"], 8436);
    assert_eq!(reloader["readinessProbe"]["httpGet"]["host"], "127.0.0.1");
    for kind in ["Service", "VMPodScrape", "VMServiceScrape"] {
        assert!(outcome.object(kind, "vmagent-node").is_null(), "a {kind} cannot reach loopback");
    }
    outcome.assert_note("vmagent-node has no self-scrape: it listens on loopback");
}

#[test]
fn the_service_and_the_self_scrape_follow_moved_listeners() {
    let moved =
        "extraArgs: {httpListenAddr: ':9000'}, configReloaderExtraArgs: {http.listenAddr: ':9001'}";
    for (port, served) in [("", 9000), (", port: '8429'", 8429)] {
        let outcome = rendered(&resource("VMAgent", &format!("{AGENT}, {moved}{port}")));
        assert_eq!(
            outcome.container("Deployment", "vmagent-a", 0)["ports"][0]["containerPort"],
            9000
        );
        let ports =
            json!([{"name": "http", "port": served, "targetPort": "http", "protocol": "TCP"}]);
        assert_eq!(outcome.object("Service", "vmagent-a")["spec"]["ports"], ports);
        assert_eq!(
            outcome.object("VMServiceScrape", "vmagent-a")["spec"]["endpoints"][1]["targetPort"],
            9001
        );
    }
}

#[test]
fn a_bad_address_is_refused_at_its_field_with_the_reason() {
    for (spec, field, reason) in [
        ("port: '77777'", "spec.port", "between 1 and 65535"),
        ("extraArgs: {httpListenAddr: '::1:80'}", "spec.extraArgs.httpListenAddr", "brackets"),
        (
            "configReloaderExtraArgs: {http.listenAddr: random}",
            "spec.configReloaderExtraArgs.http.listenAddr",
            "no port",
        ),
        (
            "configReloaderExtraArgs: {http.listenAddr: ':8429'}",
            "spec.configReloaderExtraArgs.http.listenAddr",
            "same socket",
        ),
    ] {
        let refusals = refusals(&resource("VMAgent", &format!("{AGENT}, {spec}")));
        assert!(
            matches!(&refusals[..], [only] if only.starts_with(field) && only.contains(reason)),
            "{refusals:?}"
        );
    }
}

#[test]
fn ipv6_tls_and_a_prefix_reach_the_probes_and_the_reload() {
    let flags = "extraArgs: {httpListenAddr: '[::]:8429', tls: 'true', http.pathPrefix: /vm/}";
    let outcome = rendered(&resource("VMAgent", &format!("{AGENT}, {flags}")));
    let [agent, reloader] = [0, 1].map(|index| outcome.container("Deployment", "vmagent-a", index));
    assert_args(&agent, &["-enableTCP6=true"]);
    assert_eq!(
        agent["readinessProbe"]["httpGet"],
        json!({"path": "/vm/health", "port": "http", "scheme": "HTTPS"})
    );
    assert_args(&reloader, &["--reload-url=$(LISTENER_HTTP_URL)/vm/-/reload"]);
    assert!(
        reloader["env"]
            .as_array()
            .unwrap()
            .contains(&json!({"name": "LISTENER_HTTP_URL", "value": "https://[::1]:8429"}))
    );
}

#[test]
fn the_proxy_protocol_makes_probes_tcp_and_the_reloader_send_its_header() {
    let flags = "extraArgs: {httpListenAddr.useProxyProtocol: 'true'}";
    let outcome = rendered(&resource("VMAgent", &format!("{AGENT}, {flags}")));
    let [agent, reloader] = [0, 1].map(|index| outcome.container("Deployment", "vmagent-a", index));
    assert_eq!(agent["livenessProbe"]["tcpSocket"], json!({"port": "http"}));
    assert_args(&reloader, &["--proxy-protocol"]);
}

#[test]
fn an_alertmanagers_address_cannot_read_the_environment_of_those_who_select_it() {
    let alert = resource("VMAlert", "datasource: {url: 'http://a'}, notifier: {selector: {}}");
    for (prefix, is_taken) in [("/plain", true), ("/$(TOKEN)", false), ("/%{TOKEN}", false)] {
        let manager = resource("VMAlertmanager", &format!("routePrefix: '{prefix}'"));
        let outcome = judge(&format!("{alert}{manager}"), crate::OURS, &[]);
        let args = outcome.container("Deployment", "vmalert-a", 0)["args"].to_string();
        assert_eq!(args.contains(prefix), is_taken, "{args}");
    }
}
