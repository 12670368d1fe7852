//! The agents' DaemonSet.

use std::collections::BTreeMap;

use portwarden_agent::Settings;
use serde_json::json;

use crate::{
    Args, Part,
    fleet::{Fleet, Objects},
    names::AGENT,
};

pub(super) fn of(args: &Args, keys: &BTreeMap<String, String>) -> Result<Objects, String> {
    let settings = Settings::from_keys(keys).map_err(|error| error.to_string())?;
    let mut flags = vec!["--protect-metrics".to_owned()];
    flags.extend(args.has(Part::PodSockets).then(|| "--pod-sockets".to_owned()));
    flags.extend(settings.flags_without_addresses());
    flags.extend(args.agent_node_label.iter().map(|label| format!("--node-label={label}")));
    let fleet = Fleet {
        name: AGENT,
        component: "agent",
        command: &["agent"],
        flags,
        metrics_address: &settings.metrics_address,
        health_address: &settings.health_address,
        is_monitored: false,
        node_labels: &args.agent_node_label,
    };
    fleet.render(args, |pod| {
        if args.has(Part::PodSockets) {
            pod["hostPID"] = json!(true);
        }
    })
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use portwarden_check::Facts;
    use portwarden_manifest::Object;
    use serde_json::Value;

    use super::*;

    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        args: Args,
    }

    fn with(key: &str, value: &str) -> Value {
        let keys = [(key.to_owned(), value.to_owned())].into();
        of(&Line::parse_from(["operator"]).args, &keys).unwrap().daemon_set
    }

    #[test]
    fn it_passes_check_wherever_its_listeners_are() {
        for key in ["METRICS_BIND_ADDRESS", "HEALTH_BIND_ADDRESS"] {
            for address in ["", "0", ":8085", "[::1]:9000", "$(POD_IP):9000"] {
                let (object, settings) =
                    (Object::from_json(&with(key, address)), portwarden_check::Settings::default());
                let facts = Facts::gather([&object], &settings);
                assert!(!facts.listening().is_empty(), "{key}={address}");
                assert_eq!(facts.findings(&settings), [], "{key}={address}");
            }
        }
    }

    #[test]
    fn without_a_health_address_it_has_no_probes() {
        assert!(with("HEALTH_BIND_ADDRESS", "").to_string().contains("Probe"));
        assert!(!with("HEALTH_BIND_ADDRESS", "0").to_string().contains("Probe"));
    }
}
