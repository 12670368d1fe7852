//! The content of a report, and its JSON encoding.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Deserializer, Serialize};

use super::hash::ConfigHash;

/// The version of the JSON encoding. Fields may be added within a version.
const VERSION: u32 = 1;
const MAX_REASON_BYTES: usize = 400;
const MAX_ENCODED_BYTES: usize = 64 * 1024;

/// Which config a pod's program runs, and what keeps it from the newest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// Grows with each new report of one pod.
    pub sequence: u64,
    /// The config that the program last accepted or started with; `None` until it is up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub running: Option<ConfigHash>,
    /// The newest config was refused and the last good files are back. It is not tried again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rejected: Option<Problem>,
    /// A reload keeps failing and is still being tried.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failing: Option<Problem>,
    /// As `running`, for each copied volume.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub volumes: BTreeMap<String, ConfigHash>,
    /// As `rejected`, for each copied volume.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub rejected_volumes: BTreeMap<String, Problem>,
    /// The ports of the pod's listeners, which a config may have to match.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ports: Vec<u16>,
}

/// Why a config is not loaded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    /// The config in question.
    pub hash: ConfigHash,
    /// One short line, which never quotes a Secret.
    #[serde(deserialize_with = "deserialize_reason")]
    pub reason: String,
}

/// A pod's state with respect to one config.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing<'a> {
    /// The program runs it.
    Current,
    /// It was refused, for this reason.
    Rejected(&'a str),
    /// Loading it keeps failing, for this reason.
    Failing(&'a str),
    /// The pod has said nothing about it yet.
    Behind,
}

#[derive(Serialize, Deserialize)]
struct Versioned<R> {
    v: u32,
    #[serde(flatten)]
    report: R,
}

impl Report {
    /// The pod's state with respect to the config `wanted`.
    pub fn standing(&self, wanted: ConfigHash) -> Standing<'_> {
        match (&self.rejected, &self.failing) {
            (Some(problem), _) if problem.hash == wanted => Standing::Rejected(&problem.reason),
            (_, Some(problem)) if problem.hash == wanted => Standing::Failing(&problem.reason),
            _ if self.running == Some(wanted) => Standing::Current,
            _ => Standing::Behind,
        }
    }

    /// The value of the pod's annotation: one line of JSON.
    pub fn encode(&self) -> String {
        // Numbers and strings always serialize.
        serde_json::to_string(&Versioned { v: VERSION, report: self }).unwrap_or_default()
    }

    /// Reads what [`Report::encode`] wrote. A pod may post anything, so reasons are bounded again here.
    pub fn decode(text: &str) -> Option<Self> {
        if text.len() > MAX_ENCODED_BYTES {
            return None;
        }
        let Versioned { v, report } = serde_json::from_str(text).ok()?;
        (v == VERSION).then_some(report)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.running {
            Some(hash) => write!(f, "The program runs config {hash}")?,
            None => f.write_str("The program has not loaded a config yet")?,
        }
        if let Some(Problem { hash, reason }) = &self.rejected {
            write!(f, "; config {hash} was rejected: {reason}")?;
        }
        if let Some((name, Problem { reason, .. })) = self.rejected_volumes.first_key_value() {
            write!(f, "; the change to volume {name} was rejected: {reason}")?;
        }
        if let Some(Problem { hash, reason }) = &self.failing {
            write!(f, "; still trying to load config {hash}: {reason}")?;
        }
        Ok(())
    }
}

impl Problem {
    /// Folds `reason` to one line of bounded length.
    pub fn new(hash: ConfigHash, reason: &str) -> Self {
        Self { hash, reason: one_line(reason) }
    }
}

fn deserialize_reason<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    String::deserialize(deserializer).map(|reason| one_line(&reason))
}

fn one_line(text: &str) -> String {
    let words =
        text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let mut line = words.collect::<Vec<_>>().join(" ");
    if line.len() > MAX_REASON_BYTES {
        line.truncate(line.floor_char_boundary(MAX_REASON_BYTES - "...".len()));
        line.push_str("...");
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::{Digest, ReportKey};

    fn hash(content: &str) -> ConfigHash {
        ReportKey::TEST.hash(Digest::of([("a", content)]))
    }

    #[test]
    fn the_encoding_is_stable() {
        let text = r#"{"v":1,"sequence":3,"running":"00000000000000ab","rejected":{"hash":"ffffffffffffffff","reason":"no"}}"#;
        assert_eq!(Report::decode(text).unwrap().encode(), text);
    }

    #[test]
    fn unknown_fields_are_skipped_and_unknown_versions_refused() {
        assert_eq!(Report::decode(r#"{"v":1,"sequence":3,"later":[]}"#).unwrap().sequence, 3);
        for text in [r#"{"v":2,"sequence":3}"#, r#"{"v":1,"sequence":3,"running":"x"}"#, "", "{}"] {
            assert_eq!(Report::decode(text), None, "{text}");
        }
    }

    #[test]
    fn any_reason_is_bounded_and_survives_a_round_trip() {
        for unit in ["\"", "é", "a\n", "\u{1b}x", "a  "] {
            let problem = Some(Problem::new(hash("b"), &unit.repeat(5000)));
            let report = Report {
                sequence: u64::MAX,
                running: Some(hash("a")),
                rejected: problem.clone(),
                failing: problem,
                ..Report::default()
            };
            assert!(report.encode().len() < 2048);
            assert!(report.to_string().len() <= 1024);
            assert!(!report.to_string().contains(char::is_control));
            assert_eq!(Report::decode(&report.encode()), Some(report));
        }
    }

    #[test]
    fn a_problem_counts_only_for_its_own_config() {
        let mut report = Report {
            running: Some(hash("a")),
            rejected: Some(Problem::new(hash("b"), "bad")),
            ..Report::default()
        };
        assert_eq!(report.standing(hash("a")), Standing::Current);
        assert_eq!(report.standing(hash("b")), Standing::Rejected("bad"));
        assert_eq!(report.standing(hash("c")), Standing::Behind);
        report.failing = Some(Problem::new(hash("a"), "down"));
        assert_eq!(report.standing(hash("a")), Standing::Failing("down"));
    }
}
