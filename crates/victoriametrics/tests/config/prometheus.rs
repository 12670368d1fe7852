//! The fields and paths that only Prometheus has.

use portwarden_victoriametrics::config::{Generated, Parent, scrape_config};
use serde_json::{Value, json};

use crate::{
    ALL, Cluster, assert_verdicts, jobs, object, parse,
    programs::{dry_run, releases},
    read, text, verdicts,
};

fn monitor() -> Value {
    let spec = "{
        labelLimit: 50, bodySizeLimit: 1.5MB, targetLimit: 10, serviceDiscoveryRole: EndpointSlice,
        endpoints: [{port: a, enableHttp2: false}, {port: b, tlsConfig: {minVersion: TLS13}}]
    }";
    object("ServiceMonitor", "shop/web", spec)
}

fn rule() -> Value {
    let spec = "groups: [{name: a, query_offset: 1m, partial_response_strategy: warn, rules: [{alert: A, expr: up}]}]";
    object("PrometheusRule", "shop/web", spec)
}

fn unused(generated: &Generated) -> Vec<&str> {
    let (_, fields) = generated.notes[0].split_once(": ").unwrap();
    let mut fields: Vec<_> = fields.split(", ").collect();
    fields.sort_unstable();
    fields
}

#[test]
fn a_field_is_translated_if_possible_and_otherwise_noted() {
    let generated = Cluster::with(&[monitor()]).scrapes(ALL);
    let both = jobs(&generated);
    for job in &both {
        assert_eq!([&job["label_limit"], &job["max_scrape_size"]], [&json!(50), &json!("1572864")]);
        assert_eq!(job["kubernetes_sd_configs"][0]["role"], "endpointslice");
    }
    assert_eq!(
        [&both[0]["tls_config"], &both[1]["tls_config"]],
        [&Value::Null, &json!({"min_version": "TLS13"})]
    );
    assert_eq!(unused(&generated), ["spec.endpoints[0].enableHttp2", "spec.targetLimit"]);
    let older = Cluster::with(&[monitor()]).tag("v1.112.0").scrapes(ALL);
    assert!(
        unused(&older).contains(&"spec.labelLimit") && jobs(&older)[0]["label_limit"].is_null()
    );

    let generated = Cluster::with(&[rule()]).rules(ALL);
    assert_eq!(parse(text(&generated, "rules.yaml"))["groups"][0]["eval_delay"], "1m");
    assert_eq!(unused(&generated), ["spec.groups[0].partial_response_strategy"]);
}

#[test]
#[ignore = "needs vmagent and vmalert: cargo xtask test"]
fn the_programs_accept_the_equivalents() {
    let directory = tempfile::tempdir().unwrap();
    for (tag, programs) in releases() {
        for (child, program, name) in
            [(monitor(), "vmagent", "vmagent.yaml"), (rule(), "vmalert", "rules.yaml")]
        {
            let generated = Cluster::with(&[child]).tag(tag).generate();
            assert_eq!(verdicts(&generated), ["web: applied"]);
            let file = directory.path().join(name);
            std::fs::write(&file, text(&generated, name)).unwrap();
            dry_run(&format!("{programs}/{program}"), &file).unwrap();
        }
    }
}

#[test]
fn no_field_is_ignored_where_that_would_widen_access() {
    let good = object("PodMonitor", "shop/good", "podMetricsEndpoints: [{port: a}]");
    let cluster = Cluster::with(&[]).secret("shop/s", &[("token", "hunter2")]);
    assert_verdicts(&cluster, &good, "shop", "
        podMetricsEndpoints: [{proxyUrl: 'http://a', noProxy: b}] => applied
        podMetricsEndpoints: [{noProxy: b, bearerTokenSecret: {name: s, key: token}}] => applied
        podMetricsEndpoints: [{proxyUrl: 'http://a', noProxy: b, bearerTokenSecret: {name: s, key: token}}] => spec.podMetricsEndpoints[0].noProxy: has no equivalent
        podMetricsEndpoints: [{tlsConfig: {minVersion: TLS14}}] => spec.podMetricsEndpoints[0].tlsConfig.minVersion: is not a version
        podMetricsEndpoints: [{tlsConfig: {caFile: /etc/prometheus/secrets/a/ca}}] => applied
        podMetricsEndpoints: [{tlsConfig: {caFile: /etc/prometheus/secrets/../credentials/a}}] => spec.podMetricsEndpoints[0].tlsConfig.caFile: names a file that only
        podMetricsEndpoints: [{bearerTokenFile: /etc/prometheus/secrets/a/token}] => spec.podMetricsEndpoints[0].bearerTokenFile: sends a file of the agent
        {selector: {app: a}, podMetricsEndpoints: [{port: a}]} => spec.selector.app: Portwarden does not implement
        {targetLimit: 1, podMetricsEndpoints: [{honorLabels: 1}]} => spec.podMetricsEndpoints[0].honorLabels: must be true or false
    ");
}

#[test]
fn a_file_of_prometheus_is_read_from_where_the_agent_has_it() {
    let spec = "endpoints: [{bearerTokenFile: /etc/prometheus/secrets/a/token, tlsConfig: {caFile: /etc/prometheus/configmaps/b/ca}}]";
    let cluster = Cluster::with(&[object("ServiceMonitor", "monitoring/etcd", spec)]);
    let files = |mount_paths| {
        let parent = Parent { mount_paths, ..cluster.parent() };
        let generated =
            scrape_config(&parent, &read(&parse(ALL)).unwrap(), false, &cluster.observed);
        let job = &jobs(&generated.unwrap())[0];
        [job["bearer_token_file"].clone(), job["tls_config"]["ca_file"].clone()]
    };
    assert_eq!(files(&[]), ["/etc/vm/secrets/a/token", "/etc/vm/configs/b/ca"]);
    assert_eq!(
        files(&["/etc/prometheus/secrets/a"]),
        ["/etc/prometheus/secrets/a/token", "/etc/vm/configs/b/ca"]
    );
}
