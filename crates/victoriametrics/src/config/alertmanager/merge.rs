//! Adds the children's entries to the four lists of the parent's config.
//!
//! The ledger keeps entries as text, so each begins with a comment that names its list.

use std::collections::BTreeMap;

use portwarden_workload::items_of;
use serde_json::{Map, Value, json};

use crate::config::{
    emit::{Variables, emit},
    yaml,
};

/// The lists of the top level.
const LISTS: [&str; 3] = ["inhibit_rules", "receivers", "time_intervals"];
const ROUTES: &str = "routes";
const MARK: &str = "- # ";

/// The entries of one child.
pub(super) fn entries(config: &Value) -> Vec<String> {
    let items =
        LISTS.iter().flat_map(|list| items_of(&config[list]).map(move |item| (*list, item)));
    let entry = |(list, item): (&str, &Value)| {
        let text = emit(&json!([item]), Variables::Literal);
        format!("{MARK}{list}\n {}", text.trim_start_matches('-'))
    };
    items.chain(config.get("route").map(|route| (ROUTES, route))).map(entry).collect()
}

/// The key of the parent's config that is no list, though entries may be added to it.
pub(super) fn obstacle(own: &Value) -> Option<&'static str> {
    let mut lists =
        LISTS.iter().map(|list| (*list, &own[list])).chain([(ROUTES, &own["route"][ROUTES])]);
    lists.find(|(_, items)| !items.is_array() && !items.is_null()).map(|(list, _)| list)
}

/// The parent's config, with the entries after its own.
pub(super) fn merge<'a>(mut own: Value, entries: impl Iterator<Item = &'a str>) -> String {
    let mut added = BTreeMap::<&str, String>::new();
    for entry in entries {
        let list = entry.lines().next().and_then(|line| line.strip_prefix(MARK));
        added.entry(list.unwrap_or_default()).or_default().push_str(entry);
    }
    let route = own.as_object_mut().and_then(|own| own.remove("route")).unwrap_or_default();
    let mut text = with_lists(own, &LISTS, &added) + "route:\n";
    for line in with_lists(route, &[ROUTES], &added).split_inclusive('\n') {
        text.extend(["  ", line]);
    }
    text
}

/// Writes a mapping so that it ends with these lists.
fn with_lists(mapping: Value, lists: &[&str], added: &BTreeMap<&str, String>) -> String {
    let mut rest = if let Value::Object(entries) = mapping { entries } else { Map::new() };
    let mut end = String::new();
    for list in lists {
        let own = rest.remove(*list).filter(|items| items_of(items).next().is_some());
        let items =
            own.as_ref().map(yaml).unwrap_or_default() + added.get(list).map_or("", |text| text);
        if !items.is_empty() {
            end.extend([list, ":\n", &items]);
        }
    }
    if rest.is_empty() { end } else { yaml(&rest.into()) + &end }
}

/// The routes of a merged config, as the entries that they were.
pub(in crate::config) fn routes_of(config: &str) -> Option<String> {
    let (_, routes) = config.split_once("\nroute:\n")?.1.split_once("  routes:\n")?;
    routes.split_inclusive('\n').map(|line| line.strip_prefix("  ")).collect()
}
