//! The rules, one a file. Each file's `rule!` holds its manual page.

use portwarden_model::Finding;
use rayon::prelude::*;
pub use room::CONTROL_PLANE_LABELS;
pub(crate) use scope::Scope;
pub(crate) use tidy::tidy;

macro_rules! rule {
    ($(#[doc = $line:literal])+ $name:literal, $check:expr) => {
        const NAME: &str = $name;

        $(#[doc = $line])+
        pub(super) const RULE: super::Rule = super::Rule { name: NAME, lines: &[$($line),+], check: $check };
    };
}

mod advertised_port_mismatch;
mod backend_port_mismatch;
mod chart_default_listener;
mod client_port_mismatch;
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
mod room;
mod scope;
mod scrape_target_mismatch;
mod service_link_collision;
mod service_target_mismatch;
mod sidecar_port_ignored;
mod stale;
mod tidy;
mod unchecked_input;
mod unreadable_manifest;
mod unused_ignore;

const RULES: &[Rule] = &[
    host_port_conflict::RULE,
    reserved_host_port::RULE,
    host_port_in_use::RULE,
    pod_port_conflict::RULE,
    node_port_conflict::RULE,
    node_port_range::RULE,
    listen_port_mismatch::RULE,
    probe_port_mismatch::RULE,
    service_target_mismatch::RULE,
    scrape_target_mismatch::RULE,
    proxy_upstream_mismatch::RULE,
    backend_port_mismatch::RULE,
    client_port_mismatch::RULE,
    network_policy_port_mismatch::RULE,
    sidecar_port_ignored::RULE,
    loopback_unreachable::RULE,
    invalid_listen_address::RULE,
    invalid_port::RULE,
    invalid_workload::RULE,
    service_link_collision::RULE,
    fragile_host_path::RULE,
    no_eligible_node::RULE,
    rollout_deadlock::RULE,
    chart_default_listener::RULE,
    advertised_port_mismatch::RULE,
    plaintext_listener::RULE,
    ignored_chart_value::RULE,
    invalid_chart_value::RULE,
    unreadable_manifest::RULE,
    unchecked_input::RULE,
    unused_ignore::RULE,
];

/// Below this many objects, threads cost more than they save.
const PARALLEL_FROM: usize = 2_000;

/// A kind of fault.
#[derive(Debug)]
pub struct Rule {
    name: &'static str,
    lines: &'static [&'static str],
    check: fn(&Scope<'_, '_>, &mut Vec<Finding>),
}

impl Rule {
    /// Every rule, in the manual's order.
    pub fn all() -> &'static [Self] {
        RULES
    }

    /// The rule of this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        RULES.iter().find(|rule| rule.name == name)
    }

    /// Such as `host-port-conflict`.
    pub fn name(&self) -> &'static str {
        self.name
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
    let check = |rule: &Rule| {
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
