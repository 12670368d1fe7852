//! The question put to a new pod, for programs that are Ready before they have recovered.

use std::{cmp::Ordering, num::NonZeroU16};

use crate::{
    annotation::{GATE_METRIC, GATE_PATH, GATE_PORT},
    policy::{Annotations, PolicyError},
};

/// An HTTP request that a new pod must answer well before it counts as up.
#[derive(Clone, Debug, PartialEq)]
pub struct Gate {
    port: String,
    path: String,
    metric: Option<Threshold>,
}

/// What a pod said at its gate.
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
        self.metric.as_ref().map_or(GateAnswer::Open, |threshold| threshold.judge(body))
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

/// `series OP bound`, which every matching sample must satisfy.
#[derive(Clone, Debug, PartialEq)]
struct Threshold {
    text: String,
    series: Series<String>,
    accepted: &'static [Ordering],
    bound: f64,
}

impl Threshold {
    const OPERATORS: [(&str, &[Ordering]); 6] = [
        ("==", &[Ordering::Equal]),
        ("!=", &[Ordering::Less, Ordering::Greater]),
        ("<=", &[Ordering::Less, Ordering::Equal]),
        (">=", &[Ordering::Greater, Ordering::Equal]),
        ("<", &[Ordering::Less]),
        (">", &[Ordering::Greater]),
    ];

    fn parse(text: &str) -> Option<Self> {
        let (series, rest) = Series::parse(text).filter(|_| text.len() <= 256)?;
        let (bound, accepted) = Self::OPERATORS
            .iter()
            .find_map(|(operator, accepted)| Some((rest.strip_prefix(operator)?, *accepted)))?;
        let bound = bound.trim().parse().ok().filter(|bound: &f64| bound.is_finite())?;
        Some(Self { text: text.to_owned(), series, accepted, bound })
    }

    fn judge(&self, exposition: &str) -> GateAnswer {
        let mut samples = exposition
            .lines()
            .filter_map(Series::<&str>::parse)
            .filter(|(series, _)| self.series.selects(series))
            .map(|(_, rest)| {
                rest.split_whitespace().next().and_then(|value| value.parse::<f64>().ok())
            })
            .peekable();
        if samples.peek().is_none() {
            return GateAnswer::Closed(format!("no sample matches `{}`", self.text));
        }
        let holds = |value: f64| {
            value.partial_cmp(&self.bound).is_some_and(|order| self.accepted.contains(&order))
        };
        if samples.all(|value| value.is_some_and(holds)) {
            GateAnswer::Open
        } else {
            GateAnswer::Closed(format!("`{}` does not hold", self.text))
        }
    }
}

/// `name{label="value",...}` as Prometheus writes it. Values stay escaped, as both sides escape alike.
#[derive(Clone, Debug, PartialEq)]
struct Series<Text> {
    name: Text,
    labels: Vec<(Text, Text)>,
}

impl<'a, Text: From<&'a str>> Series<Text> {
    /// Returns the series at the start of `text`, and what follows it.
    fn parse(text: &'a str) -> Option<(Self, &'a str)> {
        let (name, mut rest) = identifier(text)?;
        let mut labels = Vec::new();
        if let Some(mut inside) = rest.strip_prefix('{') {
            rest = loop {
                if let Some(after) = inside.trim_start().strip_prefix('}') {
                    break after.trim_start();
                }
                let (label, after) = identifier(inside)?;
                let (value, after) = quoted(after.strip_prefix('=')?)?;
                labels.push((label.into(), value.into()));
                inside = after.strip_prefix(',').unwrap_or(after);
            };
        }
        Some((Self { name: name.into(), labels }, rest))
    }
}

impl Series<String> {
    fn selects(&self, sample: &Series<&str>) -> bool {
        self.name == sample.name
            && self.labels.iter().all(|(label, value)| sample.labels.contains(&(label, value)))
    }
}

fn identifier(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start();
    let end = text
        .find(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != ':')
        .unwrap_or(text.len());
    let (name, rest) = text.split_at_checked(end)?;
    (!name.is_empty()).then_some((name, rest.trim_start()))
}

fn quoted(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start().strip_prefix('"')?;
    let mut escaped = false;
    let end = text.find(|c| {
        let closes = c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        closes
    })?;
    Some((text.get(..end)?, text.get(end + 1..)?.trim_start()))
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
