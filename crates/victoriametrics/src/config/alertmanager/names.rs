//! Gives each child's receivers and time intervals names that no other has.

use std::collections::BTreeSet;

use portwarden_workload::items_of;
use serde_json::Value;

use super::{
    RoutingSpec,
    walk::{INTERVAL, Noun, RECEIVER},
};
use crate::config::ChildId;

/// The names that are taken.
pub(super) struct Names(BTreeSet<(Noun, String)>);

impl Names {
    /// Those of the parent's own config.
    pub fn of(own: &Value) -> Self {
        let lists = [
            (RECEIVER, "receivers"),
            (INTERVAL, "time_intervals"),
            (INTERVAL, "mute_time_intervals"),
        ];
        let names = lists.into_iter().flat_map(|(noun, list)| {
            items_of(&own[list])
                .filter_map(move |item| Some((noun, item["name"].as_str()?.to_owned())))
        });
        Self(names.collect())
    }

    /// Upstream's prefix is ambiguous: `a-b` in namespace `c` has that of `b` in `c-a`. The later of two such children
    /// gets one that cannot clash, so that neither can push the other out.
    pub fn prefix(&self, id: &ChildId, spec: &RoutingSpec) -> String {
        let usual = format!("{}-{}-", id.namespace, id.name);
        let clashes = prefixed(&usual, spec).any(|name| self.0.contains(&name));
        if clashes { format!("/{}/{}/", id.namespace, id.name) } else { usual }
    }

    pub fn take(&mut self, prefix: &str, spec: &RoutingSpec) {
        self.0.extend(prefixed(prefix, spec));
    }
}

fn prefixed(prefix: &str, spec: &RoutingSpec) -> impl Iterator<Item = (Noun, String)> {
    spec.names.iter().map(move |(noun, name)| (*noun, format!("{prefix}{name}")))
}
