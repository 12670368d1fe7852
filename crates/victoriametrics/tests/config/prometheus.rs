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
        endpoints: [{port: a, enableHttp2: true}, {port: b, tlsConfig: {minVersion: TLS13}}]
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

#[test]
fn a_setting_that_asks_for_what_vmagent_does_anyway_gets_no_note() {
    let notes = |spec| Cluster::with(&[object("PodMonitor", "shop/web", spec)]).scrapes(ALL).notes;
    let harmless = "{
        fallbackScrapeProtocol: PrometheusText0.0.4, scrapeProtocols: [PrometheusProto, OpenMetricsText1.0.0],
        targetLimit: 0, podMetricsEndpoints: [{enableHttp2: false, trackTimestampsStaleness: false}]
    }";
    assert_eq!(notes(harmless), [""; 0]);
    assert_eq!(notes("{scrapeProtocols: [PrometheusProto], podMetricsEndpoints: [{}]}").len(), 1);
}

#[test]
fn a_step_that_only_prometheus_takes_is_skipped_with_a_note() {
    let spec = "endpoints: [{metricRelabelings: [{action: drop, regex: a}, {action: drop, source_labels: [b]}]}]";
    let generated = Cluster::with(&[object("ServiceMonitor", "shop/web", spec)]).scrapes(ALL);
    assert_eq!(
        jobs(&generated)[0]["metric_relabel_configs"],
        json!([{"action": "drop", "source_labels": ["b"]}])
    );
    assert_eq!(unused(&generated), ["spec.endpoints[0].metricRelabelings[0]"]);
}

#[test]
fn a_probe_and_a_scrape_config_give_the_jobs_of_their_equivalents() {
    for (kind, theirs, ours) in [
        (
            "Probe",
            "{prober: {url: 'a:1', scheme: HTTPS, proxyUrl: 'http://b'}, module: c, params: [{name: d, values: [e]}],
              metricRelabelings: [{action: labeldrop, regex: f}], targets: {staticConfig: {static: [g]}}}",
            "{vmProberSpec: {url: 'a:1', scheme: https}, proxyURL: 'http://b', module: c, params: {d: [e]},
              metricRelabelConfigs: [{action: labeldrop, regex: f}], targets: {static: {targets: [g]}}}",
        ),
        (
            "ScrapeConfig",
            "{metricsPath: /a, scrapeInterval: 1m, enableCompression: false, relabelings: [{targetLabel: b}],
              kubernetesSDConfigs: [{role: Pod, attachMetadata: {node: true}, proxyUrl: 'http://c'}]}",
            "{path: /a, interval: 1m, vm_scrape_params: {disable_compression: true}, relabelConfigs: [{targetLabel: b}],
              kubernetesSDConfigs: [{role: pod, attach_metadata: {node: true}, proxyURL: 'http://c'}]}",
        ),
    ] {
        let theirs = Cluster::with(&[object(kind, "shop/web", theirs)]).scrapes(ALL);
        let ours = Cluster::with(&[object(&format!("VM{kind}"), "shop/web", ours)]).scrapes(ALL);
        assert_eq!(verdicts(&theirs), ["web: applied"]);
        assert_eq!((jobs(&theirs), theirs.notes), (jobs(&ours), ours.notes));
    }
}

#[test]
fn the_fields_of_a_discovery_are_translated_or_noted_too() {
    let spec = "{jobName: a, httpSDConfigs: [{url: 'http://a'}, {url: 'http://b', refreshInterval: 1m, tlsConfig: {minVersion: TLS13}}]}";
    let generated = Cluster::with(&[object("ScrapeConfig", "shop/web", spec)]).scrapes(ALL);
    assert_eq!(
        jobs(&generated)[0]["http_sd_configs"],
        json!([{"url": "http://a"}, {"url": "http://b", "tls_config": {"min_version": "TLS13"}}])
    );
    assert_eq!(unused(&generated), ["spec.httpSDConfigs[1].refreshInterval", "spec.jobName"]);
}

#[test]
fn a_fault_names_the_field_as_prometheus_has_it() {
    let cluster = Cluster::with(&[]).secret("shop/s", &[("token", "hunter2")]);
    let good = object("Probe", "shop/good", "{prober: {url: a}, targets: {ingress: {}}}");
    assert_verdicts(&cluster, &good, "shop", "
        targets: {ingress: {}} => spec.prober.url: is missing
        prober: {url: 1} => spec.prober.url: must be a string
        {prober: {url: a, proxyUrl: b}, targets: {ingress: {}}} => spec.prober.proxyUrl: is not a valid URL
        {prober: {url: a}, targets: {staticConfig: {static: ['']}}} => spec.targets.staticConfig.static[0]: is empty
        {prober: {url: a}, targets: {ingress: {selector: {app: a}}}} => spec.targets.ingress.selector.app: Portwarden does not
        {prober: {url: a, proxyUrl: 'http://b', noProxy: c}, targets: {ingress: {}}, bearerTokenSecret: {name: s, key: token}} => spec.prober.noProxy: has no equivalent
    ");
    assert_verdicts(&cluster, &object("ScrapeConfig", "shop/good", "{}"), "shop", "
        metricsPath: 1 => spec.metricsPath: must be a string
        ionosSDConfigs: [{datacenterID: a}] => spec.ionosSDConfigs: Portwarden does not implement
        dnsSDConfigs: [{names: [a], type: NS}] => spec.dnsSDConfigs[0].type: is not a value that vmagent has
        consulSDConfigs: [{proxyUrl: 'http://a', noProxy: b, tokenRef: {name: s, key: token}}] => spec.consulSDConfigs[0].noProxy: has no equivalent
    ");
}
