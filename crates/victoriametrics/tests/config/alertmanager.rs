//! Alertmanager's config, from the parent's own and from VMAlertmanagerConfig objects. The real `amtool` judges it.

use std::{collections::BTreeMap, fs, io::Read, path::Path, process::Command};

use flate2::{Compression, bufread::GzEncoder};
use portwarden_victoriametrics::{
    Defaults, Observed, ParentKind,
    config::{BaseConfig, Child, Generated, Ledger, PodReport, Pods, ROUTING_FILE, routing_config},
};
use portwarden_workload::{Fault, Input};
use serde_json::{Value, json};

use crate::{ALL, Cluster, describe, fields::pem, object, parse, read, text, verdicts};

const KIND: &str = "VMAlertmanagerConfig";
const BASE: &str = "# Mine.\nroute: {receiver: rest, routes: [{receiver: first, matchers: [first=yes]}]}\nreceivers: [{name: rest}, {name: first}]\n";
const HOOK: &str = "{route: {receiver: hook}, receivers: [{name: hook, webhook_configs: [{url: 'http://hook.invalid'}]}]}";

fn try_routing(cluster: &Cluster, settings: &str, base: &str) -> Result<Generated, Fault> {
    let field = "/spec/configRawYaml";
    let base = BaseConfig { text: base, field, is_placeholder: false, holds_credentials: false };
    routing_config(&cluster.parent(), &read(&parse(settings)).unwrap(), base, &cluster.observed)
}

fn routing(cluster: &Cluster, settings: &str) -> Generated {
    try_routing(cluster, settings, BASE).unwrap()
}

fn config(generated: &Generated) -> Value {
    parse(text(generated, ROUTING_FILE))
}

/// A spec with one receiver, which has these keys.
fn notifying(keys: &str) -> String {
    format!("{{route: {{receiver: r}}, receivers: [{{name: r, {keys}}}]}}")
}

/// Runs `amtool` in a directory that has the files. The last argument is followed by the config's name.
fn amtool(generated: &Generated, directory: &Path, arguments: &[&str]) -> Result<String, String> {
    for (name, text) in generated.files() {
        fs::write(directory.join(name), text).unwrap();
    }
    let mut command = Command::new("amtool");
    let output = command.args(arguments).arg(ROUTING_FILE).current_dir(directory).output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    let said = text(&output.stdout);
    if output.status.success() { Ok(said) } else { Err(said + &text(&output.stderr)) }
}

/// The receivers that get an alert with these labels.
fn receivers_of(generated: &Generated, labels: &[&str]) -> String {
    let arguments = [&["config", "routes", "test"], labels, &["--config.file"]].concat();
    amtool(generated, tempfile::tempdir().unwrap().path(), &arguments).unwrap()
}

/// Checks each `SPEC => START OF THE VERDICT` beside a good object, which must not suffer.
fn assert_verdicts(namespace: &str, settings: &str, base: &str, cases: &str) {
    let good = object(KIND, "good/hook", HOOK);
    let data = [("token", "hunter2"), ("url", "http://hunter2.invalid"), ("empty", "")];
    let mut cluster = Cluster::with(std::slice::from_ref(&good))
        .secret(&format!("{namespace}/keys"), &data)
        .secret("good/theirs", &data)
        .input(Input::secret, &format!("{namespace}/theirs"), None);
    let alone = try_routing(&cluster, settings, base).unwrap();
    for case in cases.trim().lines() {
        let (spec, expected) = case.trim().split_once(" => ").unwrap();
        let is_receiver = spec.split_once(':').unwrap().0.ends_with("_configs");
        let spec = if is_receiver { notifying(spec) } else { spec.to_owned() };
        cluster
            .replace_children(&[good.clone(), object(KIND, &format!("{namespace}/tried"), &spec)]);
        let generated = try_routing(&cluster, settings, base).unwrap();
        let verdict = verdicts(&generated)[1].replace("spec.receivers[0].", "");
        assert!(verdict.starts_with(&format!("tried: {expected}")), "{case}\n{verdict}");
        assert!(!verdict.contains("hunter2"), "{verdict}");
        assert_eq!(generated.files().eq(alone.files()), expected != "applied", "{case}");
    }
}

#[test]
#[ignore = "needs amtool: cargo xtask test"]
fn amtool_accepts_every_receiver_in_both_kinds() {
    let directory = tempfile::tempdir().unwrap();
    let pair = rcgen::generate_simple_self_signed(["example.test".into()]).unwrap();
    let cert = pem("CERTIFICATE", pair.cert.der());
    let key = pem("PRIVATE KEY", &pair.signing_key.serialize_der());
    let data =
        [("token", "hunter2\n"), ("url", "http://a.invalid\n"), ("cert", &cert), ("key", &key)];
    let specs = parse(include_str!("receivers.yaml"));
    let objects = [(KIND, "shop/ours"), ("AlertmanagerConfig", "shop/theirs")]
        .map(|(kind, name)| object(kind, name, &specs[kind].to_string()));
    let cluster = Cluster::with(&objects).tag("v0.25.0").secret("shop/keys", &data);
    let mut cluster = cluster.input(Input::config_map, "shop/keys", Some(&data));
    cluster.directory = directory.path().to_str().unwrap().into();

    let generated = routing(&cluster, ALL);
    assert_eq!(verdicts(&generated), ["ours: applied", "theirs: applied"]);
    let said = amtool(&generated, directory.path(), &["check-config"]).unwrap();
    assert!(said.contains("4 receivers") && said.contains("2 inhibit rules"), "{said}");
    assert!(generated.holds_credentials());
    let lacking = "spec.receivers[0].pushoverConfigs[0].ttl";
    assert_eq!(
        generated.notes,
        [format!(
            "AlertmanagerConfig shop/theirs runs without these Prometheus-only fields: {lacking}"
        )]
    );
    let newer = routing(&cluster.tag("v0.27.0"), ALL);
    let pushover =
        json!({"user_key": "hunter2", "token": "hunter2", "url_title": "a", "ttl": "1h"});
    assert_eq!(config(&newer)["receivers"][3]["pushover_configs"], json!([pushover]));
}

#[test]
fn a_child_is_merged_as_upstream_merges_it() {
    let spec = "
        route: {receiver: a, matchers: [x=y], routes: [{receiver: a, mute_time_intervals: [t]}]}
        receivers: [{name: a}]
        inhibit_rules: [{source_matchers: [s=1], equal: [e]}]
        time_intervals: [{name: t, time_intervals: [{weekdays: [monday]}, {times: []}]}]";
    let own = "namespace = \"shop\"";
    let nested = json!({"receiver": "shop-web-a", "mute_time_intervals": ["shop-web-t"]});
    assert_eq!(
        config(&routing(&Cluster::with(&[object(KIND, "shop/web", spec)]), ALL)),
        json!({
            "route": {"receiver": "rest", "routes": [
                {"receiver": "first", "matchers": ["first=yes"]},
                {"receiver": "shop-web-a", "matchers": ["x=y", own], "continue": true, "routes": [nested]},
            ]},
            "receivers": [{"name": "rest"}, {"name": "first"}, {"name": "shop-web-a"}],
            "inhibit_rules": [{"source_matchers": ["s=1", own], "target_matchers": [own], "equal": ["e"]}],
            "time_intervals": [{"name": "shop-web-t", "time_intervals": [{"weekdays": ["monday"]}]}],
        })
    );
}

#[test]
#[ignore = "needs amtool: cargo xtask test"]
fn amtool_routes_each_alert_to_its_own_namespace() {
    let mut objects = ["shop/b", "shop/a", "bank/a"].map(|name| object(KIND, name, HOOK));
    // The order is that of the names, whichever is older.
    objects[0]["metadata"]["creationTimestamp"] = json!("2020-01-01T00:00:00Z");
    let cluster = Cluster::with(&objects);
    for (settings, labels, expected) in [
        ("", &["namespace=shop"][..], "shop-a-hook,shop-b-hook"),
        ("", &["namespace=other"], "rest"),
        ("", &["namespace=shop", "first=yes"], "first"),
        ("disableRouteContinueEnforce: true", &["namespace=shop"], "shop-a-hook"),
        ("disableNamespaceMatcher: true", &["a=b"], "bank-a-hook,shop-a-hook,shop-b-hook"),
        ("enforcedNamespaceLabel: tenant", &["namespace=shop", "tenant=bank"], "bank-a-hook"),
        ("enforcedTopRouteMatchers: [env=live]", &["namespace=bank"], "rest"),
        ("enforcedTopRouteMatchers: [env=live]", &["namespace=bank", "env=live"], "bank-a-hook"),
    ] {
        let generated = routing(&cluster, &format!("{{{ALL}, {settings}}}"));
        assert_eq!(receivers_of(&generated, labels), expected, "{settings}");
    }
}

#[test]
fn a_matcher_may_be_text_or_parts_in_either_kind() {
    let matchers = r#"[a=b, {name: c, value: 'd"', matchType: '!='}, {name: e, value: f}, {name: g}, {h="i", j="k"}]"#;
    let spec =
        format!("{{route: {{receiver: r, matchers: {matchers}}}, receivers: [{{name: r}}]}}");
    for kind in [KIND, "AlertmanagerConfig"] {
        let generated = routing(&Cluster::with(&[object(kind, "shop/web", &spec)]), ALL);
        assert_eq!(
            config(&generated)["route"]["routes"][1]["matchers"],
            json!([
                "a=b",
                r#"c!="d\"""#,
                r#"e=~"f""#,
                r#"g="""#,
                r#"{h="i",j="k"}"#,
                r#"namespace = "shop""#
            ])
        );
    }
}

#[test]
fn the_parents_config_stays_verbatim_until_a_child_adds_to_it() {
    let nobody = routing(&Cluster::with(&[]), ALL);
    assert_eq!(nobody.files().collect::<Vec<_>>(), [(ROUTING_FILE, BASE)]);
    assert!(nobody.proposal.is_none());
    let refused = routing(&Cluster::with(&[object(KIND, "shop/web", "route: {}")]), ALL);
    assert!(refused.files().eq(nobody.files()));
}

#[test]
fn what_is_certainly_wrong_is_refused_by_its_path() {
    let cases = r#"
        route: {receiver: rest} => spec.route.receiver: this object has no receiver "rest"
        route: {group_wait: 1s} => spec.route: has no `receiver`
        {route: {receiver: r, routes: [{routes: [{receiver: x}]}]}, receivers: [{name: r}]} => spec.route.routes[0].routes[0].receiver: this
        {route: {receiver: r, mute_time_intervals: [r]}, receivers: [{name: r}]} => spec.route.mute_time_intervals[0]: this object has no time
        route: {routes: [null]} => spec.route.routes[0]: must be a mapping
        route: {match: {a: b}} => spec.route.match: Portwarden does not implement
        route: {group_wait: 1.5h} => spec.route.group_wait: "1.5h" is not a duration
        route: {group_wait: 1s1m} => spec.route.group_wait: "1s1m" is not a duration
        route: {group_wait: 30} => spec.route.group_wait: "30" is not a duration
        route: {repeat_interval: 0m} => spec.route.repeat_interval: is zero
        route: {matchers: [severity]} => spec.route.matchers[0]: is not a matcher
        route: {matchers: ['a="b']} => spec.route.matchers[0]: is not a matcher
        route: {matchers: ['a=~"(b"']} => spec.route.matchers[0]:
        route: {matchers: [{name: a, matchType: '=='}]} => spec.route.matchers[0].matchType: is not an operator
        inhibit_rules: [{source_matchers: ['"a=b"="c,d", e=~"\\d",']}] => applied
        receivers: [{name: r}, {name: r}] => spec.receivers[1].name: is also the name of an earlier receiver
        receivers: [{webhook_configs: []}] => spec.receivers[0]: has no `name`
        receivers: {name: r} => spec.receivers: must be a list
        webhok_configs: [{url: 'http://a'}] => webhok_configs: Portwarden does not implement
        webhook_configs: [{}] => webhook_configs[0]: has no `url`
        webhook_configs: [{url: hunter2}] => webhook_configs[0].url: is not a valid URL
        webhook_configs: [{url_secret: {name: keys, key: token}}] => webhook_configs[0].url_secret: is not a valid URL
        webhook_configs: [{url_secret: {name: keys, key: empty}}] => webhook_configs[0]: has no `url`
        webhook_configs: [{url_secret: {name: keys, key: no-such}}] => webhook_configs[0].url_secret: key no-such of
        webhook_configs: [{url: 'http://a', url_secret: {name: keys, key: url}}] => webhook_configs[0].url_secret: gives `url` a second
        webhook_configs: [{url: 'http://a', send_resolved: 'yes'}] => webhook_configs[0].send_resolved: must be true or false
        webhook_configs: [{url: 'http://a', http_config: {basic_auth: {}, bearer_token_secret: {key: ''}}}] => applied
        webhook_configs: [{url: 'http://a', http_config: {basic_auth: {password: hunter2}}}] => webhook_configs[0].http_config.basic_auth.password: must refer
        webhook_configs: [{url: 'http://a', http_config: {tls_config: {ca: {secret: {name: keys, key: token}}}}}] => webhook_configs[0].http_config.tls_config.ca: holds no
        slack_configs: [{channel: a}] => slack_configs[0]: has no `api_url`
        webhook_configs: [{url_secret: {name: unseen, key: url}}] => unknown"#;
    assert_verdicts("shop", ALL, BASE, cases);
}

#[test]
fn a_child_reads_only_its_own_secrets_and_no_file() {
    let http = "webhook_configs: [{url: 'http://a', http_config:";
    let files = [
        format!(
            "{http} {{bearer_token_file: /a}}}}] => webhook_configs[0].http_config.bearer_token_file"
        ),
        format!(
            "{http} {{tlsConfig: {{caFile: /a}}}}}}] => webhook_configs[0].http_config.tlsConfig.caFile"
        ),
        format!(
            "{http} {{http_headers: {{A: {{files: [/a]}}}}}}}}] => webhook_configs[0].http_config.http_headers.A.files[0]"
        ),
        "incidentio_configs: [{url_file: /a}] => incidentio_configs[0].url_file".to_owned(),
    ];
    for case in &files {
        assert_verdicts("shop", ALL, BASE, &format!("{case}: names a file, which only"));
        let deny = format!("{{{ALL}, arbitraryFSAccessThroughSMs: {{deny: true}}}}");
        assert_verdicts("monitoring", &deny, BASE, &format!("{case}: names a file, which `arb"));
        let spec = case.split_once(" => ").unwrap().0;
        assert_verdicts("monitoring", ALL, BASE, &format!("{spec} => applied"));
    }
    let cases = "
        webhook_configs: [{url_secret: {name: theirs, key: url}}] => webhook_configs[0].url_secret: Secret theirs does not exist in namespace shop
        webhook_configs: [{url_secret: {name: theirs, key: url, namespace: good}}] => webhook_configs[0].url_secret.namespace: Portwarden";
    assert_verdicts("shop", ALL, BASE, cases);
}

#[test]
fn the_global_credentials_go_only_to_the_global_hosts() {
    let global = "global:
  smtp_smarthost: mail:25
  smtp_from: a
  smtp_auth_password_file: /a
  opsgenie_api_key: hunter2
  slack_api_url: https://slack.invalid/hunter2
  http_config: {bearer_token: hunter2, proxy_url: 'http://proxy', tls_config: {ca_file: /a, key_file: /b}}\n";
    let base = format!("{global}{BASE}");
    let cases = "
        email_configs: [{to: a}] => applied
        email_configs: [{to: a, smarthost: 'mail:25'}] => applied
        email_configs: [{to: a, smarthost: 'mine:25', auth_password: {name: keys, key: token}}] => applied
        email_configs: [{to: a, smarthost: 'mine:25'}] => email_configs[0]: would send the global `smtp_auth_password`
        email_configs: [{to: a, smarthost: 'mine:25', auth_password: {name: keys, key: empty}}] => email_configs[0]: would send
        opsgenie_configs: [{apiURL: 'http://mine'}] => opsgenie_configs[0]: would send the global `opsgenie_api_key`
        slack_configs: [{http_config: {proxyURL: 'http://mine'}}] => applied
        slack_configs: [{http_config: {proxyURL: 'http://mine', tls_config: {insecureSkipVerify: true}}}] => slack_configs[0]: would send
        sns_configs: [{topic_arn: a, api_url: 'http://mine'}] => sns_configs[0]: would show the pod's AWS identity";
    assert_verdicts("shop", ALL, &base, cases);
    assert_verdicts(
        "monitoring",
        ALL,
        &base,
        "opsgenie_configs: [{apiURL: 'http://a'}] => applied",
    );

    let cluster = Cluster::with(&["monitoring/a", "shop/a"].map(|name| object(KIND, name, HOOK)));
    let generated = try_routing(&cluster, ALL, &base).unwrap();
    let http = |index: usize| {
        config(&generated)["receivers"][index]["webhook_configs"][0]["http_config"].clone()
    };
    assert_eq!(http(2), Value::Null);
    assert_eq!(http(3), json!({"proxy_url": "http://proxy", "tls_config": {"ca_file": "/a"}}));
    assert!(generated.notes[0].contains("shop/a does not get the credentials"));
}

#[test]
fn a_users_text_stays_text_and_credentials_are_marked() {
    let with =
        |keys: &str| routing(&Cluster::with(&[object(KIND, "shop/a", &notifying(keys))]), ALL);
    let words = "$(LISTENER_WEB_PORT) %{HOME}\nroute: x";
    let generated = with(&format!("sns_configs: [{{topic_arn: a, message: {}}}]", json!(words)));
    assert!(!text(&generated, ROUTING_FILE).contains("$("));
    assert_eq!(config(&generated)["receivers"][2]["sns_configs"][0]["message"], words);
    assert!(!generated.holds_credentials());
    assert!(!with("webhook_configs: [{url: 'http://a/alerts'}]").holds_credentials());
    for keys in [
        "webhook_configs: [{url: 'http://ada:hunter2@a'}]",
        "webhook_configs: [{url: 'http://a/?token=hunter2hunter2'}]",
        "webhook_configs: [{url: 'http://a', http_config: {http_headers: {A: {values: [b]}}}}]",
        "webhook_configs: [{url_secret: {name: unseen, key: url}}]",
        "discord_configs: [{webhook_url: 'http://a'}]",
        "slack_configs: [{api_url: 'http://a'}]",
    ] {
        assert!(with(keys).holds_credentials(), "{keys}");
    }
}

#[test]
#[ignore = "needs amtool: cargo xtask test"]
fn neither_of_two_children_with_one_prefix_is_lost() {
    let objects = [(KIND, "a/b-c"), (KIND, "a-b/c"), ("AlertmanagerConfig", "a/b-c")];
    let generated =
        routing(&Cluster::with(&objects.map(|(kind, name)| object(kind, name, HOOK))), ALL);
    assert_eq!(receivers_of(&generated, &["namespace=a"]), "a-b-c-hook");
    assert_eq!(receivers_of(&generated, &["namespace=a-b"]), "/a-b/c/hook");
    assert!(verdicts(&generated)[2].contains("is also the name of VMAlertmanagerConfig a/b-c"));
}

#[test]
fn a_child_is_checked_without_a_parent() {
    let faults = |kind, keys| {
        let child = Child::from_json(&object(kind, "shop/a", &notifying(keys))).unwrap();
        child.faults().iter().map(describe).collect::<Vec<_>>()
    };
    assert_eq!(faults(KIND, "slack_configs: [{}]"), [""; 0]);
    assert_eq!(
        faults(KIND, "email_configs: [{}]"),
        ["spec.receivers[0].email_configs[0]: has no `to`"]
    );
    assert_eq!(faults("AlertmanagerConfig", "newConfigs: [{a: b}]"), [""; 0]);
}

/// Publishes configs to one pod, for which `amtool` judges, until nothing changes.
fn settle(cluster: &mut Cluster, settings: &str, base: &str, pod: &mut PodReport) -> Generated {
    let directory = tempfile::tempdir().unwrap();
    for now in 0..20 {
        let before = cluster.observed.ledger.clone();
        cluster.observed.ledger.learn(&Pods { reports: vec![pod.clone()], is_serving: true });
        let generated = try_routing(cluster, settings, base).unwrap();
        let hash = text(&generated, ROUTING_FILE).to_owned();
        cluster.observed.ledger.record(generated.proposal.as_ref().unwrap(), hash.clone(), now);
        if cluster.observed.ledger == before {
            return generated;
        }
        match amtool(&generated, directory.path(), &["check-config"]) {
            Ok(_) => (pod.running, pod.rejected) = (Some(hash), None),
            Err(_) => pod.rejected = Some((hash, "no".into())),
        }
    }
    panic!("the search does not end");
}

fn ready_pod() -> PodReport {
    PodReport { name: "pod".into(), is_ready: true, ..PodReport::default() }
}

/// Has an entry for each list, and a weekday that only Alertmanager checks.
fn on_weekday(name: &str, day: &str) -> Value {
    let spec = format!(
        "route: {{receiver: r, mute_time_intervals: [t]}}\nreceivers: [{{name: r}}]\ninhibit_rules: [{{equal: [a]}}]\ntime_intervals: [{{name: t, time_intervals: [{{weekdays: [{day}]}}]}}]"
    );
    object(KIND, &format!("{name}/x"), &spec)
}

#[test]
#[ignore = "needs amtool: cargo xtask test"]
fn the_child_that_only_alertmanager_rejects_is_found() {
    let teams =
        |days: [&str; 3]| [0, 1, 2].map(|index| on_weekday(["a", "b", "c"][index], days[index]));
    let (mut cluster, mut pod) =
        (Cluster::with(&teams(["monday", "someday", "monday"])), ready_pod());
    let generated = settle(&mut cluster, ALL, BASE, &mut pod);
    assert_eq!(verdicts(&generated), ["x: applied", "x: pod pod rejected it: no", "x: applied"]);
    assert_eq!(receivers_of(&generated, &["namespace=b"]), "rest");
    assert_eq!(receivers_of(&generated, &["namespace=c"]), "c-x-r");

    // A bad change leaves the last good version, of a child or of the parent's own config.
    cluster.replace_children(&teams(["someday", "friday", "monday"]));
    let generated = settle(&mut cluster, ALL, "route: {receiver: undefined}", &mut pod);
    assert!(cluster.observed.ledger.own_rejection().is_some());
    for (namespace, receiver) in [("a", "a-x-r"), ("b", "b-x-r"), ("d", "rest")] {
        assert_eq!(receivers_of(&generated, &[&format!("namespace={namespace}")]), receiver);
    }

    // But not one that was built under looser limits.
    let stricter = format!("{{{ALL}, enforcedTopRouteMatchers: [env=live]}}");
    let generated = settle(&mut cluster, &stricter, BASE, &mut pod);
    assert_eq!(receivers_of(&generated, &["namespace=a"]), "rest");
}

#[test]
#[ignore = "needs amtool: cargo xtask test"]
fn an_earlier_config_does_not_bring_back_credentials_that_no_child_was_checked_against() {
    let (mut cluster, mut pod) = (Cluster::with(&[object(KIND, "shop/a", HOOK)]), ready_pod());
    settle(
        &mut cluster,
        ALL,
        &format!("global: {{http_config: {{bearer_token: hunter2}}}}\n{BASE}"),
        &mut pod,
    );
    let generated = settle(&mut cluster, ALL, "route: {receiver: undefined}", &mut pod);
    assert!(!text(&generated, ROUTING_FILE).contains("hunter2"));
}

#[test]
#[ignore = "needs amtool: cargo xtask test"]
fn a_new_ledger_takes_over_the_children_that_run() {
    let mut cluster = Cluster::with(&[on_weekday("a", "monday")]);
    let live = routing(&cluster, ALL);
    let mut packed = Vec::new();
    let file = text(&live, ROUTING_FILE).as_bytes();
    GzEncoder::new(file, Compression::fast()).read_to_end(&mut packed).unwrap();
    let mut ledger = Ledger::default();
    let files = BTreeMap::from([(format!("{ROUTING_FILE}.gz"), packed)]);
    ledger.inherit(live.proposal.as_ref().unwrap(), "live".into(), &files);
    ledger.accept_inherited();
    cluster.observed.ledger = ledger;
    cluster.replace_children(&[on_weekday("a", "someday")]);
    let generated = settle(&mut cluster, ALL, BASE, &mut ready_pod());
    assert!(generated.files().eq(live.files()));
}

/// The container of the program, and its files.
fn render(spec: &str) -> Result<(Value, BTreeMap<String, Value>), String> {
    let json =
        json!({"metadata": {"name": "main", "namespace": "monitoring"}, "spec": parse(spec)});
    let observed = Observed::new(Defaults::default(), "portwarden:1".into());
    let rendered = ParentKind::VMAlertmanager.render(&json, &observed).0;
    let bundle = rendered.map_err(|faults| describe(&faults[0]))?;
    let mut objects = bundle.all_objects();
    let container =
        objects.find_map(|object| object.json.pointer("/spec/template/spec/containers/0"));
    let unpack = |(name, packed): (&String, &Vec<u8>)| {
        let mut text = String::new();
        flate2::read::GzDecoder::new(packed.as_slice()).read_to_string(&mut text).unwrap();
        (name.replace(".yaml.gz", ""), parse(&text))
    };
    let files = bundle.units[0].config.as_ref().unwrap().data.iter().map(unpack);
    Ok((container.unwrap().clone(), files.collect()))
}

#[test]
fn a_config_without_a_route_discards_what_no_child_takes() {
    let (_, files) =
        render(&format!("{{{ALL}, configRawYaml: 'global: {{smtp_from: a}}'}}")).unwrap();
    assert_eq!(
        files["alertmanager"],
        json!({"global": {"smtp_from": "a"}, "route": {"receiver": "blackhole"}, "receivers": [{"name": "blackhole"}]})
    );
}

#[test]
fn tracing_and_gossip_get_their_settings() {
    let tls = "{cert_file: /a, key_file: /b}";
    let with = |client: &str| {
        let tracing = "{endpoint: 'a:4317', sampling_fraction: '0.5', headers: {A: b}}";
        let gossip = format!("{{tls_server_config: {tls}, tls_client_config: {client}}}");
        render(&format!("{{replicaCount: 2, tracingConfig: {tracing}, gossipConfig: {gossip}}}"))
            .unwrap()
    };
    let (container, files) = with(tls);
    assert_eq!(
        files["alertmanager"]["tracing"],
        json!({"endpoint": "a:4317", "sampling_fraction": 0.5, "headers": {"A": {"secrets": ["b"]}}})
    );
    assert_eq!(
        files["gossip"],
        json!({"tls_server_config": parse(tls), "tls_client_config": parse(tls)})
    );
    assert!(
        container["args"]
            .to_string()
            .contains("--cluster.tls-config=/etc/alertmanager/config/gossip.yaml")
    );
    assert_ne!(container, with("{server_name: a}").0, "a change must roll the pods");
}

#[test]
fn a_fault_of_the_parent_names_its_field() {
    for (spec, expected) in [
        (
            "{disableNamespaceMatcher: true, enforcedNamespaceLabel: a}",
            "spec.enforcedNamespaceLabel: contradicts",
        ),
        (
            "enforcedTopRouteMatchers: [a=b, c]",
            "spec.enforcedTopRouteMatchers[1]: is not a matcher",
        ),
        (
            "{selectAllByDefault: true, configRawYaml: '[a]'}",
            "spec.configRawYaml: the config has no `route`",
        ),
        ("tracingConfig: {insecure: true}", "spec.tracingConfig.endpoint: it is missing"),
        (
            "gossipConfig: {tls_client_config: {server_name: a}}",
            "spec.gossipConfig.tls_server_config: it is missing",
        ),
    ] {
        let refusal = render(spec).unwrap_err();
        assert!(refusal.starts_with(expected), "{refusal}");
    }
    let cluster = Cluster::with(&[object(KIND, "shop/a", HOOK)]);
    let fault = try_routing(&cluster, ALL, "{route: {receiver: a}, receivers: a}").unwrap_err();
    assert_eq!(describe(&fault), "spec.configRawYaml: the config has no list under `receivers`");
}

#[test]
fn a_range_past_midnight_and_a_repeated_label_are_refused() {
    assert_verdicts("shop", ALL, BASE, "
        {time_intervals: [{name: a, time_intervals: [{times: [{start_time: '22:00', end_time: '06:00'}]}]}]} => spec.time_intervals[0].time_intervals[0].times[0]: does not end
        {route: {receiver: a, group_by: [a, a]}, receivers: [{name: a}]} => spec.route: groups by one label twice");
}
