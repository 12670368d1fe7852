//! Each field of a catalogue entry, and the other settings.

use portwarden_check::Settings;

use crate::support::{brief, containers, deployment, facts_with, service, workload};

const ENTRY: &str = r#"
[[program]]
name = "shop"
images = ["shop"]
commands = ["shopd"]
complete = true
ignore = ["--port"]
upstreams = ["--to"]

[[program.listener]]
name = "http"
address = ["-a", "$SHOP_ADDRESS"]
port = ["$SHOP_PORT"]
default = ":8000"

[[program.listener]]
name = "metrics"
host = ["--mh"]
default = "127.0.0.1:9000"
when = ["--metrics", "--mode=full"]
"#;

fn ports(fields: &str) -> String {
    let facts = facts_with(&deployment(&[fields]), &toml::from_str(ENTRY).unwrap());
    let show = |listening: &portwarden_check::Listening<'_>| {
        format!("{}:{}", listening.host.unwrap(), listening.port)
    };
    facts.listening().iter().map(show).collect::<Vec<_>>().join(" ")
}

fn verdict(settings: &str, yaml: &str) -> String {
    let settings = toml::from_str(settings).unwrap();
    brief(&facts_with(yaml, &settings).findings(&settings))
}

#[test]
fn settings_override_defaults_in_order() {
    assert_eq!(ports(""), ":8000");
    assert_eq!(ports("args: [--port=81]"), ":8000");
    assert_eq!(ports("env: [{name: SHOP_ADDRESS, value: ':81'}]"), ":81");
    assert_eq!(ports("env: [{name: SHOP_ADDRESS, value: ':81'}], args: [-a, ':82']"), ":82");
    assert_eq!(
        ports("env: [{name: SHOP_PORT, value: '81'}], args: [-a, 127.0.0.1]"),
        "127.0.0.1:81"
    );
    assert_eq!(ports("args: [-a, '', --metrics]"), "127.0.0.1:9000");
    assert_eq!(ports("args: [-a=0, --mode=full, --mh=0.0.0.0]"), "0.0.0.0:9000");
    assert_eq!(ports("args: [-a=0, --metrics=false]"), "");
}

#[test]
fn a_default_is_assumed_only_for_the_program_itself_with_all_its_settings_in_sight() {
    assert_eq!(ports("command: [sh, -c, 'exec /bin/shopd']"), ":8000");
    assert_eq!(ports("command: [sleep, infinity]"), "");
    assert_eq!(ports("args: [migrate]"), "");
    assert_eq!(ports("envFrom: [{configMapRef: {name: gone}}]"), "");
    assert_eq!(ports("args: ['$(EXTRA)']"), "");
}

#[test]
fn a_complete_entry_makes_a_mismatch_certain() {
    let pod = deployment(&["args: [-a, ':81'], livenessProbe: {httpGet: {path: /up, port: 82}}"]);
    assert_eq!(verdict(ENTRY, &pod), "error probe-port-mismatch 82 81");
    let pod = deployment(&["args: [-a, ':81'], ports: [{containerPort: 8000}]"])
        + &service("web", "ports: [{port: 80, targetPort: 8000}]");
    assert_eq!(verdict(ENTRY, &pod), "error listen-port-mismatch 8000 81");
}

#[test]
fn a_listed_variable_collides_with_a_service_link() {
    let pod = deployment(&[""]);
    assert_eq!(
        verdict(ENTRY, &(service("shop", "ports: [{port: 8000}]") + &pod)),
        "error service-link-collision 8000"
    );
    assert_eq!(
        verdict(ENTRY, &(service("shop", "clusterIP: None, ports: [{port: 8000}]") + &pod)),
        ""
    );
}

#[test]
fn ranges_and_reserved_ports_can_be_set() {
    let low = service("web", "type: NodePort, ports: [{port: 80, nodePort: 80}]");
    assert_eq!(verdict("", &low), "error node-port-range 80");
    assert_eq!(verdict("node-port-range = '80-32767'", &low), "");
    let ssh = workload(
        "DaemonSet",
        "git",
        "",
        &containers(&[
            "ports: [{containerPort: 22, hostPort: 22}, {containerPort: 81, hostPort: 81}]",
        ]),
    );
    assert_eq!(verdict("", &ssh), "error reserved-host-port 22");
    let settings =
        "unreserved-host-ports = [22]\nreserved-host-ports = [{port = 81, owner = 'httpd'}]";
    assert_eq!(verdict(settings, &ssh), "error reserved-host-port 81");
}

#[test]
fn bad_settings_are_refused_with_the_cause() {
    for (text, cause) in [
        ("node-port-range = '9-1'", "no range of ports"),
        ("[[program]]\nname = 'x'\nimage = 'x'", "unknown field `image`"),
        ("[[program]]\nname = 'x'\nlistener = [{default = ':77777'}]", "not between 1 and 65535"),
    ] {
        let error = toml::from_str::<Settings>(text).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
