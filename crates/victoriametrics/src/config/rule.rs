//! vmalert's rule files. A PrometheusRule is read as a VMRule.

mod adapt;
pub(super) mod spec;

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

pub use self::spec::Sinks;
use super::{
    ChildId, Generated, Observed, Outcome, Parent,
    assembly::Assembly,
    child::Spec,
    field::{Field, Result},
    prometheus,
};
use crate::{WARNING, version::is_open_source};

/// The first rule file, which always exists. Any others are `rules-1.yaml` and so on.
const RULES_FILE: &str = "rules.yaml";

/// Which rules a VMAlert evaluates.
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RuleSettings {
    /// Takes every VMRule and PrometheusRule in the cluster if neither selector is set.
    pub select_all_by_default: bool,
    /// The labels of the VMRule and PrometheusRule objects to take.
    pub rule_selector: Option<LabelSelector>,
    /// The labels of their namespaces. Defaults to this namespace.
    pub rule_namespace_selector: Option<LabelSelector>,
    /// A label that every alert and recorded series gets, with the namespace of its rule.
    pub enforced_namespace_label: String,
}

impl RuleSettings {
    /// Whether it can select anything.
    pub fn selects(&self) -> bool {
        self.select_all_by_default
            || self.rule_selector.is_some()
            || self.rule_namespace_selector.is_some()
    }
}

/// Generates the files that `-rule=DIRECTORY/rules*.yaml` reads. An error is a fault of the parent's own fields.
pub fn rule_files(
    parent: &Parent,
    settings: &RuleSettings,
    sinks: Sinks,
    observed: &Observed,
) -> Result<Generated> {
    let mut assembly = Assembly::new(parent, observed);
    let selectors = ("rule", &settings.rule_selector, &settings.rule_namespace_selector);
    assembly.open_list(RULES_FILE, "groups");
    let mut taken = BTreeMap::new();
    for child in assembly.select(&[selectors], settings.select_all_by_default)? {
        let key = (&child.id.namespace, &child.id.name);
        let groups = assembly.child(child, |spec, scope| match (spec, taken.get(&key)) {
            // Upstream's operator leaves a converted copy of each PrometheusRule behind.
            (_, Some(other)) => Err(Field("/metadata/name".to_owned())
                .fault(format!("is also the name of {other}"), "rename or delete one of them")),
            (Spec::Rule(spec), None) => {
                prometheus::apply(&child.extras, spec.build(sinks, scope.version)?, scope.version)
            }
            _ => Ok(Vec::new()),
        });
        let Some(mut groups) = groups else { continue };
        taken.insert(key, &child.id);
        let label = &settings.enforced_namespace_label;
        if !label.is_empty() {
            adapt::set_label(&mut groups, label, &child.id.namespace);
        }
        let Generated { notes, verdicts, .. } = &mut assembly.generated;
        notes.extend(repeats_warning(&child.id, &adapt::drop_repeats(&mut groups)));
        if !sinks.alerts && adapt::drop_alerts(&mut groups) {
            if groups.is_empty() {
                let reason = "it has only alerts, and the VMAlert has no notifier".to_owned();
                verdicts.pop();
                verdicts.push(child.verdict(Outcome::LeftOut(reason)));
                continue;
            }
            let id = &child.id;
            notes.push(format!("{WARNING}{id} runs without its alerts, as there is no notifier"));
        }
        notes.extend(enterprise_warning(&child.id, &groups, parent));
        assembly.propose(child, &groups, &access(&groups, label));
    }
    let (groups, mut uses) = (assembly.choose(), BTreeMap::<_, usize>::new());
    for (_, group) in &groups {
        // A name must be unique in its file, and cannot be changed, as it becomes the label `alertgroup`.
        // It is the first line of a group.
        let earlier = uses.entry(group.lines().next()).or_default();
        let file =
            if *earlier == 0 { RULES_FILE.to_owned() } else { format!("rules-{earlier}.yaml") };
        *earlier += 1;
        if !assembly.generated.configs.contains_key(&file) {
            assembly.open_list(&file, "groups");
        }
        assembly.append(&file, group);
    }
    Ok(assembly.generated)
}

/// What confines the groups. No version with less of it may stand in for them.
fn access(groups: &[Value], enforced_label: &str) -> Vec<String> {
    let limits =
        groups.iter().flat_map(|group| [&group["tenant"], &group["params"]["extra_label"]]);
    let limits = limits.filter(|limit| !limit.is_null()).map(Value::to_string);
    limits.chain((!enforced_label.is_empty()).then(|| enforced_label.to_owned())).collect()
}

fn repeats_warning(child: &ChildId, places: &[String]) -> Option<String> {
    (!places.is_empty()).then(|| {
        let places = places.join(", ");
        format!("{WARNING}{child} runs without {places}: an earlier rule has the same name, expression and labels")
    })
}

fn enterprise_warning(child: &ChildId, groups: &[Value], parent: &Parent) -> Option<String> {
    let has_tenant = groups.iter().any(|group| group.get("tenant").is_some());
    (has_tenant && is_open_source(parent.image_tag)).then(|| {
        format!("{WARNING}{child} has a tenant, which only vmalert's enterprise build accepts")
    })
}
