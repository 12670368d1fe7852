//! What `check` says of hostplumber's resources.

use crate::{
    install::install,
    support::{Project, agent},
};

fn template(name: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: plumber.k8s.pf9.io/v1\nkind: HostNetworkTemplate\nmetadata: {{name: {name}}}\nspec: {spec}\n"
    )
}

fn node(name: &str, labels: &str) -> String {
    format!("---\napiVersion: v1\nkind: Node\nmetadata: {{name: {name}, labels: {labels}}}\n")
}

/// Each as `SEVERITY RULE: MESSAGE`.
fn findings(manifests: &[String]) -> Vec<String> {
    let report = Project::new(&[]).pipe(&manifests.concat(), "check - --format=json").json();
    let line = |finding: &serde_json::Value| {
        let [severity, rule, message] =
            ["severity", "rule", "message"].map(|key| finding[key].as_str().unwrap().to_owned());
        format!("{severity} {rule}: {message}")
    };
    report["findings"].as_array().unwrap().iter().map(line).collect()
}

#[track_caller]
fn assert_only(manifests: &[String], start: &str, words: &str) {
    let found = findings(manifests);
    assert!(
        matches!(&found[..], [only] if only.starts_with(start) && only.contains(words)),
        "{found:#?}"
    );
}

#[test]
fn a_fault_in_one_template_points_at_its_value() {
    let text = template("a", "\n  interfaceConfig:\n  - name: eth1\n    mtu: 12");
    let run = Project::new(&[("a.yaml", &text)]).run("check a.yaml");
    assert!(
        run.status == 1
            && run.stdout.contains("a.yaml:8:10")
            && run.stdout.contains("12 is not an MTU"),
        "{}",
        run.stdout
    );
    assert_eq!(
        findings(&[template("a", "{interfaceConfig: [{name: eth1, mtu: '${MTU}'}]}")]),
        [""; 0]
    );
}

#[test]
fn templates_conflict_only_where_they_are_known_to_meet() {
    let mtu = |name, selector, mtu| {
        template(
            name,
            &format!("{{nodeSelector: {selector}, interfaceConfig: [{{name: eth1, mtu: {mtu}}}]}}"),
        )
    };
    let disagreement = "the MTU of eth1 cannot be both";
    assert_only(
        &[mtu("a", "{}", 9000), mtu("b", "{pool: b}", 1500)],
        "error node-network-conflict",
        disagreement,
    );
    assert_eq!(findings(&[mtu("a", "{}", 9000), mtu("b", "{pool: b}", 9000)]), [""; 0]);
    let (a, b) = (mtu("a", "{zone: a}", 9000), mtu("b", "{pool: b}", 1500));
    assert_eq!(findings(&[a.clone(), b.clone()]), [""; 0]);
    assert_only(
        &[a, b, node("one", "{zone: a, pool: b}"), node("two", "{zone: a, pool: b}")],
        "error",
        disagreement,
    );
}

#[test]
fn an_address_belongs_to_one_node() {
    let address = |name, selector| {
        template(
            name,
            &format!(
                "{{nodeSelector: {selector}, interfaceConfig: [{{name: eth1, ipv4: {{address: [10.0.0.5/24]}}}}]}}"
            ),
        )
    };
    assert_only(&[address("a", "{}")], "warning node-network-conflict", "every node would get");
    assert_only(
        &[address("a", "{host: a}"), address("b", "{host: b}")],
        "error",
        "more than one node",
    );
    assert_eq!(findings(&[address("a", "{}"), node("one", "{}")]), [""; 0]);
    assert_only(
        &[address("a", "{}"), node("one", "{}"), node("two", "{}")],
        "error",
        "on both one and two",
    );
}

#[test]
fn network_plugins_take_hostplumbers_three_ports() {
    let plugins = |plugins| {
        format!(
            "---\napiVersion: plumber.k8s.pf9.io/v1\nkind: NetworkPlugins\nmetadata: {{name: a}}\nspec: {{plugins: {plugins}}}\n"
        )
    };
    let rival = |port| format!("---\n{}", agent("rival", port, port));
    assert_eq!(findings(&[plugins("{hostPlumber: {}, multus: {}}")]), [""; 0]);
    assert_eq!(findings(&[plugins("{multus: {}}"), rival(8443)]), [""; 0]);
    for port in [8080, 8081, 8443] {
        assert_only(
            &[plugins("{hostPlumber: {}}"), rival(port)],
            "warning host-port-conflict",
            &port.to_string(),
        );
    }
    assert_only(
        &[plugins("{hostPlumber: {metricsPort: '8090'}}")],
        "warning proxy-upstream-mismatch",
        "8080",
    );
    assert!(
        findings(&[plugins("{hostPlumber: {metricsPort: '77777'}}")])
            .concat()
            .contains("not between 1 and 65535")
    );
}

#[test]
fn the_part_is_off_unless_chosen_and_never_brings_hostplumbers_crds() {
    let kinds = |options| -> Vec<_> {
        install(options).iter().map(|crd| crd["spec"]["names"]["kind"].clone()).collect()
    };
    assert!(!serde_json::json!(install("--with=agent")).to_string().contains("nodenetworks"));
    assert!(!serde_json::json!(install("")).to_string().contains("plumber"));
    assert_eq!(kinds("--with=node-network --crds"), ["Workload", "NodeNetwork"]);
    assert_eq!(kinds("--node-network-crds"), ["HostNetworkTemplate", "HostNetwork"]);
}
