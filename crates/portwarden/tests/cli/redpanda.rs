//! Redpanda's chart: its values, its resource, and Flux's HelmRelease of it.

mod import;
mod render;
mod traps;

use serde_json::Value;

use crate::support::{NONE, Project, items, service};

/// The user's listeners on 30082 and 30081 are on lines 26 and 30.
const VALUES: &str = include_str!("redpanda/values.yaml");

fn nested(head: &str, values: &str) -> String {
    values.lines().fold(head.to_owned(), |text, line| text + "    " + line + "\n")
}

/// The values begin on line 6.
fn resource(values: &str) -> String {
    nested(
        "apiVersion: cluster.redpanda.com/v1alpha1\nkind: Redpanda\nmetadata: {name: rp}\nspec:\n  clusterSpec:\n",
        values,
    )
}

/// The values begin on line 7.
fn helm_release(values: &str) -> String {
    let head = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: rp}\nspec:\n  chart: {spec: {chart: redpanda, version: 5.7.37}}\n  values:\n";
    nested(head, values)
}

fn of_rule(project: &Project, args: &str, rule: &str) -> Vec<Value> {
    let report = project.run(&format!("check --format=json {args}")).json();
    items(&report["findings"]).filter(|finding| finding["rule"] == rule).cloned().collect()
}

/// `PORT OWNER` for each port of that scope.
fn ports(project: &Project, args: &str, scope: &str) -> Vec<String> {
    let listing = project.run(&format!("ports --format=json {args}")).json();
    let rows = items(&listing["ports"]).filter(|row| row["scope"] == scope);
    rows.map(|row| format!("{} {}", row["port"], row["owner"].as_str().unwrap())).collect()
}

#[test]
fn both_clashes_are_found_and_fixed_wherever_the_values_stand() {
    for (text, args, offset) in [
        (VALUES.to_owned(), "--chart redpanda a.yaml", 0),
        (VALUES.to_owned(), "--chart redpanda --chart-version 5.7.37 a.yaml", 0),
        (resource(VALUES), "a.yaml", 5),
        (helm_release(VALUES), "a.yaml", 6),
    ] {
        let project = Project::new(&[("a.yaml", &text)]);
        let clashes = of_rule(&project, args, "node-port-conflict");
        assert_eq!(clashes.len(), 2, "{text}");
        for (clash, (port, line, api)) in
            clashes.iter().zip([(30082, 26, "http"), (30081, 30, "schemaRegistry")])
        {
            assert_eq!(
                (&clash["ports"][0], &clash["locations"][0]["line"]),
                (&port.into(), &(line + offset).into())
            );
            let default = format!("the chart default listeners.{api}.external.default");
            assert!(clash["message"].as_str().unwrap().contains(&default), "{clash}");
        }
        assert_eq!(project.run(&format!("check {args}")).status, 1);

        assert_eq!(project.run(&format!("check --fix {args}")).status, 0);
        assert_eq!(of_rule(&project, args, "node-port-conflict").len(), 0);
        assert_eq!(of_rule(&project, args, "chart-default-listener").len(), 2);
        assert_eq!(
            ports(&project, args, "node-port"),
            [
                "30081 yours",
                "30082 yours",
                "30092 yours",
                "31092 chart default",
                "31644 chart default"
            ]
        );

        project.run(&format!("check --fix --disable-defaults {args}"));
        assert_eq!(
            ports(&project, args, "node-port"),
            ["30081 yours", "30082 yours", "30092 yours"]
        );
        let fixed = project.read("a.yaml");
        let kept: Vec<_> =
            fixed.lines().filter(|line| line.trim() != "default: {enabled: false}").collect();
        assert_eq!(kept, text.lines().collect::<Vec<_>>());
    }
}

#[test]
fn the_report_and_the_table() {
    let project = Project::new(&[("values.yaml", VALUES)]);
    let run = |command| {
        project
            .run(&format!("{command} --chart redpanda --chart-version 5.7.37 values.yaml"))
            .stdout
    };
    insta::assert_snapshot!(run("check") + "\n" + &run("ports"));
}

#[test]
fn defaults_that_stand_inline_are_still_the_charts() {
    let computed = "COMPUTED VALUES:
listeners:
  http:
    port: 8082
    kafkaEndpoint: default
    external:
      default: {port: 8083, advertisedPorts: [30082], authenticationMethod: null, tls: {cert: external, requireClientAuth: false}}
      mine: {port: 8090, advertisedPorts: [30082]}
  kafka: {port: 9092}
";
    let project = Project::new(&[("all.yaml", computed)]);
    let args = "--chart redpanda all.yaml";
    let bound = ports(&project, args, "pod");
    let yours: Vec<_> = bound.iter().filter(|port| port.ends_with("yours")).collect();
    assert_eq!(yours, ["8090 yours", "9092 yours"]);
    let piped =
        project.pipe(computed, "check --format=json --chart redpanda --chart-version 5.7 -");
    assert_eq!(piped.findings(), ["node-port-conflict <stdin>:8"]);

    project.run(&format!("check --fix {args}"));
    assert_eq!(
        project.read("all.yaml"),
        computed.replace("default: {", "default: {enabled: false, ")
    );
}

#[test]
fn files_merge_as_helm_merges_them() {
    let mine = "listeners: {http: {external: {mine: {port: 8090, advertisedPorts: [30082], tls: {cert: external}}}}}";
    let project = Project::new(&[
        ("mine.yaml", mine),
        ("moved.yaml", "listeners: {http: {external: {mine: {advertisedPorts: [30083]}}}}"),
        ("null.yaml", "listeners: {http: {external: {default: null}}}"),
        ("back.yaml", "listeners: {http: {external: {default: {}}}}"),
        ("empty.yaml", "# nothing\n"),
        ("resource.yaml", &resource(&mine.replace("{mine:", "{default: null, mine:"))),
    ]);
    let findings = |files| project.findings(&format!("check --chart redpanda {files}"));
    assert_eq!(findings("empty.yaml"), NONE);
    assert_eq!(findings("mine.yaml moved.yaml"), ["chart-default-listener moved.yaml:1"]);
    assert_eq!(findings("moved.yaml mine.yaml empty.yaml"), ["node-port-conflict mine.yaml:1"]);
    assert_eq!(findings("mine.yaml null.yaml"), NONE);
    assert_eq!(findings("mine.yaml null.yaml back.yaml"), ["node-port-conflict mine.yaml:1"]);
    assert_eq!(findings("resource.yaml"), ["node-port-conflict resource.yaml:6"]);
}

#[test]
fn a_default_is_switched_off_in_the_style_of_the_file() {
    let off = r#""default": {"enabled": false}"#;
    for (before, after) in [
        (
            "listeners:\n  rpc: {port: 9094}\n",
            "listeners:\n  kafka: {external: {default: {enabled: false}}}\n  rpc: {port: 9094}\n",
        ),
        (
            "listeners: {kafka: {port: 9094, external: {}}}",
            "listeners: {kafka: {port: 9094, external: {default: {enabled: false}}}}",
        ),
        (
            r#"{"listeners": {"kafka": {"port": 9094}}}"#,
            &format!(r#"{{"listeners": {{"kafka": {{"external": {{{off}}}, "port": 9094}}}}}}"#),
        ),
    ] {
        let project = Project::new(&[("v.yaml", before)]);
        assert_eq!(project.run("check --fix --chart redpanda v.yaml").status, 0);
        assert_eq!(project.read("v.yaml"), after);
    }
}

#[test]
fn a_default_also_clashes_with_other_services() {
    let project = Project::new(&[
        ("shop.yaml", &service("shop", 31644)),
        ("v.yaml", "statefulset: {replicas: 1}\n"),
    ]);
    let args = "--chart redpanda shop.yaml v.yaml";
    let [clash] = &of_rule(&project, args, "node-port-conflict")[..] else {
        panic!("not one clash")
    };
    assert_eq!(
        clash["locations"][0]["label"],
        "chart default: listeners.admin.external.default.advertisedPorts[0]"
    );
    assert_eq!(clash["locations"][1]["object"], "Service/shop");
    assert_eq!(project.run(&format!("check --fix {args}")).status, 0);
}

#[test]
fn values_from_a_config_map_count_and_unknown_ones_only_warn() {
    let from = "  valuesFrom: [{kind: ConfigMap, name: more}]\n";
    let more = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: more}\ndata:\n  values.yaml: |\n    listeners:\n      http: {external: {default: null}}\n      rpc: {port: 9094}\n";
    let project = Project::new(&[
        ("a.yaml", &(helm_release(VALUES).replace("  rpc: {port: 33145}", "") + from)),
        ("more.yaml", more),
    ]);
    let errors: Vec<_> = project
        .findings("check .")
        .into_iter()
        .filter(|finding| finding.contains("-conflict"))
        .collect();
    assert_eq!(errors, ["node-port-conflict a.yaml:36", "pod-port-conflict more.yaml:8"]);

    let alone = project.run("check --format=json a.yaml");
    assert_eq!((alone.status, alone.unchecked().len()), (0, 1));
    assert_eq!(of_rule(&project, "a.yaml", "node-port-conflict").len(), 2);
}

#[test]
fn passwords_among_the_values_are_never_shown() {
    let users = "auth: {sasl: {enabled: true, users: [{name: root, password: hunter2}]}}";
    let clash = "listeners: {kafka: {port: 9094}}";
    let project = Project::new(&[
        ("lines.yaml", &format!("{users}\n{clash}\n")),
        ("line.yaml", &format!("{{{users}, {clash}}}")),
    ]);
    for command in ["check --chart", "check --diff --chart", "ports --chart", "import"] {
        for file in ["lines.yaml", "line.yaml"] {
            let run = project.run(&format!("{command} redpanda {file}"));
            let output = run.stdout + &run.stderr;
            assert!(run.status < 2 && !output.contains("hunter2"), "{output}");
        }
    }
}

#[test]
fn a_default_without_the_users_authentication_is_reported_however_it_came_about() {
    for kafka in [
        "{authenticationMethod: sasl}",
        "{external: {default: {tls: {enabled: false}}, own: {port: 30001, authenticationMethod: sasl}}}",
    ] {
        let project = Project::new(&[("a.yaml", &format!("listeners: {{kafka: {kafka}}}\n"))]);
        let found = of_rule(&project, "--chart redpanda a.yaml", "chart-default-listener");
        let [only] = &found[..] else { panic!("{kafka}: {found:?}") };
        assert!(
            only["message"].as_str().unwrap().contains("31092, without the authentication"),
            "{only}"
        );
    }
}

#[test]
fn listeners_that_another_api_merges_in_are_not_fixed() {
    let values = "listeners:
  http:
    external: &shared
      own: {port: 30082}
      other: {port: 30003, enabled: false}
  kafka:
    external:
      <<: *shared
      own: {port: 30002}
";
    let project = Project::new(&[("a.yaml", values)]);
    assert_eq!(project.run("check --fix --chart redpanda a.yaml").status, 1);
    assert_eq!(project.read("a.yaml"), values);
}
