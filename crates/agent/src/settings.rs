//! What can be set by a flag, by a variable, or by the key of that variable's name in the agents' ConfigMap.

use std::{collections::BTreeMap, time::Duration};

use crate::{
    MemoryLimit, NodeLabel, NodeReportSpec,
    keys::{BindAddress, HEALTH, Keys, METRICS, SettingError, seconds},
};

const SAMPLE: &str = "SAMPLE_SECONDS";
const HEARTBEAT: &str = "HEARTBEAT_SECONDS";
const SETTLE: &str = "SETTLE_SECONDS";
const PRESSURE: &str = "MEMORY_PRESSURE_PERCENT";
const AVAILABLE: &str = "MEMORY_AVAILABLE_PERCENT";

/// Outside 9100 to 9999, which Prometheus exporters have divided among themselves.
const DEFAULT_METRICS: &str = ":19435";
const DEFAULT_HEALTH: &str = "127.0.0.1:19436";
const DEFAULT_SAMPLE: &str = "15";
const DEFAULT_HEARTBEAT: &str = "300";
const DEFAULT_SETTLE: &str = "60";
const DEFAULT_PRESSURE: &str = "10";
const DEFAULT_AVAILABLE: &str = "15";

/// The settings that all agents of a cluster share.
#[derive(Clone, Debug, PartialEq, clap::Args)]
#[group(skip)]
pub struct Settings {
    /// Where to serve /metrics; 0 for nowhere
    #[arg(long, env = METRICS, default_value = DEFAULT_METRICS, value_name = "HOST:PORT")]
    pub metrics_address: BindAddress,

    /// Where to serve /healthz and /readyz; 0 for nowhere
    #[arg(long, env = HEALTH, default_value = DEFAULT_HEALTH, value_name = "HOST:PORT")]
    pub health_address: BindAddress,

    /// The time between two samples
    #[arg(long, env = SAMPLE, default_value = DEFAULT_SAMPLE, value_name = "SECONDS", value_parser = seconds)]
    sample_seconds: u32,

    /// The time after which an unchanged report is written again; it is stale after three
    #[arg(long, env = HEARTBEAT, default_value = DEFAULT_HEARTBEAT, value_name = "SECONDS", value_parser = seconds)]
    heartbeat_seconds: u32,

    /// How long a pod's sockets must stay as they are before they count
    #[arg(long, env = SETTLE, default_value = DEFAULT_SETTLE, value_name = "SECONDS", value_parser = seconds)]
    settle_seconds: u32,

    /// The memory limit: `some avg300` is at least this, and too little is available
    #[arg(long, env = PRESSURE, default_value = DEFAULT_PRESSURE, value_name = "PERCENT", value_parser = percent)]
    memory_pressure_percent: f64,

    /// The memory limit: less than this is available, and the pressure is too high
    #[arg(long, env = AVAILABLE, default_value = DEFAULT_AVAILABLE, value_name = "PERCENT", value_parser = percent)]
    memory_available_percent: f64,
}

impl Settings {
    /// Reads a ConfigMap's data. A key that is missing or empty has its default.
    pub fn from_keys(data: &BTreeMap<String, String>) -> Result<Self, SettingError> {
        let mut keys = Keys::new(data);
        let settings = Self {
            metrics_address: keys.take(METRICS, DEFAULT_METRICS, str::parse)?,
            health_address: keys.take(HEALTH, DEFAULT_HEALTH, str::parse)?,
            sample_seconds: keys.take(SAMPLE, DEFAULT_SAMPLE, seconds)?,
            heartbeat_seconds: keys.take(HEARTBEAT, DEFAULT_HEARTBEAT, seconds)?,
            settle_seconds: keys.take(SETTLE, DEFAULT_SETTLE, seconds)?,
            memory_pressure_percent: keys.take(PRESSURE, DEFAULT_PRESSURE, percent)?,
            memory_available_percent: keys.take(AVAILABLE, DEFAULT_AVAILABLE, percent)?,
        };
        keys.finish()?;
        settings.validate().map(|()| settings)
    }

    /// The flags that stand for all but the two addresses.
    pub fn flags_without_addresses(&self) -> [String; 5] {
        [
            format!("--sample-seconds={}", self.sample_seconds),
            format!("--heartbeat-seconds={}", self.heartbeat_seconds),
            format!("--settle-seconds={}", self.settle_seconds),
            format!("--memory-pressure-percent={}", self.memory_pressure_percent),
            format!("--memory-available-percent={}", self.memory_available_percent),
        ]
    }

    pub(crate) fn validate(&self) -> Result<(), SettingError> {
        self.metrics_address.is_apart_from(&self.health_address)?;
        if self.sample_seconds > self.heartbeat_seconds {
            Err(SettingError::SlowSamples)
        } else {
            Ok(())
        }
    }

    pub(crate) fn sample_period(&self) -> Duration {
        Duration::from_secs(self.sample_seconds.into())
    }

    pub(crate) fn settle_time(&self) -> Duration {
        Duration::from_secs(self.settle_seconds.into())
    }

    pub(crate) fn report_spec(&self, labels: &[NodeLabel]) -> NodeReportSpec {
        let own = [&self.metrics_address, &self.health_address].map(BindAddress::socket);
        NodeReportSpec {
            agent_ports: own.iter().flatten().map(|socket| socket.port.get()).collect(),
            heartbeat_seconds: self.heartbeat_seconds,
            memory_limit: MemoryLimit {
                pressure_percent: self.memory_pressure_percent,
                available_percent: self.memory_available_percent,
            },
            node_labels: labels.iter().map(NodeLabel::to_string).collect(),
        }
    }
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let percent = text.parse().ok().filter(|percent| (0.0..=100.0).contains(percent));
    percent.ok_or("write a number from 0 to 100")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(key: &str, value: &str) -> Result<Settings, String> {
        Settings::from_keys(&[(key.to_owned(), value.to_owned())].into())
            .map_err(|error| error.to_string())
    }

    #[test]
    fn an_address_moves_goes_off_or_falls_back() {
        let address = |value| read(METRICS, value).unwrap().metrics_address.0;
        assert_eq!(address("[::1]:9000\n"), "[::1]:9000".parse().ok());
        assert_eq!(address("0"), None);
        assert_eq!(address(""), DEFAULT_METRICS.parse().ok());
    }

    #[test]
    fn a_bad_value_is_refused_with_its_key_and_its_cause() {
        for (key, value, words) in [
            (METRICS, "random", "METRICS_BIND_ADDRESS cannot be \"random\": it has no port"),
            (METRICS, "random:9000", "the host is a name"),
            (METRICS, "[::1]:77777", "not between 1 and 65535"),
            (METRICS, "fe80::1:9000", "needs brackets"),
            (METRICS, ":19436", "the same socket"),
            (SAMPLE, "0", "from 1"),
            (HEARTBEAT, "5", "would go stale"),
            (PRESSURE, "NaN", "from 0 to 100"),
            ("METRICS_ADDRESS", ":80", "is no setting"),
        ] {
            let error = read(key, value).unwrap_err();
            assert!(error.contains(words), "{error}");
        }
    }
}
