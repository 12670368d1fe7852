//! vmalert's rule files. A PrometheusRule is read as a VMRule.

pub(super) mod spec;

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::spec::Sinks;
use super::{
    Generated, Observed, Parent,
    assembly::Assembly,
    child::Spec,
    field::{Field, Result},
    prometheus,
};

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
        let Some(groups) = groups else { continue };
        taken.insert(key, &child.id);
        assembly.propose(child, &groups, &[]);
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
