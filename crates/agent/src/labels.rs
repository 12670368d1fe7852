//! The labels by which a node asks for an agent. The agent, its affinity and the operator all use this file.

use std::{collections::BTreeMap, fmt, str::FromStr};

use k8s_openapi::api::core::v1::NodeSelectorRequirement;
use portwarden_model::dns;

/// `KEY=VALUE`, or `KEY` with any value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeLabel {
    key: String,
    value: Option<String>,
}

/// Whether a node with `labels` should have an agent. An empty list wants every node.
pub fn is_wanted(list: &[NodeLabel], labels: &BTreeMap<String, String>) -> bool {
    list.is_empty() || list.iter().any(|label| label.is_among(labels))
}

impl NodeLabel {
    /// The key, without its prefix.
    pub fn short_name(&self) -> &str {
        self.key.split_once('/').map_or(&self.key, |(_, name)| name)
    }

    /// Whether a node with `labels` has it.
    pub fn is_among(&self, labels: &BTreeMap<String, String>) -> bool {
        labels
            .get(&self.key)
            .is_some_and(|actual| self.value.as_ref().is_none_or(|wanted| wanted == actual))
    }

    /// The same test, for the scheduler.
    pub fn requirement(&self) -> NodeSelectorRequirement {
        NodeSelectorRequirement {
            key: self.key.clone(),
            operator: if self.value.is_some() { "In" } else { "Exists" }.to_owned(),
            values: self.value.clone().map(|value| vec![value]),
        }
    }
}

impl FromStr for NodeLabel {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (key, value) =
            text.split_once('=').map_or((text, None), |(key, value)| (key, Some(value)));
        let is_domain = |prefix: &str| prefix.len() <= 253 && prefix.split('.').all(dns::is_label);
        let is_key = key
            .split_once('/')
            .map_or(is_name(key), |(prefix, name)| is_domain(prefix) && is_name(name));
        if !is_key {
            Err("a label's key looks like example.com/eligible")
        } else if value.is_some_and(|value| !value.is_empty() && !is_name(value)) {
            Err("a label's value has at most 63 letters and digits, with - _ or . between them")
        } else {
            Ok(Self { key: key.to_owned(), value: value.map(str::to_owned) })
        }
    }
}

fn is_name(text: &str) -> bool {
    let inner = "-_.";
    (1..=63).contains(&text.len())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || inner.contains(c))
        && text.trim_matches(|c| inner.contains(c)) == text
}

impl fmt::Display for NodeLabel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.key)?;
        self.value.as_ref().map_or(Ok(()), |value| write!(f, "={value}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_one_label_is_enough_and_no_list_wants_all() {
        let list = ["a.example/voter=true", "eligible"].map(|text| text.parse().unwrap());
        let node = |key: &str, value: &str| BTreeMap::from([(key.to_owned(), value.to_owned())]);
        assert!(is_wanted(&list, &node("a.example/voter", "true")));
        assert!(is_wanted(&list, &node("eligible", "")));
        assert!(!is_wanted(&list, &node("a.example/voter", "false")));
        assert!(is_wanted(&[], &BTreeMap::new()));
    }

    #[test]
    fn labels_are_validated_as_in_kubernetes() {
        for good in ["a", "node-role.kubernetes.io/etcd=true", "a/B_c="] {
            assert_eq!(good.parse::<NodeLabel>().unwrap().to_string(), good);
        }
        for bad in ["", "=x", "a/b/c", "A.b/c", "-a", "a=b c", "a=$(B)", &"a".repeat(64)] {
            assert!(bad.parse::<NodeLabel>().is_err(), "{bad}");
        }
    }
}
