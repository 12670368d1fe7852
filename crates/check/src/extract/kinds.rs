//! How each kind is read. The entries are data, in `kinds.toml`.

use std::sync::LazyLock;

use portwarden_manifest::Object;
use serde::Deserialize;

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Role {
    Pods,
    ServiceMonitor,
    PodMonitor,
    /// Any pod template in it is not to be read.
    NoPods,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    groups: Vec<String>,
    kinds: Option<Vec<String>>,
    role: Role,
}

#[derive(Default, Deserialize)]
struct Table {
    kind: Vec<Entry>,
}

const TEXT: &str = include_str!("../../kinds.toml");

// A test parses the file, so it is never dropped here.
static TABLE: LazyLock<Table> = LazyLock::new(|| toml::from_str(TEXT).unwrap_or_default());

pub(super) fn role(object: &Object) -> Option<Role> {
    let has = |names: &[String], name: &str| names.iter().any(|own| own == name);
    let (group, kind) = (object.group(), object.kind());
    let mut of_group = TABLE.kind.iter().filter(|entry| has(&entry.groups, group));
    Some(of_group.find(|entry| entry.kinds.as_ref().is_none_or(|kinds| has(kinds, kind)))?.role)
}

#[test]
fn the_table_is_valid() {
    assert!(!toml::from_str::<Table>(TEXT).unwrap().kind.is_empty());
}
