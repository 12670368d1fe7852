//! vmagent's config.

use std::collections::BTreeMap;

use portwarden_victoriametrics::config::NODE_SELECTOR_ANNOTATION;
use serde_json::{Value, json};

use crate::{ALL, Cluster, OLD, assert_verdicts, describe, jobs, object, parse, text, verdicts};

const WEB: &str =
    "{selector: {matchLabels: {app.kubernetes.io/name: web}}, endpoints: [{port: http}]}";

fn labelled(mut object: Value) -> Value {
    object["metadata"]["labels"] = json!({"team": "a"});
    object
}

pub fn on_control_plane() -> Value {
    let mut etcd = object(
        "VMStaticScrape",
        "monitoring/etcd",
        "targetEndpoints: [{targets: ['127.0.0.1:2381'], labels: {a: b}}]",
    );
    etcd["metadata"]["annotations"] =
        json!({NODE_SELECTOR_ANNOTATION: "node-role.kubernetes.io/control-plane, zone!=b"});
    etcd
}

fn one_of_each() -> Vec<Value> {
    vec![
        object("VMServiceScrape", "shop/service", WEB),
        object("PodMonitor", "shop/pod", "{jobLabel: app, podMetricsEndpoints: [{port: http}]}"),
        object("VMNodeScrape", "shop/node", "{port: 9100, selector: {matchLabels: {edge: ''}}}"),
        object(
            "VMStaticScrape",
            "shop/static",
            "{jobName: db, targetEndpoints: [{targets: ['db:9187']}]}",
        ),
        object(
            "VMProbe",
            "shop/probe",
            "{vmProberSpec: {url: 'prober:9115'}, targets: {ingress: {}}}",
        ),
        object("VMScrapeConfig", "shop/config", "consulSDConfigs: [{server: consul}]"),
        on_control_plane(),
    ]
}

fn summary(cluster: &Cluster) -> String {
    let generated = cluster.scrapes(ALL);
    format!("{}\n\n{}", verdicts(&generated).join("\n"), text(&generated, "vmagent.yaml"))
}

#[test]
fn each_kind_has_upstreams_job_names_and_labels() {
    insta::assert_snapshot!(summary(&Cluster::with(&one_of_each())));
}

#[test]
fn a_daemon_set_scrapes_its_own_node_and_says_what_it_leaves_out() {
    insta::assert_snapshot!(summary(&Cluster {
        daemon_set_mode: true,
        ..Cluster::with(&one_of_each())
    }));
}

#[test]
fn the_two_selectors_combine_as_upstreams_do() {
    let mut cluster = Cluster::with(&[
        object("VMServiceScrape", "monitoring/a", WEB),
        labelled(object("VMServiceScrape", "monitoring/b", WEB)),
        object("VMServiceScrape", "shop/c", WEB),
        labelled(object("VMServiceScrape", "shop/d", WEB)),
    ]);
    cluster
        .observed
        .namespaces
        .insert("shop".into(), BTreeMap::from([("tier".into(), "web".into())]));
    for (settings, expected) in [
        ("{}", ""),
        (ALL, "abcd"),
        ("serviceScrapeSelector: {}", "ab"),
        ("{selectAllByDefault: true, serviceScrapeSelector: {matchLabels: {team: a}}}", "b"),
        ("serviceScrapeNamespaceSelector: {}", "abcd"),
        ("serviceScrapeNamespaceSelector: {matchLabels: {tier: web}}", "cd"),
        (
            "serviceScrapeNamespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}",
            "ab",
        ),
        (
            "{serviceScrapeNamespaceSelector: {}, serviceScrapeSelector: {matchLabels: {team: a}}}",
            "bd",
        ),
    ] {
        let names: String = cluster
            .scrapes(settings)
            .verdicts
            .into_iter()
            .map(|verdict| verdict.child.name)
            .collect();
        assert_eq!(names, expected, "{settings}");
    }
}

#[test]
fn each_pair_of_selectors_takes_its_own_kinds() {
    let mut objects = one_of_each();
    objects.pop();
    let cluster = Cluster::with(&objects);
    let stems =
        ["serviceScrape", "podScrape", "nodeScrape", "staticScrape", "probe", "scrapeConfig"];
    for (stem, object) in stems.into_iter().zip(&objects) {
        let taken = cluster.scrapes(&format!("{stem}NamespaceSelector: {{}}")).verdicts;
        assert_eq!(
            json!(taken.iter().map(|verdict| verdict.child.kind.as_str()).collect::<Vec<_>>()),
            json!([object["kind"]])
        );
        let narrowed =
            format!("{{{stem}NamespaceSelector: {{}}, {stem}Selector: {{matchLabels: {{a: b}}}}}}");
        assert_eq!(cluster.scrapes(&narrowed).verdicts, []);
    }
}

#[test]
fn the_parent_sets_the_global_section() {
    let global = |settings| {
        parse(text(&Cluster::with(&[]).scrapes(settings), "vmagent.yaml"))["global"].clone()
    };
    assert_eq!(global("externalLabelName: ''"), json!({"scrape_interval": "30s"}));
    assert_eq!(
        global(
            "{scrapeInterval: 1m, scrapeTimeout: 5s, externalLabelName: agent, externalLabels: {a: b}}"
        ),
        json!({"scrape_interval": "1m", "scrape_timeout": "5s", "external_labels": {"a": "b", "agent": "monitoring/main"}})
    );
}

#[test]
fn the_parents_own_jobs_keep_their_meaning() {
    let inline =
        "- {job_name: 7, honor_labels: yes, params: {v: [1.10, no]}, metrics_path: '/%{POD}'}";
    let settings = json!({"inlineScrapeConfig": inline, "additionalScrapeConfigs": {"name": "more", "key": "jobs"}});
    let cluster = Cluster::with(&[]).secret("monitoring/more", &[("jobs", "- job_name: more")]);
    let generated = cluster.try_scrapes(&settings).unwrap();
    let first = json!({"job_name": "7", "honor_labels": true, "params": {"v": ["1.10", "no"]}, "metrics_path": "/%{POD}"});
    assert_eq!(jobs(&generated), [first, json!({"job_name": "more"})]);
    assert!(text(&generated, "vmagent.yaml").contains("%{POD}"));
    assert!(generated.holds_credentials());
}

#[test]
fn a_fault_of_the_parent_refuses_the_parent() {
    for (settings, expected) in [
        ("scrapeInterval: soon", "spec.scrapeInterval: \"soon\" is not a duration"),
        ("inlineScrapeConfig: 'job_name: a'", "spec.inlineScrapeConfig: is not a list of jobs"),
        (
            "inlineScrapeConfig: \"- a\\n- 'b\"",
            "spec.inlineScrapeConfig: is not valid YAML at line 2",
        ),
        (
            "inlineScrapeConfig: '[{scheme: http}]'",
            "spec.inlineScrapeConfig: job 1 has no `job_name`",
        ),
        (
            "inlineScrapeConfig: '[{job_name: a}, {job_name: a}]'",
            "spec.inlineScrapeConfig: gives a job the same name as job 1 of inlineScrapeConfig does",
        ),
        (
            "probeSelector: {matchExpressions: [{key: a, operator: Is}]}",
            "spec.probeSelector.matchExpressions: has an expression that is not valid",
        ),
    ] {
        assert_eq!(
            describe(&Cluster::with(&[]).try_scrapes(&parse(settings)).unwrap_err()[0]),
            expected
        );
    }
}

#[test]
fn a_bad_scrape_is_skipped_and_the_rest_apply() {
    assert_verdicts(&Cluster::with(&[]).tag(OLD), &object("VMNodeScrape", "shop/good", "{}"), "monitoring", "
        interval: 1h30m => applied
        interval: 5 minutes => spec.interval: \"5 minutes\" is not a duration
        scheme: ftp => spec.scheme: is not a scheme
        port: metrics => spec.port: is not a port number
        proxyURL: 'http://user:hunter2@[' => spec.proxyURL: is not a valid URL
        selector: {matchLabels: {a: 'b|.*'}} => spec.selector: has a key or value that no label can have
        relabelConfigs: [{action: Keep, sourceLabels: [a], regex: true}] => applied
        relabelConfigs: [{action: kep}] => spec.relabelConfigs[0].action: is not a relabeling action
        relabelConfigs: [{action: keep}] => spec.relabelConfigs[0].sourceLabels: is needed by the action keep
        relabelConfigs: [{action: hashmod, sourceLabels: [a], targetLabel: b}] => spec.relabelConfigs[0].modulus: is needed
        relabelConfigs: [{action: keep_if_equal, sourceLabels: [a]}] => spec.relabelConfigs[0].sourceLabels: has nothing to compare
        relabelConfigs: [{targetLabel: a, match: b}] => spec.relabelConfigs[0].match: cannot be used with the action replace
        relabelConfigs: [{action: keepequal, targetLabel: a}] => spec.relabelConfigs[0].action: v1.79 of the program does not support
        metricRelabelConfigs: [{action: labeldrop, regex: '(a'}] => spec.metricRelabelConfigs[0].regex: is not a valid regular
        metricRelabelConfigs: [{action: drop, if: 'a{b}'}] => spec.metricRelabelConfigs[0].if: is not a series selector
        max_scrape_size: 1MiB => spec.max_scrape_size: v1.79 of the program does not support this field
        vm_scrape_params: {headers: [a]} => spec.vm_scrape_params.headers[0]: is not a header
        {sampleLimit: 1, vm_scrape_params: {stream_parse: true}} => spec.vm_scrape_params.stream_parse: v1.79
        {bearerTokenFile: /a, authorization: {credentialsFile: /b}} => spec: authenticates in more than one way
        basicAuth: {password_file: /a} => spec.basicAuth.username: is missing
        tlsConfig: {certFile: /a} => spec.tlsConfig: has only one of a client certificate and its key
    ");
}

#[test]
fn of_a_monitor_and_its_converted_copy_the_older_stays() {
    let mut objects =
        [object("ServiceMonitor", "shop/web", WEB), object("VMServiceScrape", "shop/web", WEB)];
    objects[0]["metadata"]["creationTimestamp"] = json!("2026-02-01T00:00:00Z");
    objects[1]["metadata"]["creationTimestamp"] = json!("2026-01-01T00:00:00Z");
    let same = Cluster::with(&objects).scrapes(ALL);
    assert_eq!(verdicts(&same), ["web: applied"; 2]);
    assert_eq!(jobs(&same).len(), 1);

    objects[0]["spec"]["jobLabel"] = json!("app");
    let generated = Cluster::with(&objects).scrapes(ALL);
    assert_eq!(
        verdicts(&generated),
        [
            "web: applied",
            "web: metadata.name: gives a job the same name as VMServiceScrape shop/web does"
        ]
    );
    assert_eq!(jobs(&generated).len(), 1);
}

#[test]
fn an_object_with_nothing_to_scrape_gets_a_note() {
    for (kind, spec) in [
        ("ServiceMonitor", "endpoints: []"),
        ("VMPodScrape", "{}"),
        ("VMStaticScrape", "targetEndpoints: [{targets: []}]"),
        ("Probe", "{prober: {url: a}, targets: {staticConfig: {static: []}}}"),
    ] {
        let generated = Cluster::with(&[object(kind, "shop/web", spec)]).scrapes(ALL);
        assert_eq!(
            (verdicts(&generated), jobs(&generated).len()),
            (vec!["web: applied".into()], 0)
        );
        assert_eq!(generated.notes, [format!("{kind} shop/web lists nothing to scrape")]);
    }
}

#[test]
fn five_thousand_scrapes_give_one_config_whatever_their_order() {
    let template = object("VMServiceScrape", "shop/web", WEB);
    let objects = (0..5000).map(|index| {
        let mut object = template.clone();
        object["metadata"] =
            json!({"name": format!("web-{index}"), "namespace": format!("team-{}", index % 50)});
        object
    });
    let mut cluster = Cluster::with(&objects.collect::<Vec<_>>());
    let generated = cluster.scrapes(ALL);
    assert_eq!(text(&generated, "vmagent.yaml").matches("job_name").count(), 5000);
    cluster.observed.children.reverse();
    assert!(cluster.scrapes(ALL).files().eq(generated.files()));
}
