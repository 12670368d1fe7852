//! The values of Redpanda's chart at admission, and their import. One test has both, as they ask for the same node ports.

use anyhow::Context;
use portwarden_e2e::{Run, Test, eventually, items, portwarden, text};
use serde_json::{Value, json};

use super::{DENIED, expect_reply, label};
use crate::fixtures::{install_stand_in_crds, of};

const VALUES: &str = include_str!("../../../../crates/portwarden/tests/cli/redpanda/values.yaml");

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn redpandas_values_are_denied_and_their_import_runs() {
    let t = Test::start();
    label(&t, "enforce");
    let values = VALUES.replace('\n', "\n    ");
    for (group, version, kind, spec) in [
        ("cluster.redpanda.com", "v1alpha2", "Redpanda", "clusterSpec:"),
        (
            "helm.toolkit.fluxcd.io",
            "v2",
            "HelmRelease",
            "chart: {spec: {chart: redpanda}}\n  values:",
        ),
    ] {
        install_stand_in_crds(&t, group, version, &[kind]);
        let clashing = format!(
            "apiVersion: {group}/{version}\nkind: {kind}\nmetadata: {{name: rp}}\nspec:\n  {spec}\n    {values}"
        );
        let defaults = [
            "http.external.default both ask for node port 30082",
            "schemaRegistry.external.default both ask for node port 30081",
        ];
        expect_reply(&t, &clashing, false, &[DENIED, defaults[0], defaults[1]]);
        let fixed = clashing
            .replace("      external:\n", "      external:\n          default: {enabled: false}\n");
        expect_reply(&t, &fixed, true, &[]);
    }

    // No Redpanda image is available, so busybox runs all of the start script but its last line.
    let local = "image: {repository: local/busybox, tag: '1'}\nstorage: {persistentVolume: {enabled: false}}\n";
    let import = portwarden(["import", "redpanda", "-"]).input(&format!("{VALUES}{local}")).read();
    t.apply(&import.replace("rpk redpanda start", "sleep 3600"));
    t.condition("workload/redpanda", "Accepted", "True");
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

    // Two of the three brokers get a worker each.
    let (pod, config) = eventually("a broker has its config", || {
        let mut pods = t.pods(&of("redpanda")).into_iter().filter(|pod| !pod.ip.is_empty());
        let pod = pods.next().context("none runs")?;
        let config = t.exec(
            &pod.name,
            "redpanda",
            "test -e /etc/redpanda/.bootstrap.yaml && cat /etc/redpanda/redpanda.yaml",
        )?;
        Ok((t.get(&format!("pod/{}", pod.name)), config))
    });
    let (name, node_ip) = (text(&pod["metadata"]["name"]), text(&pod["status"]["hostIP"]));
    let as_the_chart_would = format!(
        "echo -n rp${{HOSTNAME##*-}}-$(echo -n {node_ip} | sha256sum | head -c 7).example.com"
    );
    let host = t.exec(name, "redpanda", &as_the_chart_would).unwrap();
    let config: Value = serde_saphyr::from_str(&config).unwrap();
    let own = format!("{name}.redpanda.{}.svc.cluster.local.", t.name());
    assert_eq!(
        config["redpanda"]["advertised_kafka_api"],
        json!([{"name": "internal", "address": own, "port": 9092}, {"name": "kafka-api", "address": host, "port": 30092}])
    );
    let rpc = &config["redpanda"]["advertised_rpc_api"];
    assert!(
        items(&config["redpanda"]["seed_servers"]).iter().any(|seed| seed["host"] == *rpc),
        "{config:#}"
    );
}
