//! Credentials that a spec writes out, and those that a program asks of its callers.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{AGENT, Outcome, assert_args, rendered, resource};

const KEYS: &str = "---\n{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: ns}, stringData: {p: hunter2, httpAuth_password: hunter2}}\n";

/// The variables of a container of the agent, as the kubelet would set them.
fn environment(outcome: &Outcome, index: usize) -> BTreeMap<String, String> {
    let mut variables = BTreeMap::<String, String>::new();
    for variable in outcome.container("Deployment", "vmagent-a", index)["env"].as_array().unwrap() {
        let source = &variable["valueFrom"]["secretKeyRef"];
        let value = match source["name"].as_str() {
            Some(name) => key(&outcome.object("Secret", name), source["key"].as_str().unwrap()),
            None => variables.iter().fold(
                variable["value"].as_str().unwrap_or_default().to_owned(),
                |text, (name, value)| text.replace(&format!("$({name})"), value),
            ),
        };
        variables.insert(variable["name"].as_str().unwrap().to_owned(), value);
    }
    variables
}

fn key(secret: &Value, key: &str) -> String {
    let decoded =
        || portwarden_model::base64::decode(secret["data"][key].as_str().unwrap()).unwrap();
    let plain = secret["stringData"][key].as_str();
    plain.map_or_else(|| String::from_utf8(decoded()).unwrap(), str::to_owned)
}

#[track_caller]
fn assert_kept(outcome: &Outcome) {
    let objects = outcome.expansion.objects.iter().filter(|object| {
        object.group() != "operator.victoriametrics.com" || object.kind() == "VMServiceScrape"
    });
    for object in objects.filter(|object| object.kind() != "Secret") {
        let json = object.root().to_json();
        assert!(!json.to_string().contains("hunter2"), "{json:#}");
    }
    assert!(!format!("{:?}", outcome.expansion.notes).contains("hunter2"));
}

#[test]
fn a_credential_reaches_the_program_whole_and_no_pod_template() {
    let remote = |fields| format!("remoteWrite: [{{url: 'http://a'}}, {{{fields}}}]");
    let extra = |fields| format!("{AGENT}, {fields}");
    for (spec, variable, expected) in [
        (remote("url: 'http://u:hunter2@b'"), "remoteWrite_url", "http://a,http://u:hunter2@b"),
        (
            remote("url: 'http://b?token=hunter2'"),
            "remoteWrite_url",
            "http://a,http://b?token=hunter2",
        ),
        (remote("url: 'u:hunter2@b/w'"), "remoteWrite_url", "http://a,u:hunter2@b/w"),
        (remote("url: 'http://b?p=hunter2'"), "remoteWrite_url", "http://a,http://b?p=hunter2"),
        (
            remote("url: 'http://b', headers: ['Authorization Bearer hunter2']"),
            "remoteWrite_headers",
            ",Authorization Bearer hunter2",
        ),
        (
            remote("url: 'http://b', proxyURL: 'socks5://u:hunter2@c'"),
            "remoteWrite_proxyURL",
            ",socks5://u:hunter2@c",
        ),
        (
            remote("url: 'http://b', headers: ['A: hunter2,x', 'B: y']"),
            "remoteWrite_headers",
            r#","A: hunter2,x^^B: y""#,
        ),
        (
            remote("url: 'http://b', headers: ['Authorization: Bearer hunter2']"),
            "remoteWrite_bearerToken",
            ",hunter2",
        ),
        (
            extra("extraArgs: {httpAuth.password: 'a$$b$(hunter2)'}"),
            "httpAuth_password",
            "a$b$(hunter2)",
        ),
        (extra("extraArgs: {license: hunter2, envflag.prefix: VM_}"), "VM_license", "hunter2"),
        (
            extra("extraEnvs: [{name: HTTPS_PROXY, value: 'http://u:hunter2@c'}]"),
            "HTTPS_PROXY",
            "http://u:hunter2@c",
        ),
        (
            extra("extraArgs: {flagsAuthKey: 'x$(K)'}, extraEnvs: [{name: K, value: hunter2}]"),
            "flagsAuthKey",
            "xhunter2",
        ),
    ] {
        let outcome = rendered(&resource("VMAgent", &spec));
        assert_kept(&outcome);
        assert_eq!(environment(&outcome, 0)[variable], expected, "{spec}");
        assert_args(&outcome.container("Deployment", "vmagent-a", 0), &["-envflag.enable=true"]);
    }
}

#[test]
fn what_is_no_credential_stays_where_it_was() {
    let spec = "remoteWrite: [{url: 'http://a/b@c', headers: ['X-Scope-OrgID: 1']}], extraArgs: {configAuthKey: 'file:///a'}";
    let outcome = rendered(&resource("VMAgent", spec));
    let flags = [
        "-remoteWrite.url=http://a/b@c",
        "-remoteWrite.headers=X-Scope-OrgID: 1",
        "-configAuthKey=file:///a",
    ];
    assert_args(&outcome.container("Deployment", "vmagent-a", 0), &flags);
    assert!(outcome.object("Secret", "vmagent-a-credentials-1").is_null());
}

#[test]
fn a_misspelt_flag_still_stops_the_program_and_a_sidecar_is_covered() {
    let sidecar = "containers: [{name: proxy, image: p, args: [--client-secret=hunter2]}]";
    let spec = format!("{AGENT}, extraArgs: {{httpauth.password: hunter2}}, {sidecar}");
    let outcome = rendered(&resource("VMAgent", &spec));
    assert_kept(&outcome);
    let [agent, proxy] = [0, 1].map(|index| outcome.container("Deployment", "vmagent-a", index));
    assert_args(&agent, &["-httpauth.password=$(PORTWARDEN_CREDENTIAL_0)"]);
    assert_args(&proxy, &["--client-secret=$(PORTWARDEN_CREDENTIAL_1)"]);
}

#[test]
fn a_credential_apart_from_its_flag_is_moved_and_its_neighbours_stay() {
    let sidecar = "containers: [{name: s, image: p, command: [sh, -c, 'curl -u me:hunter2 a'], args: [--password, hunter2, db, --token, --port, '1']}]";
    let outcome = rendered(&resource("VMAgent", &format!("{AGENT}, {sidecar}")));
    assert_kept(&outcome);
    let sidecar = outcome.container("Deployment", "vmagent-a", 1);
    assert_eq!(sidecar["command"][2], "curl -u me:$(PORTWARDEN_CREDENTIAL_0) a");
    assert_eq!(
        sidecar["args"],
        json!(["--password", "$(PORTWARDEN_CREDENTIAL_1)", "db", "--token", "--port", "1"])
    );
}

#[test]
fn a_credential_in_a_probe_gets_a_warning() {
    for (handler, warns) in [
        ("httpGet: {path: '/metrics?authKey=hunter2'}", true),
        ("httpGet: {port: 8429, httpHeaders: [{name: Authorization, value: hunter2}]}", true),
        ("exec: {command: [curl, -u, 'me:hunter2', a]}", true),
        ("exec: {command: [sh, -c, 'curl -u me:$P a']}", false),
        ("httpGet: {path: '/health?a=b', httpHeaders: [{name: X-Probe, value: a}]}", false),
    ] {
        let spec = format!("{AGENT}, readinessProbe: {{{handler}}}");
        let notes = format!("{:?}", rendered(&resource("VMAgent", &spec)).expansion.notes);
        assert_eq!(notes.contains("stays in the pod template"), warns, "{handler}");
        assert!(!notes.contains("hunter2"));
    }
}

#[test]
fn a_flag_that_the_program_would_log_is_masked_or_else_not_logged() {
    let with_tag = |tag| {
        let remote = "remoteWrite: [{url: 'http://a', headers: ['X-Key: hunter2']}]";
        rendered(&resource("VMAgent", &format!("{remote}, image: {{tag: {tag}}}")))
    };
    assert_eq!(environment(&with_tag("v1.128.0"), 0)["secret_flags"], "remoteWrite.headers");
    let old = with_tag("v1.112.0");
    assert_args(&old.container("Deployment", "vmagent-a", 0), &["-loggerLevel=WARN"]);
    old.assert_note("shows remoteWrite.headers at /metrics");
}

#[test]
fn a_credential_in_a_query_gets_a_warning() {
    let agent = resource("VMAgent", "remoteWrite: [{url: 'http://a/?token=hunter2'}]");
    rendered(&agent).assert_note("quotes the query of remoteWrite.url");
}

#[test]
fn only_a_changed_credential_gets_a_new_secret_and_rolls_the_pods() {
    let agent = |generation: u32, password: &str| {
        resource("VMAgent", &format!("{AGENT}, extraArgs: {{httpAuth.password: {password}}}"))
            .replace("ns}", &format!("ns, generation: {generation}}}"))
    };
    let first = rendered(&agent(1, "hunter2"));
    let running = [("Deployment", "vmagent-a"), ("Secret", "vmagent-a-credentials-1")]
        .map(|(kind, name)| format!("---\n{}\n", first.object(kind, name)));
    let template = |outcome: &Outcome| {
        let mut objects = outcome.expansion.rendered.iter();
        objects.find(|object| object["kind"] == "Deployment").unwrap()["spec"]["template"]
            .to_string()
    };
    let next = |password| {
        let yaml = agent(2, password) + &running.concat();
        template(&crate::judge(&yaml, crate::OURS, &[]))
    };
    assert_eq!(next("hunter2"), template(&first));
    assert_eq!(next("hunter3"), template(&first).replace("credentials-1", "credentials-2"));
    // So nothing in it follows from the value.
    assert_eq!(template(&rendered(&agent(1, "hunter3"))), template(&first));
}

#[test]
fn the_reloader_and_the_self_scrape_get_the_password_from_wherever_it_is() {
    let from_secret =
        |name| format!("{{name: {name}, valueFrom: {{secretKeyRef: {{name: s, key: p}}}}}}");
    let with_password =
        |value| format!("extraArgs: {{httpAuth.username: me, httpAuth.password: '{value}'}}");
    let user_alone = "extraArgs: {httpAuth.username: me}";
    for fields in [
        with_password("hunter2"),
        format!("{}, extraEnvs: [{}]", with_password("$(P)"), from_secret("P")),
        format!("{}, extraEnvs: [{}]", with_password("%{P}"), from_secret("P")),
        format!("{user_alone}, extraEnvs: [{}]", from_secret("httpAuth_password")),
        format!(
            "{user_alone}, extraEnvs: [{{name: A}}], containers: [{{name: vmagent, envFrom: [{{secretRef: {{name: s}}}}]}}]"
        ),
        format!("{}, secrets: [s]", with_password("file:///etc/vm/secrets/s/p")),
    ] {
        let outcome = rendered(&(resource("VMAgent", &format!("{AGENT}, {fields}")) + KEYS));
        assert_kept(&outcome);
        let (reloader, variables) =
            (outcome.container("Deployment", "vmagent-a", 1), environment(&outcome, 1));
        assert_eq!(variables["PORTWARDEN_USERNAME"], "me");
        if fields.contains("file://") {
            assert_args(&reloader, &["--password-file=/etc/vm/secrets/s/p"]);
            assert!(reloader["volumeMounts"].to_string().contains("\"/etc/vm/secrets/s\""));
        } else {
            assert_eq!(variables["PORTWARDEN_PASSWORD"], "hunter2", "{fields}");
        }
        assert_args(&reloader, &["--confirm-metric=vm_promscrape_config_last_reload_successful"]);
        let endpoint = &outcome.object("VMServiceScrape", "vmagent-a")["spec"]["endpoints"][0];
        assert_eq!(
            endpoint["basicAuth"]["password"],
            json!({"name": "vmagent-a-self-scrape", "key": "password"})
        );
        assert_eq!(key(&outcome.object("Secret", "vmagent-a-self-scrape"), "password"), "hunter2");
    }
}

#[test]
fn the_self_scrape_gets_a_password_from_a_projected_config_map() {
    let fields = "extraArgs: {httpAuth.username: me, httpAuth.password: 'file:///login/password'}, \
        volumeMounts: [{name: login, mountPath: /login}], \
        volumes: [{name: login, projected: {sources: [{configMap: {name: c, items: [{key: p, path: password}]}}]}}]";
    let config_map = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: ns}, data: {p: hunter2}}\n";
    let outcome = rendered(&(resource("VMAgent", &format!("{AGENT}, {fields}")) + config_map));
    assert_eq!(key(&outcome.object("Secret", "vmagent-a-self-scrape"), "password"), "hunter2");
}

#[test]
fn a_scrapers_config_with_a_key_in_it_is_marked() {
    for fields in [
        "params: {authKey: ['portwarden-secret:s/p']}",
        "relabelConfigs: [{targetLabel: __param_token, replacement: hunter2}]",
    ] {
        let scrape = &format!("selector: {{}}, endpoints: [{{port: http, {fields}}}]");
        let agent = resource("VMAgent", &format!("{AGENT}, selectAllByDefault: true"));
        let outcome = rendered(
            &(agent + &resource("VMServiceScrape", scrape).replace("name: a,", "name: b,") + KEYS),
        );
        let annotations = &outcome.object("Secret", "vmagent-a")["metadata"]["annotations"];
        assert_eq!(annotations["portwarden.dev/holds-credentials"], "true");
    }
}

#[test]
fn a_named_account_reads_no_secret() {
    for (kind, spec) in [
        ("VMAgent", AGENT),
        ("VMAlert", "datasource: {url: 'http://a'}, selectAllByDefault: true"),
        ("VMAlertmanager", "replicaCount: 1"),
        ("VMAuth", "selectAllByDefault: true"),
        ("VMSingle", "ingestOnlyMode: false"),
    ] {
        for (account, reads) in [("''", true), ("default", false)] {
            let yaml = resource(kind, &format!("{spec}, serviceAccountName: {account}"));
            let objects = rendered(&yaml).expansion.rendered;
            let mut rules = objects.iter().map(|object| object["rules"].to_string());
            assert_eq!(rules.any(|rules| rules.contains("secrets")), reads, "{yaml}");
        }
    }
}
