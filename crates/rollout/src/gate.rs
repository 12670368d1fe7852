//! The HTTP check of a new pod, for programs that are Ready before they have recovered.

mod threshold;

use std::num::NonZeroU16;

use self::threshold::Threshold;
use crate::{
    annotation::{GATE_METRIC, GATE_PATH, GATE_PORT},
    read::{Annotations, PolicyError},
};

/// An HTTP request that a new pod must pass before it counts as up.
#[derive(Clone, Debug, PartialEq)]
pub struct Gate {
    port: String,
    path: String,
    metric: Option<Threshold>,
}

/// A pod's answer to the gate.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum GateAnswer {
    /// It has not been asked.
    #[default]
    Unasked,
    /// It has recovered.
    Open,
    /// It has not, for this reason.
    Closed(String),
}

impl Gate {
    pub(crate) fn parse(read: &Annotations) -> Result<Option<Self>, PolicyError> {
        let port = read.with(GATE_PORT, "a port's number or name", port)?;
        let path =
            read.with(GATE_PATH, "a path such as /ready?full=1, without `..` or `%`", path)?;
        let metric = read.with(
            GATE_METRIC,
            "a comparison such as `lag{kind=\"wal\"} <= 10`",
            Threshold::parse,
        )?;
        match (port, path, metric) {
            (None, None, None) => Ok(None),
            (None, Some(_), _) => Err(PolicyError::GateWithoutPort(GATE_PATH)),
            (None, None, Some(_)) => Err(PolicyError::GateWithoutPort(GATE_METRIC)),
            (Some(port), path, metric) => {
                let path = path
                    .unwrap_or_else(|| if metric.is_some() { "/metrics" } else { "/" }.to_owned());
                Ok(Some(Self { port, path, metric }))
            }
        }
    }

    /// The port's number, or its name in the pod.
    pub fn port(&self) -> &str {
        &self.port
    }

    /// The path and query. It starts with a slash and cannot climb out of a prefix put before it.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Judges a pod's HTTP answer. The verdict quotes nothing from the body.
    pub fn judge(&self, status: u16, body: &str) -> GateAnswer {
        if !(200..300).contains(&status) {
            return GateAnswer::Closed(format!("GET {} answered {status}", self.path));
        }
        let objection = self.metric.as_ref().and_then(|threshold| threshold.objection(body));
        objection.map_or(GateAnswer::Open, GateAnswer::Closed)
    }
}

fn port(text: &str) -> Option<String> {
    let is_name = text.len() <= 15
        && text.chars().any(|c| c.is_ascii_lowercase())
        && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    if is_name {
        Some(text.to_owned())
    } else {
        text.parse::<NonZeroU16>().ok().map(|port| port.to_string())
    }
}

fn path(text: &str) -> Option<String> {
    let plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "/-_.~?=&,:+".contains(c));
    (plain && text.starts_with('/') && !text.contains("..") && text.len() <= 256)
        .then(|| text.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::policy;

    const METRICS: &str = "# HELP lag How far behind.\nlag_total 900\nlag{kind=\"wal\",note=\"a \\\"}\\\" b\"} 3 1700000000\r\n\
                           lag{kind=\"index\"} 2e1\nratio NaN\n";

    fn opens(metric: &str) -> bool {
        let gate = policy(&[(GATE_PORT, "http"), (GATE_METRIC, metric)]).unwrap().gate.unwrap();
        assert_eq!(gate.path(), "/metrics");
        gate.judge(200, METRICS) == GateAnswer::Open
    }

    #[test]
    fn every_matching_sample_must_hold() {
        for metric in [
            "lag<=20",
            "lag > 2",
            "lag != 0",
            "lag{kind=\"wal\"} == 3",
            "lag{ kind = \"index\", } >= 20",
        ] {
            assert!(opens(metric), "{metric}");
        }
        assert!(!opens("lag < 20"));
    }

    #[test]
    fn an_absent_or_undefined_metric_keeps_the_gate_closed() {
        assert!(!opens("lag{kind=\"other\"} < 100"));
        assert!(!opens("la < 100"));
        assert!(!opens("ratio != 1"));
    }

    #[test]
    fn only_a_success_opens_a_plain_gate() {
        let gate =
            policy(&[(GATE_PORT, "8080"), (GATE_PATH, "/ready?full=1")]).unwrap().gate.unwrap();
        assert_eq!(gate.judge(204, ""), GateAnswer::Open);
        assert_eq!(
            gate.judge(302, ""),
            GateAnswer::Closed("GET /ready?full=1 answered 302".into())
        );
    }

    #[test]
    fn a_malformed_gate_is_refused() {
        for (key, value) in [
            (GATE_PORT, "0"),
            (GATE_PORT, "65536"),
            (GATE_PORT, "80/x"),
            (GATE_PATH, "ready"),
            (GATE_PATH, "/../x"),
            (GATE_PATH, "/%2e%2e/x"),
            (GATE_METRIC, "lag"),
            (GATE_METRIC, "lag = 1"),
            (GATE_METRIC, "lag{kind=\"wal} < 1"),
            (GATE_METRIC, "lag < NaN"),
        ] {
            let error = policy(&[(GATE_PORT, "80"), (key, value)]).unwrap_err();
            assert!(
                matches!(error, PolicyError::Annotation { key: named, .. } if named == key),
                "{error}"
            );
        }
        assert_eq!(policy(&[(GATE_PATH, "/")]), Err(PolicyError::GateWithoutPort(GATE_PATH)));
    }
}
