//! The fixes of `check --fix`, made on an object in memory.

use std::collections::BTreeSet;

use portwarden_check::Facts;
use portwarden_manifest::{Object, Source};
use portwarden_model::{Edit, Finding, SourceId};
use serde_json::Value;

use crate::{config::Config, ignore::IgnoreAnnotation};

/// One repair can uncover the next.
const MOST_REPAIRS: usize = 64;

/// An object with its certain faults repaired.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Repair {
    /// The repaired object.
    pub json: Value,
    /// Each changed field, as `path: old -> new`.
    pub changes: Vec<String>,
}

/// Makes the ports and probes of a pod, or of a pod template, follow its listeners. `None` if there is nothing to do.
///
/// A finding about a port in `pinned` is left alone, as something else relies on that number.
pub fn repair(
    json: &Value,
    config_maps: &[Object],
    config: &Config,
    pinned: impl Fn(&Facts) -> BTreeSet<i64>,
) -> Option<Repair> {
    // Fixes are edits to text, and JSON is text that the reader gives positions for.
    let mut text = json.to_string();
    for _ in 0..MOST_REPAIRS {
        let object = Source::decode(SourceId(0), "", text.as_bytes()).ok()?.read().objects.pop()?;
        let facts = Facts::gather(config_maps.iter().chain([&object]), &config.settings);
        let pinned = pinned(&facts);
        let is_wanted = |finding: &&Finding| {
            !finding.ports.iter().any(|port| pinned.contains(port))
                && !config.silences(finding)
                && !IgnoreAnnotation::of(&object).any(|ignore| ignore.covers(finding))
        };
        let findings = facts.findings(&config.settings);
        let mut fixes = findings.iter().filter(is_wanted).filter_map(Finding::fix);
        let Some(next) = fixes.find_map(|fix| edited(&text, &fix.edits)) else { break };
        text = next;
    }
    let (repaired, mut changes) = (serde_json::from_str(&text).ok()?, Vec::new());
    compare("", json, &repaired, &mut changes)?;
    (!changes.is_empty()).then_some(Repair { json: repaired, changes })
}

fn edited(text: &str, edits: &[Edit]) -> Option<String> {
    let splice = |edit: &Edit| match edit {
        Edit::SwitchOff { .. } => None,
        Edit::Replace { span, old, new } => {
            let start = span.range().start + text.get(span.range())?.rfind(old)?;
            Some((start..start + old.len(), new.clone()))
        }
        Edit::AddEntry { before_key, key, value } => {
            let start = before_key.range().start;
            Some((
                start..start,
                format!("{}:{},", Value::from(key.as_str()), Value::from(value.as_str())),
            ))
        }
    };
    let mut splices = edits.iter().map(splice).collect::<Option<Vec<_>>>()?;
    splices.sort_by_key(|(range, _)| std::cmp::Reverse(range.start));
    let mut text = text.to_owned();
    for (range, new) in splices {
        text.get(range.clone())?;
        text.replace_range(range, &new);
    }
    Some(text)
}

/// Lists the changed fields. `None` if one is neither a port nor a probe's host: a pod's other fields are not ours to touch.
fn compare(path: &str, old: &Value, new: &Value, changes: &mut Vec<String>) -> Option<()> {
    match new {
        _ if old == new => Some(()),
        Value::Object(fields) => fields
            .iter()
            .try_for_each(|(key, new)| compare(&format!("{path}.{key}"), &old[key], new, changes)),
        Value::Array(items) => items.iter().enumerate().try_for_each(|(index, new)| {
            compare(&format!("{path}[{index}]"), &old[index], new, changes)
        }),
        _ => {
            let field = path.rsplit('.').next()?;
            let is_port =
                matches!(field, "containerPort" | "hostPort" | "hostIP" | "port" | "host")
                    || path.ends_with(".annotations.prometheus.io/port");
            let change = format!("{}: {old} -> {new}", path.trim_start_matches('.'));
            is_port.then(|| changes.push(change))
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_scrape_annotation_follows_its_port() {
        let container = json!({"name": "exporter", "image": "prom/node-exporter:v1.5.0",
            "args": ["--web.listen-address=:9101"], "ports": [{"containerPort": 9100}]});
        let annotations = json!({"prometheus.io/scrape": "true", "prometheus.io/port": "9100"});
        let pod = json!({"apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": "a", "annotations": annotations}, "spec": {"containers": [container]}});
        let repaired = repair(&pod, &[], &Config::default(), |_| BTreeSet::new()).unwrap().json;
        assert_eq!(repaired["spec"]["containers"][0]["ports"][0]["containerPort"], 9101);
        assert_eq!(repaired["metadata"]["annotations"]["prometheus.io/port"], "9101");
    }
}
