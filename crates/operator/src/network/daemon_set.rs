//! The network agents' DaemonSet. It is not privileged, and has each further right only while a template needs it.

use std::collections::BTreeMap;

use portwarden_network::{Settings, agent_paths, cluster::Rights};
use serde_json::{Value, json};

use crate::{
    Args,
    fleet::{Fleet, Objects},
    names::NETWORK_AGENT,
};

/// Not `/sys`, where the runtimes' AppArmor profile forbids writes.
const SYSFS: &str = "/host/sys";

pub(super) fn of(
    args: &Args,
    keys: &BTreeMap<String, String>,
    rights: Rights,
) -> Result<Objects, String> {
    let settings = Settings::from_keys(keys).map_err(|error| error.to_string())?;
    let mut flags = Vec::from(settings.flags_without_addresses());
    flags.push(format!("--writable-sysfs={SYSFS}"));
    let fleet = Fleet {
        name: NETWORK_AGENT,
        component: "network-agent",
        command: &["network", "agent"],
        flags,
        metrics_address: &settings.metrics_address,
        health_address: &settings.health_address,
        is_monitored: true,
        node_labels: &args.network_node_label,
    };
    fleet.render(args, |pod| empower(pod, rights))
}

fn empower(pod: &mut Value, rights: Rights) {
    // Kubernetes hands added capabilities only to root. Under SELinux, no other type may write the node's files.
    pod["securityContext"] = json!({"runAsUser": 0, "seLinuxOptions": {"type": "spc_t"}, "seccompProfile": {"type": "RuntimeDefault"}});
    // Time to undo a change that is on trial.
    pod["terminationGracePeriodSeconds"] = json!(120);
    let mut mounts = vec![
        ("journal", agent_paths::STATE, "", "DirectoryOrCreate", false),
        ("ovs", agent_paths::SWITCH, "", "DirectoryOrCreate", true),
    ];
    if rights.devices {
        mounts.push(("devices", "/sys/devices", "/host", "Directory", false));
        mounts.push(("pci", "/sys/bus/pci", "/host", "Directory", false));
    }
    pod["volumes"] = (mounts.iter()).map(|(name, path, _, type_, _)| json!({"name": name, "hostPath": {"path": path, "type": type_}})).collect();
    let container = &mut pod["containers"][0];
    container["volumeMounts"] = (mounts.iter())
        .map(|(name, path, prefix, _, is_read_only)| json!({"name": name, "mountPath": format!("{prefix}{path}"), "readOnly": is_read_only}))
        .collect();
    // Red Hat's Open vSwitch does not run as root, and neither does its socket belong to root.
    let capabilities = ["NET_ADMIN"].into_iter().chain(rights.switch.then_some("DAC_OVERRIDE"));
    container["securityContext"]["capabilities"]["add"] = capabilities.collect();
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use portwarden_check::Facts;
    use portwarden_manifest::Object;

    use super::*;

    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        args: Args,
    }

    fn with(metrics: &str, rights: Rights) -> Result<Objects, String> {
        let keys = [("METRICS_BIND_ADDRESS".to_owned(), metrics.to_owned())].into();
        of(&Line::parse_from(["operator"]).args, &keys, rights)
    }

    #[test]
    fn the_monitor_follows_the_metrics_and_all_passes_check() {
        for (address, is_scraped) in
            [("", true), (":8085", true), ("[::1]:9000", false), ("0", false)]
        {
            let Objects { daemon_set, monitor } = with(address, Rights::default()).unwrap();
            assert_eq!(monitor.is_some(), is_scraped, "{address}");
            let objects: Vec<_> =
                monitor.iter().chain([&daemon_set]).map(Object::from_json).collect();
            let settings = portwarden_check::Settings::default();
            assert_eq!(Facts::gather(&objects, &settings).findings(&settings), [], "{address}");
        }
    }

    #[test]
    fn a_bad_address_is_refused() {
        for address in
            ["random", "random:9000", "127.0.0.1:77777", "[::1]:77777", "fe80::1:9000", ":19438"]
        {
            assert!(with(address, Rights::default()).is_err(), "{address}");
        }
    }

    #[test]
    fn a_right_is_there_only_while_it_is_needed() {
        let pod = |rights| with("", rights).unwrap().daemon_set["spec"]["template"]["spec"].clone();
        let (plain, full) = (pod(Rights::default()), pod(Rights { devices: true, switch: true }));
        assert_eq!(
            plain["containers"][0]["securityContext"]["capabilities"],
            json!({"add": ["NET_ADMIN"], "drop": ["ALL"]})
        );
        assert!(
            !plain["volumes"].to_string().contains("/sys")
                && full["volumes"].to_string().contains("/sys")
        );
        assert!(!full.to_string().contains("privileged") && full["hostPID"].is_null());
    }
}
