//! The report's values, from the resource to a client outside the pod network.

use std::{env, fs, process::Command};

use portwarden_e2e::cluster::CONTROL_PLANE;
use portwarden_e2e::redpanda::{Brokers, TANSU, resource};
use portwarden_e2e::{Run, Test, eventually, find, items, operator, text};
use serde_json::Value;

use super::{BROKERS, RESOURCE, ready, secret_key};
use crate::webhook::label;

const VALUES: &str = include_str!("../../../../crates/portwarden/tests/cli/redpanda/values.yaml");

/// Applies the values as they are. Their three brokers want a node each, and three node ports.
fn start() -> (Test, Brokers) {
    let t = Test::start_alone();
    let taint = "node-role.kubernetes.io/control-plane:NoSchedule";
    t.kubectl(["taint", "node", CONTROL_PLANE, &format!("{taint}-")]).read();
    let mut restore = t.kubectl(["taint", "node", CONTROL_PLANE, taint]);
    t.defer(move || _ = restore.read());
    let mut free_the_ports =
        t.kubectl(["delete", "--ignore-not-found", RESOURCE, "service/redpanda-external"]);
    t.defer(move || _ = free_the_ports.read());
    label(&t, "enforce");
    let brokers = Brokers::start(&t, 3);
    t.create(&resource(&serde_saphyr::from_str(VALUES).unwrap())).unwrap();
    ready(&t, 3);
    (t, brokers)
}

/// Each broker's name as the chart's shell would make it, and its node's address.
fn hosts(t: &Test) -> Vec<(String, String)> {
    let host = |(pod, ordinal): (&Value, u32)| {
        let node = text(&pod["status"]["hostIP"]).to_owned();
        let digest = Command::new("sha256sum").input(&node).read();
        (format!("rp{ordinal}-{digest:.7}.example.com"), node)
    };
    t.list("pods", BROKERS).iter().zip(0..).map(host).collect()
}

/// Runs a script on this machine, where only the brokers' names resolve. `$CA` is the file of their authority.
fn outside(t: &Test, script: &str) -> Command {
    let hosts: Vec<_> = hosts(t).iter().map(|(name, node)| format!("{node} {name}\n")).collect();
    let private = "mount -t tmpfs private /mnt && printf %s \"$HOSTS\" >/mnt/hosts && printf %s \"$PEM\" >$CA &&
        echo 'hosts: files' >/mnt/nsswitch.conf && mount --bind /mnt/hosts /etc/hosts &&
        mount --bind /mnt/nsswitch.conf /etc/nsswitch.conf";
    let mut command = Command::new("unshare");
    command.args(["--mount", "sh", "-c", &format!("{private} && {script}")]);
    command.env("HOSTS", hosts.concat()).env("CA", "/mnt/ca.crt");
    command.env("PEM", secret_key(t, "redpanda-default-cert", "ca.crt"));
    command
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn the_reports_values_open_three_node_ports_and_a_pod_starts_without_the_operator() {
    let (t, brokers) = start();
    let services = t.list("services", "");
    let ports = services.iter().flat_map(|service| items(&service["spec"]["ports"]));
    let mut ports: Vec<_> = ports.filter_map(|port| port["nodePort"].as_u64()).collect();
    ports.sort_unstable();
    assert_eq!(ports, [30081, 30082, 30092]);

    t.defer(|| _ = operator::start());
    operator::stop();
    let old = t.ready_pods(BROKERS, 3);
    t.delete("pod/redpanda-1");
    t.replaced_pods(BROKERS, 3, &old[1..2]);
    // The pod's own hooks did this.
    assert_eq!(brokers.take_history(), super::restarts_of(&[1]));
    assert_eq!(brokers.violations(), [""; 0]);

    for ((name, _), pod) in hosts(&t).iter().zip(&old) {
        let config = brokers.cluster().config_of(&pod.name);
        let advertised = find(&config["redpanda"]["advertised_kafka_api"], "name", "kafka-api");
        assert_eq!(
            (text(&advertised["address"]), advertised["port"].as_u64()),
            (&**name, Some(30092))
        );
        assert_eq!(items(&config["redpanda"]["admin"]).len(), 1, "a disabled listener is bound");
        for (port, listener) in [(30081, "schema-registry"), (30082, "http-proxy")] {
            let dial = format!("socat -T2 -u OPENSSL:{name}:{port},cafile=$CA -");
            assert_eq!(eventually("it answers", || outside(&t, &dial).try_read()).trim(), listener);
        }
    }
}

mod with_tansu {
    use super::*;

    #[test]
    #[ignore = "needs the test cluster, tansu and confluent-kafka: cargo xtask e2e"]
    fn a_client_outside_produces_and_consumes_through_each_advertised_address() {
        assert!(env::var(TANSU).is_ok_and(|file| fs::exists(file).unwrap()), "set {TANSU}");
        let (t, _brokers) = start();
        for (name, node) in hosts(&t) {
            let script = format!("python3 - {node}:30092 $CA");
            let printed = outside(&t, &script).input(include_str!("client.py")).read();
            assert_eq!(printed, format!("advertised {name}:30092\nconsumed hello\n"));
        }
    }
}
