//! VMAlert, VMAlertmanager and VMAuth, which read the rules, the routes and the users.

use std::{collections::BTreeMap, io::Read, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use portwarden_model::names::CREDENTIALS_ANNOTATION;
use portwarden_victoriametrics::{
    Bundle, Defaults, Observed, ParentKind,
    config::{Child, Kind, Outcome},
};
use portwarden_workload::{Fault, Input};
use serde_json::{Value, json};

use crate::{Cluster, describe, object, parse, rules};

const STORE: &str = "datasource: {url: 'http://store'}";

fn resource(spec: &str) -> Value {
    json!({"metadata": {"name": "main", "namespace": "monitoring", "labels": {"team": "a"}}, "spec": parse(spec)})
}

fn seeing(cluster: Cluster) -> Observed {
    let mut observed = Observed::new(Defaults::default(), "portwarden:1".into());
    observed.config = cluster.observed;
    observed
}

fn try_render(kind: ParentKind, spec: &str, observed: &Observed) -> Result<Bundle, Vec<Fault>> {
    kind.render(&resource(spec), observed).0
}

fn render(kind: ParentKind, spec: &str) -> Bundle {
    try_render(kind, spec, &seeing(Cluster::with(&[]))).unwrap()
}

fn refusal(kind: ParentKind, spec: &str) -> String {
    describe(&try_render(kind, spec, &seeing(Cluster::with(&[]))).err().unwrap()[0])
}

fn find<'a>(bundle: &'a Bundle, kind: &str) -> &'a Value {
    &bundle.all_objects().find(|object| object.json["kind"] == kind).unwrap().json
}

fn program(bundle: &Bundle) -> &Value {
    let pod =
        bundle.all_objects().find_map(|object| object.json.pointer("/spec/template/spec")).unwrap();
    &pod["containers"][0]
}

fn flag<'a>(bundle: &'a Bundle, name: &str) -> Vec<&'a str> {
    let arguments = program(bundle)["args"].as_array().unwrap().iter().filter_map(Value::as_str);
    arguments
        .filter_map(|argument| {
            argument.trim_start_matches('-').strip_prefix(name)?.strip_prefix('=')
        })
        .collect()
}

fn ports(list: &Value, number: &str) -> Vec<String> {
    let describe = |port: &Value| format!("{} {}", port["name"].as_str().unwrap(), port[number]);
    list["ports"].as_array().unwrap().iter().map(describe).collect()
}

fn file(bundle: &Bundle, name: &str) -> Value {
    let packed = BASE64_STANDARD
        .decode(find(bundle, "Secret")["data"][format!("{name}.gz")].as_str().unwrap())
        .unwrap();
    let mut text = String::new();
    flate2::read::GzDecoder::new(packed.as_slice()).read_to_string(&mut text).unwrap();
    parse(&text)
}

#[test]
fn the_gossip_port_has_one_source() {
    for address in [":9095", "[$(POD_IP)]:9095"] {
        let spec =
            format!("{{replicaCount: 2, extraArgs: {{cluster.listen-address: '{address}'}}}}");
        let bundle = render(ParentKind::VMAlertmanager, &spec);
        assert_eq!(
            ports(program(&bundle), "containerPort"),
            ["web 9093", "mesh-tcp 9095", "mesh-udp 9095"]
        );
        assert_eq!(
            ports(&find(&bundle, "Service")["spec"], "port"),
            ["http 9093", "tcp-mesh 9095", "udp-mesh 9095"]
        );
        assert_eq!(flag(&bundle, "cluster.advertise-address"), ["[$(POD_IP)]:9095"]);
        assert_eq!(
            flag(&bundle, "cluster.peer"),
            [0, 1].map(|n| format!("vmalertmanager-main-{n}.vmalertmanager-main.monitoring:9095"))
        );
    }
}

#[test]
fn a_lone_alertmanager_holds_no_gossip_port_and_keeps_upstreams_disk() {
    let bundle = render(
        ParentKind::VMAlertmanager,
        "{routePrefix: /am, storage: {volumeClaimTemplate: {}}}",
    );
    assert_eq!(ports(program(&bundle), "containerPort"), ["web 9093"]);
    assert_eq!(flag(&bundle, "cluster.listen-address"), [""]);
    assert_eq!(program(&bundle)["readinessProbe"]["httpGet"]["path"], "/am/-/healthy");
    let mount = json!({"name": "vmalertmanager-main-db", "mountPath": "/alertmanager", "subPath": "alertmanager-db"});
    assert!(program(&bundle)["volumeMounts"].as_array().unwrap().contains(&mount));
}

#[test]
fn templates_join_the_users_config_without_changing_it() {
    let config = "{route: {match: {paged: no}}, global: {smtp_auth_password: 0123, smtp_require_tls: no}, templates: [own]}";
    let cluster = Cluster::with(&[])
        .secret("monitoring/mine", &[("alertmanager.yaml", config)])
        .input(Input::config_map, "monitoring/texts", Some(&[("a", "text")]));
    let spec = "{configSecret: mine, templates: [{name: texts, key: a}], selectAllByDefault: true}";
    let bundle = try_render(ParentKind::VMAlertmanager, spec, &seeing(cluster)).unwrap();
    assert_eq!(
        file(&bundle, "alertmanager.yaml"),
        json!({
            "route": {"match": {"paged": "no"}},
            "global": {"smtp_auth_password": "0123", "smtp_require_tls": false},
            "templates": ["own", "/etc/alertmanager/config/template-0.tmpl"],
        })
    );
    assert_eq!(find(&bundle, "Secret")["metadata"]["annotations"][CREDENTIALS_ANNOTATION], "true");
}

#[test]
fn alerts_go_to_every_replica_that_a_selector_finds() {
    let mut observed = seeing(Cluster::with(&[]));
    observed
        .config
        .children
        .push(Arc::new(Child::from_json(&object("VMRule", "shop/down", rules::DOWN)).unwrap()));
    observed.set_backends(
        ParentKind::VMAlertmanager
            .backends(&resource("{replicaCount: 2, port: 9000}"), &Defaults::default()),
    );
    let with = |team| {
        let selector = format!("{{labelSelector: {{matchLabels: {{team: {team}}}}}}}");
        let spec = format!(
            "{{{STORE}, selectAllByDefault: true, extraArgs: {{rule: /own}}, notifiers: [{{selector: {selector}}}]}}"
        );
        try_render(ParentKind::VMAlert, &spec, &observed).unwrap()
    };
    let found = with("a");
    let urls = [0, 1]
        .map(|n| format!("http://vmalertmanager-main-{n}.vmalertmanager-main.monitoring:9000"));
    assert_eq!(flag(&found, "notifier.url"), [urls.join(",")]);
    assert_eq!(flag(&found, "rule"), ["/own", "/etc/vmalert/rules-out/rules*.yaml"]);
    assert_eq!(file(&found, "rules.yaml"), parse(rules::DOWN));
    assert!(matches!(with("b").verdicts[0].outcome, Outcome::LeftOut(_)));
}

#[test]
fn vmauth_is_probed_on_its_internal_port_and_reached_on_the_other() {
    let spec = "{internalListenPort: 8426, useProxyProtocol: true, ingress: {tlsHosts: [a.test], tlsSecretName: tls}}";
    let bundle = render(ParentKind::VMAuth, spec);
    assert_eq!(ports(program(&bundle), "containerPort"), ["http 8427", "internal 8426"]);
    assert_eq!(program(&bundle)["readinessProbe"]["httpGet"]["port"], "internal");
    let backend = json!({"service": {"name": "vmauth-main", "port": {"name": "http"}}});
    assert_eq!(
        find(&bundle, "Ingress")["spec"],
        json!({
            "rules": [{"host": "a.test", "http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}}],
            "tls": [{"secretName": "tls", "hosts": ["a.test"]}],
        })
    );
}

#[test]
fn what_could_not_run_is_refused_by_its_field() {
    use ParentKind::{VMAlert, VMAlertmanager, VMAuth};
    for (kind, spec, expected) in [
        (VMAlert, "{}", "spec.datasource.url: the URL is missing"),
        (
            VMAlert,
            &format!("{{{STORE}, notifiers: [{{}}]}}"),
            "spec.notifiers[0]: the notifier has neither",
        ),
        (
            VMAlertmanager,
            "configRawYaml: 'receivers: []'",
            "spec.configRawYaml: the config has no `route`",
        ),
        (
            VMAlertmanager,
            "configSecret: vmalertmanager-main-config",
            "spec.configSecret: the generated Secret has this name",
        ),
        (
            VMAlertmanager,
            "{replicaCount: 2, extraArgs: {cluster.listen-address: '127.0.0.1:9094'}}",
            "spec.extraArgs.cluster.listen-address: its peers",
        ),
        (
            VMAlertmanager,
            "webConfig: {tls_server_config: {cert_file: /a}}",
            "spec.webConfig.tls_server_config: the certificate or",
        ),
        (
            VMAuth,
            "ingress: {tlsSecretName: a}",
            "spec.ingress.tlsHosts: tlsHosts and tlsSecretName need each other",
        ),
    ] {
        let refusal = refusal(kind, spec);
        assert!(refusal.starts_with(expected), "{refusal}");
    }
}

#[test]
fn selectors_name_the_children_that_can_affect_a_parent() {
    let team = BTreeMap::from([("team".to_owned(), "a".to_owned())]);
    // An unlabelled and a labelled user beside the parent, then one in an unlabelled and one in a labelled namespace.
    let none = BTreeMap::new();
    let users = [
        ("monitoring", &none, &none),
        ("monitoring", &team, &none),
        ("x", &team, &none),
        ("y", &none, &team),
    ];
    for (spec, expected) in [
        ("{}", [false; 4]),
        ("selectAllByDefault: true", [true; 4]),
        ("user_selector: {matchLabels: {team: a}}", [false, true, false, false]),
        ("userNamespaceSelector: {matchLabels: {team: a}}", [false, false, false, true]),
        ("{selectAllByDefault: true, configSecret: own}", [false; 4]),
        ("paused: true", [true; 4]),
        ("userSelector: 7", [true; 4]),
        ("userSelector: {matchExpressions: [{key: a, operator: Near}]}", [true; 4]),
    ] {
        let selectors = ParentKind::VMAuth.selectors(&resource(spec));
        let selected = users.map(|(namespace, labels, of_namespace)| {
            selectors.matches(Kind::VMUser, namespace, labels, Some(of_namespace))
        });
        assert_eq!(selected, expected, "{spec}");
        assert!(!selectors.matches(Kind::VMRule, "monitoring", &team, None), "{spec}");
    }
}
