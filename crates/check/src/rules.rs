//! The rules, one a file. Each file's `rule!` holds its manual page.

pub use capacity::CONTROL_PLANE_LABELS;
pub(crate) use dedup::dedup;
use portwarden_model::{Finding, Rule};
use rayon::prelude::*;
pub(crate) use scope::Scope;

macro_rules! rule {
    ($(#[doc = $line:literal])+ $name:ident, $check:expr) => {
        const RULE: portwarden_model::Rule = portwarden_model::Rule::$name;

        $(#[doc = $line])+
        pub(super) const PAGE: super::Page = super::Page { rule: RULE, lines: &[$($line),+], check: $check };
    };
}

mod advertised_port_mismatch;
mod backend_port_mismatch;
mod capacity;
mod chart_default_listener;
mod client_port_mismatch;
mod dedup;
mod fragile_host_path;
mod host_port_conflict;
mod host_port_in_use;
mod ignored_chart_value;
mod invalid_chart_value;
mod invalid_listen_address;
mod invalid_port;
mod invalid_workload;
mod listen_port_mismatch;
mod loopback_unreachable;
mod network_policy_port_mismatch;
mod no_eligible_node;
mod node_port_conflict;
mod node_port_range;
mod plaintext_listener;
mod pod_port_conflict;
mod probe_port_mismatch;
mod proxy_upstream_mismatch;
mod reserved_host_port;
mod rollout_deadlock;
mod scope;
mod scrape_target_mismatch;
mod service_link_collision;
mod service_target_mismatch;
mod sidecar_port_ignored;
mod stale;
mod unchecked_input;
mod unreadable_manifest;
mod unused_ignore;

const RULES: &[Page] = &[
    host_port_conflict::PAGE,
    reserved_host_port::PAGE,
    host_port_in_use::PAGE,
    pod_port_conflict::PAGE,
    node_port_conflict::PAGE,
    node_port_range::PAGE,
    listen_port_mismatch::PAGE,
    probe_port_mismatch::PAGE,
    service_target_mismatch::PAGE,
    scrape_target_mismatch::PAGE,
    proxy_upstream_mismatch::PAGE,
    backend_port_mismatch::PAGE,
    client_port_mismatch::PAGE,
    network_policy_port_mismatch::PAGE,
    sidecar_port_ignored::PAGE,
    loopback_unreachable::PAGE,
    invalid_listen_address::PAGE,
    invalid_port::PAGE,
    invalid_workload::PAGE,
    service_link_collision::PAGE,
    fragile_host_path::PAGE,
    no_eligible_node::PAGE,
    rollout_deadlock::PAGE,
    chart_default_listener::PAGE,
    advertised_port_mismatch::PAGE,
    plaintext_listener::PAGE,
    ignored_chart_value::PAGE,
    invalid_chart_value::PAGE,
    unreadable_manifest::PAGE,
    unchecked_input::PAGE,
    unused_ignore::PAGE,
];

/// Below this many objects, threads cost more than they save.
const PARALLEL_FROM: usize = 2_000;

/// A rule with its manual page.
#[derive(Debug)]
pub struct Page {
    rule: Rule,
    lines: &'static [&'static str],
    check: fn(&Scope<'_, '_>, &mut Vec<Finding>),
}

impl Page {
    /// Every rule, in the manual's order.
    pub fn all() -> &'static [Self] {
        RULES
    }

    /// The rule of this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        RULES.iter().find(|page| page.name() == name)
    }

    /// Such as `host-port-conflict`.
    pub fn name(&self) -> &'static str {
        self.rule.name()
    }

    /// One sentence.
    pub fn summary(&self) -> &'static str {
        self.lines.first().map_or("", |line| line.trim())
    }

    /// Its manual page in Markdown, starting with the summary.
    pub fn page(&self) -> String {
        self.lines.iter().flat_map(|line| [line.strip_prefix(' ').unwrap_or(line), "\n"]).collect()
    }
}

pub(crate) fn run(scope: &Scope<'_, '_>) -> Vec<Finding> {
    let check = |rule: &Page| {
        let mut findings = Vec::new();
        (rule.check)(scope, &mut findings);
        findings
    };
    if scope.subjects.len() < PARALLEL_FROM {
        RULES.iter().flat_map(check).collect()
    } else {
        RULES.par_iter().flat_map_iter(check).collect()
    }
}
