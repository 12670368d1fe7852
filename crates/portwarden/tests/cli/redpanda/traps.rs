//! Values that the chart accepts, or half accepts, and that do not do what they seem to.

use crate::support::{Project, items};

/// `KAFKA(...)` stands for Kafka's external listeners, and `LB` for the use of load balancers.
const TRAPS: &[&str] = &[
    "KAFKA(default: {nodePort: 32000})",
    "LB, KAFKA(default: {nodePort: 32000})",
    "KAFKA(default: {advertisedPorts: [31092, 31093, 31094]})",
    "KAFKA(default: {advertisedPorts: [31092, 31092]})",
    "KAFKA(default: {enabled: false})",
    "KAFKA(default: null, a: {port: 9095, tls: {}})",
    "KAFKA(default: null, listener-a: {port: 30001, tls: {}}, listener-b: {port: 30002, tls: {}}, private-x: {port: 30003, tls: {}})",
    "KAFKA(default: null, Big: {port: 30001, tls: {}}, a_b: {port: 30002, tls: {}}, internal: {port: 30003, tls: {}})",
    "LB, KAFKA(default: null, a: {port: 9095, tls: {}})",
    "KAFKA(default: null, a: {port: 30001})",
    "KAFKA(a: {port: 30001, tls: {}, authenticationMethod: sasl})",
    "auth: {sasl: {enabled: true}}, KAFKA(a: {port: 30001, tls: {}, authenticationMethod: sasl})",
    "KAFKA(default: {enabled: true}, a: {port: 30001, tls: {}})",
    "KAFKA(default: {port: 8093, advertisedPort: 1, prefixTemplate: x})",
    "KAFKA(default: null, a: {port: 9095, tls: {}, type: tlsroute})",
    "KAFKA()",
    "KAFKA(default: null)",
    "KAFKA(a: {port: '9095'}, b: {port: 77777, advertisedPorts: []}, c: {}, d: 5)",
    "KAFKA(a: {port: '${PORT}'})",
    "listeners: {http: {enabled: false}, kafka: {enabled: false}, schemaregistry: {port: 1}}",
    "external: {enabled: false}, KAFKA(default: {enabled: true})",
    "external: {addresses: [a, b], sourceRanges: [192.0.2.0/24], prefixTemplate: x}",
    "external: {service: {enabled: false}}, KAFKA(default: {advertisedPorts: [30081, 2, 3]})",
];

#[test]
fn each_trap_is_reported_for_the_versions_that_have_it() {
    let project = Project::new(&[]);
    let mut report = Vec::new();
    for trap in TRAPS {
        let values = trap
            .replace("LB", "external: {type: LoadBalancer}")
            .replace("KAFKA(", "listeners: {kafka: {external: {")
            .replace(')', "}}}");
        project.write("v.yaml", format!("{{{values}}}"));
        let [old, new] = ["5.7.37", "26.2.2"].map(|version| {
            let run = project.run(&format!(
                "check --format=json --chart redpanda --chart-version {version} v.yaml"
            ));
            let line = |finding: &serde_json::Value| {
                let [severity, rule, message] =
                    ["severity", "rule", "message"].map(|key| finding[key].as_str().unwrap());
                format!("{severity}[{rule}] {message}")
            };
            items(&run.json()["findings"]).map(line).chain(run.unchecked()).collect::<Vec<_>>()
        });
        report.push(format!("\n{trap}"));
        report.extend(
            old.iter().map(|line| {
                format!("  {}: {line}", if new.contains(line) { "both" } else { "5.7" })
            }),
        );
        report.extend(
            new.iter().filter(|line| !old.contains(line)).map(|line| format!("  newest: {line}")),
        );
    }
    insta::assert_snapshot!(report.join("\n"));
}

#[test]
fn what_is_no_values_file_is_refused() {
    let project = Project::new(&[("list.yaml", "- 1"), ("broken.yaml", "a: [")]);
    assert_eq!(
        project.findings("check --chart redpanda list.yaml"),
        ["invalid-chart-value list.yaml:1"]
    );
    assert_eq!(project.run("check --chart redpanda broken.yaml").status, 2);
    project.run("check --chart redpanda .").refused_with("needs a values file");
    project
        .run("check --chart redpanda --chart-version soon list.yaml")
        .refused_with("is no version");
}
