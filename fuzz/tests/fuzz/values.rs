//! Short values: addresses, quantities, versions, settings and reports.

use std::{collections::BTreeMap, fmt::Debug, path::Path, str::FromStr};

use portwarden_agent::NodeLabel;
use portwarden_engine::Config;
use portwarden_fuzz::Target;
use portwarden_model::{Host, ListenAddress, ListenValue, quantity_value};
use portwarden_reloader::report::Report;
use portwarden_rollout::Policy;

/// What is accepted is written so that it reads back the same.
fn round_trip<T>(text: &str) -> Result<T, T::Err>
where
    T: FromStr<Err: Debug> + ToString + PartialEq + Debug,
{
    text.parse().inspect(|value: &T| assert_eq!(&value.to_string().parse::<T>().unwrap(), value))
}

/// `KEY=VALUE`, one a line.
fn pairs(text: &str) -> BTreeMap<String, String> {
    text.lines()
        .filter_map(|line| line.split_once('='))
        .map(|(a, b)| (a.into(), b.into()))
        .collect()
}

portwarden_fuzz::targets!(
    addresses,
    quantities_versions_and_labels,
    portwarden_toml,
    agent_settings,
    rollout_annotations_and_gates,
    reloader_reports
);

fn addresses() -> Target {
    let seeds = ":8080 127.0.0.1:80 [::1]:9000 [fe80::1%eth0]:80 [$(POD_IP)]:80 localhost:https *:53/udp \
        udp4://a.example:8125/b?c unix:///run/a.sock ::ffff:192.0.2.1 [::1%a] 9100 off";
    Target::text(seeds.split(' '), |text| {
        let (own, foreign) = (round_trip::<ListenAddress>(text), text.parse::<ListenValue>());
        if let Ok(own) = &own {
            let (host, port) = (Some(own.host().clone()), Some(own.port()));
            assert_eq!(foreign, Ok(ListenValue::Address { host, port, protocol: None }));
        }
        (own, foreign, round_trip::<Host>(text))
    })
}

fn quantities_versions_and_labels() -> Target {
    let seeds =
        ["1.5Gi", "500m", "1e3", "20k", ">=5.7.0 <5.8.0", "^v5.7.x-a", "example.com/a_b=c-d"];
    Target::text(seeds, |text| {
        let quantity = quantity_value(text);
        assert!(quantity.is_none_or(f64::is_finite));
        (quantity, text.parse::<portwarden_redpanda::Version>(), round_trip::<NodeLabel>(text))
    })
}

fn portwarden_toml() -> Target {
    let seeds = [
        "exclude = ['vendor', '**/test{a,b}/[a-z]?']\nnode-port-range = '30000-32767'\nunreserved-host-ports = [22]\n\
         [[reserved-host-ports]]\nport = 9100\nowner = 'a'\n[[cluster]]\nname = 'a'\npaths = ['./a/*/']",
        "[[ignore]]\nrule = 'invalid-port'\nobject = 'Pod/*/web-{a,b}'\nnamespace = 'a*'\npath = 'a/**'\nport = 80\nreason = 'a'",
        "[[program]]\nname = 'a'\nimages = ['acme/a:1']\nwhen = ['--mode=a']\n[[program.listener]]\nname = 'a'\n\
         address = ['--listen*', '$A', 'a.*.b']\ndefault = '127.0.0.1:80'\nprotocol = 'both'",
    ];
    Target::text(seeds, |text| {
        let config = Config::parse(text)?;
        let is_excluded =
            config.exclude.iter().any(|pattern| pattern.matches(Path::new("a/testa/bc")));
        Ok::<_, portwarden_engine::ConfigError>((is_excluded, config.settings))
    })
}

fn agent_settings() -> Target {
    let seed = "METRICS_BIND_ADDRESS=:19435\nHEALTH_BIND_ADDRESS=0\nSAMPLE_SECONDS=15\nHEARTBEAT_SECONDS=300\n\
        MEMORY_PRESSURE_PERCENT=10.5\nMEMORY_AVAILABLE_PERCENT=15";
    Target::text([seed], |text| portwarden_agent::Settings::from_keys(&pairs(text)))
}

/// The text is both the annotations and the page that a pod answers its gate with.
fn rollout_annotations_and_gates() -> Target {
    let seeds = [
        "portwarden.dev/max-unavailable=25%\nportwarden.dev/canary-seconds=30\nportwarden.dev/pod-order=ascending\n\
         portwarden.dev/zone-label=a/b\nportwarden.dev/progress-deadline-seconds=600",
        "portwarden.dev/gate-port=http\nportwarden.dev/gate-path=/a?b=1\nportwarden.dev/gate-metric=lag{a=\"b\\\"\",} <= 10\n\
         # HELP lag\nlag{c=\"}\",a=\"b\\\"\"} 3e0 17\nlag NaN",
    ];
    Target::text(seeds, |text| {
        Policy::parse(&pairs(text)).map(|policy| {
            assert!(policy.max_unavailable.of(u32::MAX) > 0 && policy.max_unavailable.of(0) > 0);
            policy.gate.map(|gate| gate.judge(200, text))
        })
    })
}

fn reloader_reports() -> Target {
    let seeds = [
        r#"{"v":1,"sequence":3,"running":"00000000000000ab","rejected":{"hash":"ff","reason":"no\n é"}}"#,
        r#"{"v":1,"sequence":4,"failing":{"hash":"1","reason":"down"}}"#,
    ];
    Target::text(seeds, |text| {
        Report::decode(text).inspect(|report| {
            assert_eq!(Report::decode(&report.encode()).as_ref(), Some(report));
            assert!(!report.to_string().contains(char::is_control));
        })
    })
}
