//! The values of Redpanda's chart at admission, and their import. One test has both, as they ask for the same node ports.

use portwarden_e2e::redpanda::{Brokers, quick_values, resource};
use portwarden_e2e::{Run, Test, items, portwarden, text};
use serde_json::json;

use super::{DENIED, expect_reply, label};
use crate::fixtures::{install_stand_in_crds, merge, of};

const VALUES: &str = include_str!("../../../../crates/portwarden/tests/cli/redpanda/values.yaml");

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn redpandas_values_are_denied_to_the_chart_and_their_import_runs() {
    let t = Test::start();
    let brokers = Brokers::start(&t, 3);
    label(&t, "enforce");
    install_stand_in_crds(&t, "helm.toolkit.fluxcd.io", "v2", &["HelmRelease"]);
    let values = VALUES.replace('\n', "\n    ");
    let head = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: rp}";
    let clashing =
        format!("{head}\nspec:\n  chart: {{spec: {{chart: redpanda}}}}\n  values:\n    {values}");
    let defaults = [
        "http.external.default both ask for node port 30082",
        "schemaRegistry.external.default both ask for node port 30081",
    ];
    expect_reply(&t, &clashing, false, &[DENIED, defaults[0], defaults[1]]);
    let fixed = clashing
        .replace("      external:\n", "      external:\n          default: {enabled: false}\n");
    expect_reply(&t, &fixed, true, &[]);

    // This operator runs the resource, so there the defaults give way.
    let mut ours = resource(&serde_saphyr::from_str(VALUES).unwrap());
    expect_reply(&t, &ours.to_string(), true, &[]);
    ours["spec"]["clusterSpec"]["listeners"]["http"]["external"]["http-proxy"]["advertisedPorts"] =
        json!([30081]);
    expect_reply(&t, &ours.to_string(), false, &[DENIED, "http-proxy", "schema-registry", "30081"]);

    // The test cluster has no cert-manager.
    let mut values = quick_values(3);
    merge(&mut values, serde_saphyr::from_str(VALUES).unwrap());
    values["tls"] = json!({"enabled": false});
    t.apply(&portwarden(["import", "redpanda", "-"]).input(&values.to_string()).read());
    t.condition("workload/redpanda", "Ready", "True");
    let services = t.list("services", &of("redpanda"));
    let ports = services.iter().flat_map(|service| items(&service["spec"]["ports"]));
    assert_eq!(
        ports.filter_map(|port| port["nodePort"].as_u64()).collect::<Vec<_>>(),
        [30092, 30082, 30081]
    );

    // Values replace the Service of their own release, and clash with any other.
    let clashes = |release| {
        let mut check = portwarden([
            "check",
            "--cluster",
            "-n",
            t.name(),
            "--chart=redpanda",
            "--release",
            release,
            "-",
        ]);
        let report = String::from_utf8(check.input("{}").output().unwrap().stdout).unwrap();
        assert!(report.contains("1 object"), "{report}");
        report.matches("error[node-port-conflict]").count()
    };
    assert_eq!([clashes("redpanda"), clashes("other")], [0, 2]);

    let (pod, config) = (t.get("pod/redpanda-1"), brokers.cluster().config_of("redpanda-1"));
    let node_ip = text(&pod["status"]["hostIP"]);
    let as_the_chart_would = format!(
        "echo -n rp${{HOSTNAME##*-}}-$(echo -n {node_ip} | sha256sum | head -c 7).example.com"
    );
    let host = t.exec("redpanda-1", "redpanda", &as_the_chart_would).unwrap();
    let own = format!("redpanda-1.redpanda.{}.svc.cluster.local.", t.name());
    assert_eq!(
        config["redpanda"]["advertised_kafka_api"],
        json!([{"name": "internal", "address": own, "port": 9092}, {"name": "kafka-api", "address": host, "port": 30092}])
    );
    // The report's own test asks for the same node ports.
    t.kubectl(["delete", "--cascade=foreground", "workload/redpanda"]).read();
}
