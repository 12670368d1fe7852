//! Scrape configs, probes and the settings that an agent applies to all its jobs.

use std::{
    collections::BTreeSet,
    io::{Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use portwarden_victoriametrics::config::{Environment, Generated, Kind, Outcome};
use serde_json::{Value, json};

use crate::{
    ALL, Cluster, assert_verdicts, describe,
    fields::{Samples, remove, samples},
    jobs, object, parse,
    programs::{NEWER, PATIENCE, Running, backend, dry_run, releases, write},
    text, verdicts,
};

/// An agent that selects everything, with these further settings.
fn agent(cluster: &Cluster, settings: &str) -> Generated {
    cluster.scrapes(&format!("{{{ALL}, {settings}}}"))
}

fn job(kind: &str, spec: &str, settings: &str) -> Value {
    let generated = agent(&Cluster::with(&[object(kind, "shop/web", spec)]), settings);
    assert_eq!(verdicts(&generated), ["web: applied"]);
    jobs(&generated).remove(0)
}

/// The least spec of each kind, with room for further fields.
const KINDS: [(&str, &str, &str); 6] = [
    ("VMServiceScrape", "serviceScrape", "endpoints: [{}]"),
    ("VMPodScrape", "podScrape", "podMetricsEndpoints: [{}]"),
    ("VMNodeScrape", "nodeScrape", "port: 1"),
    ("VMStaticScrape", "staticScrape", "targetEndpoints: [{targets: [a]}]"),
    ("VMProbe", "probeScrape", "vmProberSpec: {url: a}, targets: {ingress: {}}"),
    ("VMScrapeConfig", "scrapeConfig", "staticConfigs: [{targets: [a]}]"),
];

#[test]
fn a_discovery_passes_through_under_vmagents_names() {
    let spec = "{
        ec2SDConfigs: [{roleARN: a, secretKey: {name: s, key: k}, filters: [{name: tagName, values: [b]}]}],
        consulSDConfigs: [{tokenRef: {name: s, key: k}, nodeMeta: {rackID: '1'}, allow_stale: false, scheme: HTTPS}],
        ovhcloudSDConfigs: [{service: DedicatedServer}]
    }";
    let cluster = Cluster::with(&[object("VMScrapeConfig", "shop/web", spec)]);
    let generated = cluster.secret("shop/s", &[("k", "hunter2\n")]).scrapes(ALL);
    let expected = json!({
        "job_name": "scrapeConfig/shop/web",
        "ec2_sd_configs": [{"role_arn": "a", "secret_key": "hunter2", "filters": [{"name": "tagName", "values": ["b"]}]}],
        "consul_sd_configs": [{"token": "hunter2", "node_meta": {"rackID": "1"}, "allow_stale": false, "scheme": "https"}],
        "ovhcloud_sd_configs": [{"service": "dedicated_server"}],
        "relabel_configs": [{"action": "drop", "source_labels": ["__unix_socket__"], "regex": "(?s).+"}],
    });
    assert_eq!(jobs(&generated), [expected]);
}

#[test]
fn a_bad_discovery_is_refused_by_its_path() {
    let large = "a".repeat(40 << 10);
    let cluster = Cluster::with(&[]).secret("shop/s", &[("k", &large)]);
    assert_verdicts(&cluster, &object("VMScrapeConfig", "shop/good", "{}"), "shop", "
        dnsSDConfigs: [{names: [a]}] => applied
        dnsSDConfigs: [{names: [a], ttl: 1}] => spec.dnsSDConfigs[0].ttl: Portwarden does not implement
        dnsSDConfigs: [{names: [a], tlsConfig: {serverName: a}}] => spec.dnsSDConfigs[0].tlsConfig: Portwarden does not implement
        dnsSDConfigs: [{names: [a], port: b}] => spec.dnsSDConfigs[0].port: must be a whole number
        dnsSDConfigs: [{names: []}] => spec.dnsSDConfigs[0].names: is missing or empty
        dnsSDConfigs: [null] => spec.dnsSDConfigs[0]: must be a mapping
        gceSDConfigs: [{zone: {a: b}}] => spec.gceSDConfigs[0].zone: has a value of the wrong type
        kubernetesSDConfigs: [{role: pods}] => spec.kubernetesSDConfigs[0].role: is not a value that vmagent has
        kubernetesSDConfigs: [{role: pod, namespaces: {names: [a/secrets]}}] => spec.kubernetesSDConfigs[0].namespaces.names[0]: is not the name
        ec2SDConfigs: [{secretKey: hunter2}] => spec.ec2SDConfigs[0].secretKey: must be a mapping
        ec2SDConfigs: [{secretKey: {name: s, key: other}}] => spec.ec2SDConfigs[0].secretKey: key other of
        ec2SDConfigs: [{accessKey: {name: s, key: k}, secretKey: {name: s, key: k}}] => spec.ec2SDConfigs[0].secretKey: takes the object's credentials over
        scrapeClass: a => spec.scrapeClass: is not a class of the agent
    ");
}

#[test]
fn a_discovery_of_another_namespace_gets_nothing_of_the_agents() {
    let cluster = Cluster::with(&[]).secret("monitoring/s", &[("k", "hunter2")]);
    let good = object("VMScrapeConfig", "shop/good", "{}");
    let cases = "
        fileSDConfigs: [{files: [/targets/*.json]}] => applied
        fileSDConfigs: [{files: [/etc/vm/secrets/a/b]}] => spec.fileSDConfigs[0].files[0]: names a file that only
        fileSDConfigs: [{files: ['/e*/vm/secrets/a/b']}] => spec.fileSDConfigs[0].files[0]: names a file that only
        fileSDConfigs: [{files: ['/etc/**']}] => spec.fileSDConfigs[0].files[0]: names a file that only
        fileSDConfigs: [{files: ['*.yaml']}] => spec.fileSDConfigs[0].files[0]: names a file that only
        dockerSDConfigs: [{host: 'tcp://a.invalid'}] => applied
        dockerSDConfigs: [{host: 'unix:///run/a.sock'}] => spec.dockerSDConfigs[0].host: sends requests to a socket
        marathonSDConfigs: [{servers: ['UNIX:/run/a.sock']}] => spec.marathonSDConfigs[0].servers[0]: sends requests to a socket
        httpSDConfigs: [{url: a, authorization: {credentialsFile: /a}}] => spec.httpSDConfigs[0].authorization.credentialsFile: sends a file
        httpSDConfigs: [{url: a, proxy_client_config: {bearer_token_file: /a}}] => spec.httpSDConfigs[0].proxy_client_config.bearer_token_file: sends a file
        vm_scrape_params: {proxy_client_config: {bearer_token_file: /a}} => spec.vm_scrape_params.proxy_client_config.bearer_token_file: sends a file
        httpSDConfigs: [{url: 'http://a/%{KEY}'}] => spec.httpSDConfigs[0].url: has a `%{NAME}`
        azureSDConfigs: [{subscriptionID: a, authenticationMethod: ManagedIdentity, proxyURL: 'http://a'}] => spec.azureSDConfigs[0].proxyURL: sends the cloud identity
        yandexCloudSDConfigs: [{service: compute, apiEndpoint: 'http://a'}] => spec.yandexCloudSDConfigs[0].apiEndpoint: sends the cloud identity
        ec2SDConfigs: [{region: eu-west-1}] => applied
        ec2SDConfigs: [{region: 'a.invalid/'}] => spec.ec2SDConfigs[0].region: sends the cloud identity
        ec2SDConfigs: [{secretKey: {name: s, key: k}}] => unknown
    ";
    assert_verdicts(&cluster, &good, "shop", cases);
    let specs = cases.trim().lines().filter_map(|case| case.trim().split_once(" => "));
    let at_home: Vec<_> = specs.map(|(spec, _)| format!("{spec} => applied")).collect();
    assert_verdicts(&cluster, &good, "monitoring", &at_home.join("\n"));

    for spec in ["fileSDConfigs: [{files: [/a]}]", "dockerSDConfigs: [{host: 'unix:///a'}]"] {
        let cluster = Cluster::with(&[object("VMScrapeConfig", "monitoring/web", spec)]);
        let denied = agent(&cluster, "arbitraryFSAccessThroughSMs: {deny: true}");
        assert!(verdicts(&denied)[0].contains("forbids"), "{spec}");
    }
}

#[test]
fn a_token_in_the_agents_environment_goes_to_no_server_of_another_namespace() {
    let good = object("VMScrapeConfig", "shop/good", "{}");
    let cases = "
        consulSDConfigs: [{server: a}] => spec.consulSDConfigs[0].server: sends any CONSUL_HTTP_TOKEN
        consulAgentSDConfigs: [{proxyURL: 'http://a'}] => spec.consulAgentSDConfigs[0].proxyURL: sends any CONSUL_HTTP_TOKEN
        consulSDConfigs: [{server: a, tokenRef: {name: s, key: blank}}] => spec.consulSDConfigs[0].server: sends any
        consulSDConfigs: [{server: a, tokenRef: {name: s, key: k}}] => applied
        nomadSDConfigs: [{server: a}] => spec.nomadSDConfigs[0].server: sends any NOMAD_TOKEN
        nomadSDConfigs: [{region: a}] => applied
    ";
    let specs = cases.trim().lines().filter_map(|case| case.trim().split_once(" => "));
    let all_apply =
        specs.map(|(spec, _)| format!("{spec} => applied")).collect::<Vec<_>>().join("\n");
    let keys = [("k", "hunter2"), ("blank", " ")];
    let cluster = Cluster::with(&[]).secret("shop/s", &keys).secret("monitoring/s", &keys);
    assert_verdicts(&cluster, &good, "shop", &all_apply);
    let named = Environment::Known(&["CONSUL_HTTP_TOKEN_FILE", "NOMAD_TOKEN"]);
    for environment in [named, Environment::Unknown] {
        let cluster = Cluster { environment, ..cluster.clone() };
        assert_verdicts(&cluster, &good, "shop", cases);
        assert_verdicts(&cluster, &good, "monitoring", &all_apply);
    }
}

#[test]
fn no_target_of_another_namespace_is_a_socket() {
    let is_guarded = |cluster: &Cluster, settings| {
        let job = jobs(&agent(cluster, settings)).remove(0);
        let last = job["relabel_configs"].as_array().and_then(|steps| steps.last());
        last.is_some_and(|step| {
            step["action"] == "drop" && step["source_labels"][0] == "__unix_socket__"
        })
    };
    for (kind, spec, is_needed) in [
        (
            "VMStaticScrape",
            "targetEndpoints: [{targets: [a], labels: {__unix_socket__: /a}}]",
            true,
        ),
        ("VMScrapeConfig", "httpSDConfigs: [{url: 'http://a'}]", true),
        ("VMNodeScrape", "relabelConfigs: [{action: labelmap, regex: 'a(.+)'}]", true),
        ("VMPodScrape", "{podTargetLabels: [__unix_socket__], podMetricsEndpoints: [{}]}", true),
        ("VMServiceScrape", "endpoints: [{relabelConfigs: [{targetLabel: '$1'}]}]", true),
        ("VMServiceScrape", "endpoints: [{relabelConfigs: [{targetLabel: team}]}]", false),
    ] {
        let cluster = Cluster::with(&[object(kind, "shop/web", spec)]);
        assert_eq!(is_guarded(&cluster, ""), is_needed, "{spec}");
        assert!(!is_guarded(&cluster, "arbitraryFSAccessThroughSMs: {deny: false}"), "{spec}");
        assert!(!is_guarded(&cluster.tag("v1.147.0"), ""), "{spec}");
        assert!(!is_guarded(&Cluster::with(&[object(kind, "monitoring/web", spec)]), ""), "{spec}");
    }
}

#[test]
fn every_secret_of_a_discovery_marks_the_config_and_stays_text() {
    let schema = Kind::VMScrapeConfig.spec_schema().unwrap().to_value();
    let mut tried = 0;
    for (source, list) in schema["properties"].as_object().unwrap() {
        let fields = list["items"]["properties"].as_object().into_iter().flatten();
        for (name, _) in fields.filter(|(_, field)| field["properties"]["optional"].is_object()) {
            let mut entry = match source.as_str() {
                "azureSDConfigs" => json!({"subscriptionID": "a"}),
                "openstackSDConfigs" => json!({"role": "instance"}),
                "yandexCloudSDConfigs" => json!({"service": "compute"}),
                _ => json!({}),
            };
            entry[name] = json!({"name": "s", "key": "k"});
            let spec = json!({source: [entry]}).to_string();
            let cluster = Cluster::with(&[object("VMScrapeConfig", "shop/web", &spec)]);
            let generated = cluster.secret("shop/s", &[("k", "hunter2%{KEY}")]).scrapes(ALL);
            let config = text(&generated, "vmagent.yaml");
            assert!(config.contains("hunter2") && !config.contains("%{KEY}"), "{spec}");
            assert!(generated.holds_credentials(), "{spec}");
            tried += 1;
        }
    }
    assert_eq!(tried, 10);
}

#[test]
fn an_agent_confines_a_scrape_config_to_its_namespace() {
    let spec = "kubernetesSDConfigs: [{role: pod}, {role: service, namespaces: {names: [a], ownNamespace: true}}, {role: node}]";
    let own = json!({"names": ["shop"]});
    assert_eq!(
        job("VMScrapeConfig", spec, "ignoreNamespaceSelectors: true")["kubernetes_sd_configs"],
        json!([{"role": "pod", "namespaces": own}, {"role": "service", "namespaces": own}, {"role": "node"}])
    );
}

#[test]
fn each_source_of_a_probe_has_its_own_job_and_the_same_label() {
    let spec = "{vmProberSpec: {url: a}, targets: {static: {targets: [b]}, ingress: {}}}";
    let both = jobs(&Cluster::with(&[object("VMProbe", "shop/web", spec)]).scrapes(ALL));
    assert_eq!(
        [&both[0]["job_name"], &both[1]["job_name"]],
        ["probe/shop/web", "probe/shop/web/1"]
    );
    assert_eq!(
        both[1]["relabel_configs"][0],
        json!({"target_label": "job", "replacement": "probe/shop/web"})
    );
}

#[test]
fn each_kind_takes_its_class_then_its_template_then_the_enforced_label() {
    for (kind, stem, spec) in KINDS {
        let settings = format!(
            "{stem}RelabelTemplate: [{{targetLabel: template}}], enforcedNamespaceLabel: tenant, scrapeClasses: [
                {{name: usual, default: true, bearerTokenFile: /usual}},
                {{name: mesh, bearerTokenFile: /mesh, relabelConfigs: [{{targetLabel: class}}]}}
            ]"
        );
        assert_eq!(job(kind, &format!("{{{spec}}}"), &settings)["bearer_token_file"], "/usual");
        let job = job(kind, &format!("{{{spec}, scrapeClass: mesh}}"), &settings);
        assert_eq!(job["bearer_token_file"], "/mesh");
        let steps = job["relabel_configs"].as_array().unwrap();
        let written: Vec<_> =
            steps.iter().filter_map(|step| step["target_label"].as_str()).collect();
        let before = if kind == "VMProbe" { "__address__" } else { "class" };
        assert!(written.ends_with(&[before, "template", "tenant"]), "{kind}: {written:?}");
        assert_eq!(steps.last().unwrap()["replacement"], "shop");
    }
}

#[test]
fn a_class_fills_in_only_what_an_object_leaves_out() {
    let class = "scrapeClasses: [{name: a, default: true, bearerTokenFile: /token, attachMetadata: {node: true},
        tlsConfig: {caFile: /ca, certFile: /cert, keyFile: /key, serverName: class}}]";
    let spec =
        "endpoints: [{tlsConfig: {serverName: own}, basicAuth: {username: {name: s, key: k}}}]";
    let cluster = Cluster::with(&[object("VMServiceScrape", "shop/web", spec)]);
    let job = &jobs(&agent(&cluster.secret("shop/s", &[("k", "ada")]), class))[0];
    let tls =
        json!({"ca_file": "/ca", "cert_file": "/cert", "key_file": "/key", "server_name": "own"});
    assert_eq!([&job["tls_config"], &job["bearer_token_file"]], [&tls, &Value::Null]);
    assert_eq!(job["kubernetes_sd_configs"][0]["attach_metadata"], json!({"node": true}));
}

#[test]
fn a_class_grants_its_files_only_for_its_own_use() {
    let class = "scrapeClasses: [{name: a, default: true, tlsConfig: {certFile: /cert, keyFile: /key},
        oauth2: {client_id: {secret: {name: s, key: k}}, client_secret_file: /secret, token_url: 'http://a'}}]";
    for (spec, expected) in [
        ("{}", "web: applied"),
        ("bearerTokenFile: /key", "web: spec.bearerTokenFile: sends a file"),
        ("tlsConfig: {keyFile: /other}", "web: spec.tlsConfig.keyFile: sends a file"),
        ("oauth2: {token_url: 'http://b'}", "web: spec.oauth2.client_secret_file: sends a file"),
    ] {
        let cluster = Cluster::with(&[object("VMNodeScrape", "shop/web", spec)]);
        let verdicts = verdicts(&agent(&cluster.secret("shop/s", &[("k", "id")]), class));
        assert!(verdicts[0].starts_with(expected), "{spec}: {verdicts:?}");
    }
}

#[test]
fn an_agent_bounds_and_overrides_what_an_object_asks_for() {
    let bounds = "minScrapeInterval: 30s, maxScrapeInterval: 5m";
    for (asked, given) in
        [("10s", json!("30s")), ("1m", json!("1m")), ("1h", json!("5m")), ("''", Value::Null)]
    {
        assert_eq!(
            job("VMScrapeConfig", &format!("interval: {asked}"), bounds)["scrape_interval"],
            given
        );
    }
    let spec =
        "{honorLabels: true, honorTimestamps: true, metricRelabelConfigs: [{targetLabel: tenant}]}";
    let generated = agent(
        &Cluster::with(&[object("VMScrapeConfig", "shop/web", spec)]),
        "overrideHonorLabels: true, overrideHonorTimestamps: true, enforcedNamespaceLabel: tenant, sampleLimit: 5,
         inlineScrapeConfig: '[{job_name: a}, {job_name: b, sample_limit: 9}]'",
    );
    let expected = parse(
        "[{job_name: a, sample_limit: 5}, {job_name: b, sample_limit: 9},
          {job_name: scrapeConfig/shop/web, sample_limit: 5, honor_timestamps: false,
           relabel_configs: [{target_label: tenant, replacement: shop}]}]",
    );
    assert_eq!(json!(jobs(&generated)), expected);
    assert!(generated.notes[0].ends_with("the enforced label tenant"));
}

#[test]
fn the_api_server_can_select_and_be_another() {
    let spec = "{selector: {matchLabels: {a: b}, matchExpressions: [{key: c, operator: In, values: [d, e]}]}, endpoints: [{}]}";
    let settings = "enableKubernetesAPISelectors: true, apiServerConfig: {host: 'https://a', bearerToken: hunter2}";
    let generated = agent(&Cluster::with(&[object("VMServiceScrape", "shop/web", spec)]), settings);
    let job = &jobs(&generated)[0];
    let selectors = ["endpoints", "pod", "service"]
        .map(|role| json!({"role": role, "label": "a=b,c in (d,e)"}));
    assert_eq!(
        job["kubernetes_sd_configs"],
        json!([{
            "role": "endpoints", "namespaces": {"names": ["shop"]}, "selectors": selectors,
            "api_server": "https://a", "bearer_token": "hunter2",
        }])
    );
    assert!(!job.to_string().contains("service_label") && generated.holds_credentials());

    let waiting = "apiServerConfig: {host: a, authorization: {credentials: {name: s, key: k}}}";
    let generated = agent(&Cluster::with(&[object("VMNodeScrape", "shop/web", "{}")]), waiting);
    assert_eq!(verdicts(&generated), ["web: unknown"]);
}

#[test]
fn a_fault_in_these_settings_refuses_the_agent() {
    for (settings, expected) in [
        ("scrapeClasses: [{name: a}, {name: a}]", "spec.scrapeClasses[1].name: is empty or taken"),
        (
            "scrapeClasses: [{name: a, default: true}, {name: b, default: true}]",
            "spec.scrapeClasses[1].default: is set",
        ),
        ("minScrapeInterval: soon", "spec.minScrapeInterval: \"soon\" is not a duration"),
        (
            "globalScrapeRelabelConfigs: [{action: keep}]",
            "spec.globalScrapeRelabelConfigs[0].sourceLabels: is needed",
        ),
        (
            "podScrapeRelabelTemplate: [{targetLabel: a, replacement: '%{A}'}]",
            "spec.podScrapeRelabelTemplate: has a `%{NAME}`",
        ),
    ] {
        let fault = describe(&Cluster::with(&[]).try_scrapes(&parse(settings)).unwrap_err()[0]);
        assert!(fault.starts_with(expected), "{fault}");
    }
}

const EVERY_SETTING: &str = "
    globalScrapeRelabelConfigs: &steps [{targetLabel: a, replacement: b}], globalScrapeMetricRelabelConfigs: *steps,
    serviceScrapeRelabelTemplate: *steps, podScrapeRelabelTemplate: *steps, nodeScrapeRelabelTemplate: *steps,
    staticScrapeRelabelTemplate: *steps, probeScrapeRelabelTemplate: *steps, scrapeConfigRelabelTemplate: *steps,
    minScrapeInterval: 30s, maxScrapeInterval: 45s, sampleLimit: 1000, vmAgentExternalLabelName: agent,
    overrideHonorLabels: true, overrideHonorTimestamps: true, enforcedNamespaceLabel: tenant,
    enableKubernetesAPISelectors: true, apiServerConfig: {host: 'https://a.invalid', bearerToken: a},
    scrapeClasses: [{name: a, default: true, attachMetadata: {node: true}, tlsConfig: {serverName: a},
                     relabelConfigs: *steps, metricRelabelConfigs: *steps}]";

/// A dry run only parses, so no server is asked.
#[test]
#[ignore = "needs vmagent: cargo xtask test"]
fn vmagent_accepts_every_discovery_and_every_setting() {
    /// What came after that release.
    const LATER: [&str; 2] = [
        "/spec/kubernetesSDConfigs/1/attach_metadata/namespace",
        "/spec/yandexCloudSDConfigs/0/folderIDs",
    ];
    let Samples { mut objects, cluster, directory } = samples();
    let mut cluster = cluster.tag(NEWER);
    objects.retain(|object| KINDS.iter().any(|(kind, ..)| object["kind"] == *kind));
    for (index, object) in objects.iter_mut().enumerate() {
        object["metadata"]["name"] = json!(format!("sample-{index}"));
        for field in LATER {
            remove(object, field);
        }
        cluster.replace_children(std::slice::from_ref(object));
        if let Outcome::Refused(faults) = &cluster.scrapes(ALL).verdicts[0].outcome {
            assert!(faults[0].field.ends_with("attach_metadata/namespace"), "{}", faults[0]);
            remove(object, &faults[0].field);
        }
    }
    cluster.replace_children(&objects);
    let [_, (_, programs)] = releases();
    for generated in [cluster.scrapes(ALL), agent(&cluster, EVERY_SETTING)] {
        write(&generated, directory.path());
        dry_run(&format!("{programs}/vmagent"), &directory.path().join("vmagent.yaml")).unwrap();
    }
}

fn active_targets(address: SocketAddr) -> Option<Vec<Value>> {
    let (mut stream, mut response) = (TcpStream::connect(address).ok()?, String::new());
    stream.write_all(b"GET /api/v1/targets HTTP/1.0\r\n\r\n").ok()?;
    stream.read_to_string(&mut response).ok()?;
    let body: Value = serde_json::from_str(response.split_once("\r\n\r\n")?.1).ok()?;
    body["data"]["activeTargets"].as_array().cloned()
}

#[test]
#[ignore = "needs vmagent: cargo xtask test"]
fn vmagent_gives_the_targets_upstreams_labels() {
    let (directory, (target, _scrapes), (store, _writes)) =
        (tempfile::tempdir().unwrap(), backend(), backend());
    let fixed = format!("staticConfigs: [{{targets: ['{target}'], labels: {{rack: a}}}}]");
    let probe = format!(
        "{{prober: {{url: '{target}'}}, module: icmp, targets: {{staticConfig: {{static: [nas]}}}}}}"
    );
    let cluster = Cluster::with(&[
        object("VMScrapeConfig", "shop/ours", &format!("{{{fixed}, path: /ours}}")),
        object(
            "ScrapeConfig",
            "shop/theirs",
            &format!("{{{fixed}, relabelings: [{{targetLabel: job, replacement: nas}}]}}"),
        ),
        object("Probe", "lab/ping", &probe),
    ]);
    let settings = "enforcedNamespaceLabel: tenant, globalScrapeRelabelConfigs: [{targetLabel: site, replacement: b}]";
    write(&agent(&cluster.tag(NEWER), settings), directory.path());

    // The test's own loopback address keeps other tests from taking the port meanwhile.
    let address = TcpListener::bind("127.6.0.9:0").unwrap().local_addr().unwrap();
    let [_, (_, programs)] = releases();
    let mut vmagent = Command::new(format!("{programs}/vmagent"));
    vmagent.args([
        "-promscrape.config=vmagent.yaml",
        &format!("-httpListenAddr={address}"),
        &format!("-remoteWrite.url=http://{store}"),
    ]);
    let mut running =
        Running(vmagent.current_dir(&directory).stderr(Stdio::null()).spawn().unwrap());
    let deadline = Instant::now() + PATIENCE;
    let targets = loop {
        if let Some(targets) = active_targets(address).filter(|targets| targets.len() >= 3) {
            break targets;
        }
        assert!(running.0.try_wait().unwrap().is_none() && Instant::now() < deadline, "no targets");
        thread::sleep(Duration::from_millis(50));
    };

    let found =
        targets.iter().map(|found| json!([found["scrapeUrl"], found["labels"]]).to_string());
    let expected = [
        (
            "ours",
            json!({"job": "scrapeConfig/shop/ours", "instance": target, "rack": "a", "tenant": "shop", "site": "b"}),
        ),
        (
            "metrics",
            json!({"job": "nas", "instance": target, "rack": "a", "tenant": "shop", "site": "b"}),
        ),
        (
            "probe?module=icmp&target=nas",
            json!({"job": "probe/lab/ping", "instance": "nas", "tenant": "lab", "site": "b"}),
        ),
    ];
    let expected = expected
        .map(|(path, labels)| json!([format!("http://{target}/{path}"), labels]).to_string());
    assert_eq!(found.collect::<BTreeSet<_>>(), BTreeSet::from(expected));
}
