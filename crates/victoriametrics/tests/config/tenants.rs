//! What an object in another namespace can and cannot reach.

use portwarden_victoriametrics::config::Outcome;
use portwarden_workload::Input;
use serde_json::{Value, json};

use crate::{ALL, Cluster, assert_verdicts, fields::pem, jobs, object, text, verdicts};

/// Strings that would end a value, start a key or be replaced, if they were pasted into YAML.
pub const AWKWARD: [&str; 7] = [
    "\"\n- job_name: injected\n#",
    "$(LISTENER_HTTP_ADDRESS)",
    "100%{ of it }",
    "\\u0025{HOME}",
    "\u{7f}\u{85}\u{2028}\u{feff}\u{ffff}\0\t\r",
    "*a &b !c 'é🦀'",
    "no",
];

pub fn awkward_scrape() -> Value {
    let long = "k".repeat(2000);
    let params: Value = AWKWARD
        .into_iter()
        .chain([long.as_str(), "%{HOME}"])
        .map(|key| (key, json!(AWKWARD)))
        .collect();
    let mut scrape =
        object("VMStaticScrape", "shop/awkward", "targetEndpoints: [{targets: ['a.invalid:80']}]");
    scrape["spec"]["targetEndpoints"][0]["params"] = params;
    scrape
}

fn good() -> Value {
    object("VMNodeScrape", "shop/good", "{}")
}

#[test]
fn text_stays_text() {
    let scrape = awkward_scrape();
    let generated = Cluster::with(std::slice::from_ref(&scrape)).scrapes(ALL);
    let [job] = jobs(&generated).try_into().unwrap();
    assert_eq!(job["params"], scrape["spec"]["targetEndpoints"][0]["params"]);
    let config = text(&generated, "vmagent.yaml");
    assert!(!config.contains("%{") && !config.contains("$("), "{config}");
}

#[test]
fn files_and_variables_of_the_agent_are_for_its_own_namespace() {
    let cluster = Cluster::with(&[]);
    assert_verdicts(&cluster, &good(), "shop", "
        {port: '9100', bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token} => spec.bearerTokenFile: sends a file of the agent
        tlsConfig: {certFile: /mnt/cert, keyFile: /mnt/key} => spec.tlsConfig.certFile: sends a file of the agent
        tlsConfig: {caFile: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt} => applied
        bearerTokenFile: /config/vmagent.yaml => spec.bearerTokenFile: names a file that only objects in namespace monitoring
        bearerTokenFile: vmagent.yaml => spec.bearerTokenFile: names a file that only
        bearerTokenFile: /var/../config/vmagent.yaml => spec.bearerTokenFile: names a file that only
        bearerTokenFile: //config/vmagent.yaml => spec.bearerTokenFile: names a file that only
        authorization: {credentialsFile: /proc/self/environ} => spec.authorization.credentialsFile: names a file that only
        tlsConfig: {caFile: /etc/vm/secrets/etcd/ca} => spec.tlsConfig.caFile: names a file that only
        params: {a: ['%{TOKEN}']} => spec.params.a[0]: has a `%{NAME}`
    ");
    assert_verdicts(
        &cluster,
        &good(),
        "monitoring",
        "tlsConfig: {caFile: /etc/vm/secrets/etcd/ca} => applied",
    );
    let own = Cluster::with(&[object("VMNodeScrape", "monitoring/own", "path: '/%{POD}'")]);
    assert!(text(&own.scrapes(ALL), "vmagent.yaml").contains("/%{POD}"));
}

#[test]
fn the_parent_can_lend_its_token_but_never_its_config() {
    let cluster = Cluster::with(&[
        object("VMNodeScrape", "shop/config", "bearerTokenFile: /config/vmagent.yaml"),
        object("VMNodeScrape", "shop/token", "bearerTokenFile: /var/run/token"),
    ]);
    let generated =
        cluster.scrapes("{selectAllByDefault: true, arbitraryFSAccessThroughSMs: {deny: false}}");
    assert_eq!(
        verdicts(&generated),
        [
            "config: spec.bearerTokenFile: names a file that only objects in namespace monitoring may read",
            "token: applied"
        ]
    );
}

#[test]
fn the_parent_can_narrow_what_its_children_reach() {
    let cluster = Cluster::with(&[
        object("VMNodeScrape", "monitoring/file", "bearerTokenFile: /token"),
        object("VMNodeScrape", "monitoring/variable", "path: '/%{POD}'"),
        object(
            "VMPodScrape",
            "shop/wide",
            "{namespaceSelector: {any: true}, podMetricsEndpoints: [{}]}",
        ),
    ]);
    let generated = cluster.scrapes("{selectAllByDefault: true, ignoreNamespaceSelectors: true, arbitraryFSAccessThroughSMs: {deny: true}}");
    assert_eq!(
        verdicts(&generated),
        [
            "wide: applied",
            "file: spec.bearerTokenFile: names a file, which `arbitraryFSAccessThroughSMs.deny` forbids",
            "variable: spec.path: has a `%{NAME}`, which would read the environment of the program",
        ]
    );
    assert_eq!(
        jobs(&generated)[0]["kubernetes_sd_configs"][0]["namespaces"]["names"],
        json!(["shop"])
    );
}

#[test]
fn a_secret_comes_from_the_childs_own_namespace_and_is_never_printed() {
    let scrape = object("VMNodeScrape", "shop/web", "bearerTokenSecret: {name: keys, key: token}");
    let cluster = Cluster::with(&[scrape]).secret("monitoring/keys", &[("token", "theirs")]);
    let offline = cluster.scrapes(ALL);
    assert_eq!(verdicts(&offline), ["web: unknown"]);
    assert_eq!(offline.wanted, [Input::secret("keys").within("shop")].into());

    let generated = cluster.secret("shop/keys", &[("token", "hunter2")]).scrapes(ALL);
    let path = jobs(&generated)[0]["bearer_token_file"].as_str().unwrap().to_owned();
    assert_eq!(text(&generated, path.strip_prefix("/config/").unwrap()), "hunter2");
    assert!(generated.holds_credentials() && !offline.holds_credentials());
    assert!(!format!("{generated:?}{}", text(&generated, "vmagent.yaml")).contains("hunter2"));
}

#[test]
fn a_value_that_would_break_the_config_is_refused() {
    let [first, second] =
        [(); 2].map(|()| rcgen::generate_simple_self_signed(["a.test".into()]).unwrap());
    let cluster = Cluster::with(&[]).input(Input::secret, "shop/gone", None).secret(
        "shop/s",
        &[
            ("cert", &pem("CERTIFICATE", first.cert.der())),
            ("key", &pem("PRIVATE KEY", &first.signing_key.serialize_der())),
            ("other", &pem("PRIVATE KEY", &second.signing_key.serialize_der())),
            ("junk", &pem("CERTIFICATE", b"junk")),
            ("listener", "$(LISTENER_HTTP_URL)"),
            ("huge", &"x".repeat(600 << 10)),
        ],
    );
    assert_verdicts(&cluster, &good(), "shop", "
        bearerTokenSecret: {name: gone, key: a} => spec.bearerTokenSecret: Secret gone does not exist in namespace shop
        bearerTokenSecret: {name: s, key: a} => spec.bearerTokenSecret: key a of Secret s does not exist
        bearerTokenSecret: {name: gone, key: a, optional: true} => applied
        bearerTokenSecret: {name: ../monitoring/s, key: a} => spec.bearerTokenSecret.name: is not the name of an object
        bearerTokenSecret: {name: s, key: listener} => spec.bearerTokenFile: key listener of Secret s contains `$(LISTENER_`
        bearerTokenSecret: {name: s, key: huge} => spec: its credentials and certificates do not fit
        tlsConfig: {ca: {secret: {name: s, key: junk}}} => spec.tlsConfig.ca: holds no certificate
        tlsConfig: {cert: {secret: {name: s, key: cert}}, keySecret: {name: s, key: key}} => applied
        tlsConfig: {cert: {secret: {name: s, key: cert}}, keySecret: {name: s, key: junk}} => spec.tlsConfig.keySecret: holds no private key
        tlsConfig: {cert: {secret: {name: s, key: cert}}, keySecret: {name: s, key: other}} => spec.tlsConfig.keySecret: is not the key
    ");
}

#[test]
fn any_namespace_may_show_the_agents_token_to_the_clusters_own_components_and_to_nothing_else() {
    let is_taken = |kind: &str, spec: &str| {
        let spec = spec.replace(
            "TOKEN",
            "bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token",
        );
        let generated = Cluster::with(&[object(kind, "shop/a", &spec)]).scrapes(ALL);
        match &generated.verdicts[0].outcome {
            Outcome::Applied => true,
            Outcome::Refused(faults) if faults[0].message.starts_with("sends a file") => false,
            other => panic!("{spec}: {other:?}"),
        }
    };
    let node = |more: &str| is_taken("VMNodeScrape", &format!("{{TOKEN, {more}}}"));
    let steps = |steps: &str| node(&format!("relabelConfigs: [{steps}]"));
    assert!(node("path: /metrics/cadvisor"));
    assert!(steps(
        "{action: labelmap, regex: __meta_kubernetes_node_label_(.+)}, {sourceLabels: [__metrics_path__], targetLabel: path}"
    ));
    for more in ["port: '9100'", "path: /metrics/../api", "proxyURL: 'http://mine'"] {
        assert!(!node(more), "{more}");
    }
    for step in [
        "{targetLabel: __address__, replacement: mine}",
        "{targetLabel: __scheme__, replacement: 'http://mine/?'}",
        "{targetLabel: $1, regex: '(.*)', sourceLabels: [a]}",
        "{targetLabel: __meta_kubernetes_node_label___address__, replacement: mine}",
        "{action: labelmap, regex: 'a(.+)'}",
        "{action: labelmap, regex: __meta_kubernetes_node_label_(.+), replacement: __address__}",
    ] {
        assert!(!steps(step), "{step}");
    }

    let service =
        |more: &str| is_taken("VMServiceScrape", &format!("{{endpoints: [{{TOKEN}}], {more}}}"));
    assert!(service("namespaceSelector: {matchNames: [kube-system]}"));
    assert!(service(
        "namespaceSelector: {matchNames: [default]}, selector: {matchLabels: {component: apiserver}}"
    ));
    for more in [
        "",
        "namespaceSelector: {any: true}",
        "namespaceSelector: {matchNames: [default]}",
        "namespaceSelector: {matchNames: [kube-system, shop]}",
        "namespaceSelector: {matchNames: [kube-system]}, discoveryRole: service",
    ] {
        assert!(!service(more), "{more}");
    }
    for spec in [
        "{TOKEN, staticConfigs: [{targets: [mine]}], kubernetesSDConfigs: [{role: node}]}",
        "{kubernetesSDConfigs: [{role: node, TOKEN, apiServer: 'http://mine'}]}",
    ] {
        assert!(!is_taken("VMScrapeConfig", &spec.replace("node, TOKEN", "node, authorization: {credentialsFile: /var/run/secrets/kubernetes.io/serviceaccount/token}")), "{spec}");
    }
}
