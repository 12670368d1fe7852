//! Alertmanager's config: the parent's own, and the routes, receivers, inhibit rules and time intervals of its children.
//!
//! ```text
//! child ─walk, by the table of shapes─▶ Alertmanager's keys + slots ─fill─▶ entries ─ledger─▶ merge with the parent's
//! ```

mod globals;
mod matcher;
mod merge;
mod names;
mod shape;
mod slot;
mod spec;
mod value;
mod walk;

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use self::{globals::Globals, names::Names};
pub(super) use self::{merge::routes_of, spec::RoutingSpec};
use super::{
    Child, Generated, Observed, Outcome, Parent,
    assembly::Assembly,
    child::Spec,
    field::{Field, Result, bail},
    ledger::Digest,
    parse_yaml,
    scope::FilePolicy,
    scrape::FileAccess,
};

/// The name of the generated file.
pub const ROUTING_FILE: &str = "alertmanager.yaml";

/// The mappings in which Alertmanager takes a bare `no` or `1.10` verbatim.
const TEXT_KEYS: [&str; 4] = ["match", "match_re", "details", "headers"];

/// Which configs a VMAlertmanager takes, and which alerts they see.
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RoutingSettings {
    /// Takes every VMAlertmanagerConfig and `AlertmanagerConfig` in the cluster if neither selector is set.
    pub select_all_by_default: bool,
    /// The labels of the objects to take.
    pub config_selector: Option<LabelSelector>,
    /// The labels of their namespaces. Defaults to this namespace.
    pub config_namespace_selector: Option<LabelSelector>,
    /// Lets each route and inhibit the alerts of every namespace.
    pub disable_namespace_matcher: bool,
    /// The label in which a route expects its namespace. Defaults to `namespace`.
    pub enforced_namespace_label: String,
    /// Further matchers for the top route of each.
    pub enforced_top_route_matchers: Vec<String>,
    /// Lets a top route keep its alerts from the routes after it.
    pub disable_route_continue_enforce: bool,
    /// With `deny`, not even those of this namespace may name files in the container.
    #[serde(rename = "arbitraryFSAccessThroughSMs")]
    pub file_access: FileAccess,
}

/// The parent's own config. It has no `Debug`, as it may hold credentials.
#[derive(Clone, Copy)]
pub struct BaseConfig<'a> {
    /// A complete config, as YAML.
    pub text: &'a str,
    /// The field that gives it, as a JSON pointer.
    pub field: &'a str,
    /// Whether it only stands in for one that was not looked up.
    pub is_placeholder: bool,
    /// Whether it may hold credentials.
    pub holds_credentials: bool,
}

/// The value of an Alertmanager config, or what is wrong with it.
pub(crate) fn parse_routing(text: &str) -> Result<Value, String> {
    parse_yaml(text, &TEXT_KEYS)
}

/// Generates [`ROUTING_FILE`], which is `base` verbatim while no child adds to it. An error is a fault of the parent's
/// own fields.
pub fn routing_config(
    parent: &Parent,
    settings: &RoutingSettings,
    base: BaseConfig,
    observed: &Observed,
) -> Result<Generated> {
    settings.check()?;
    let mut assembly = Assembly::new(parent, observed);
    let selectors = ("config", &settings.config_selector, &settings.config_namespace_selector);
    let children = assembly.select(&[selectors], settings.select_all_by_default)?;
    assembly.append(ROUTING_FILE, base.text);
    assembly.generated.quotes_credentials = base.holds_credentials;
    // Without children there is nothing to search for, and so no ledger.
    if children.is_empty() {
        return Ok(assembly.generated);
    }
    let field = Field(base.field.to_owned());
    let own = parse_own(base.text, &field)?;
    let globals = Globals((!base.is_placeholder).then(|| own["global"].clone()));
    propose(&mut assembly, &children, settings, &globals, Names::of(&own));

    // `render` is not to print a config that discards a team's alerts only because their Secret was out of sight.
    let generated = &mut assembly.generated;
    generated.quotes_credentials |=
        generated.verdicts.iter().any(|verdict| verdict.outcome == Outcome::Unknown);

    let mut entries = assembly.choose();
    // Upstream's order, which decides among routes that do not continue.
    entries.sort_by_cached_key(|(child, _)| format!("{}/{}", child.id.namespace, child.id.name));
    if let Some(text) = assembly.generated.configs.get_mut(ROUTING_FILE)
        && !entries.is_empty()
    {
        // The ledger may have gone back to an earlier text.
        let own = if text == base.text { own } else { parse_own(text, &field)? };
        *text = merge::merge(own, entries.iter().map(|(_, entry)| &**entry));
    }
    Ok(assembly.generated)
}

fn parse_own(text: &str, field: &Field) -> Result<Value> {
    let fault =
        |why: String| field.fault(format!("the config {why}"), "try it with `amtool check-config`");
    let own = parse_routing(text).map_err(fault)?;
    merge::obstacle(&own).map_or(Ok(own), |key| Err(fault(format!("has no list under `{key}`"))))
}

fn propose<'a>(
    assembly: &mut Assembly<'a>,
    children: &[&'a Child],
    settings: &RoutingSettings,
    globals: &Globals,
    mut names: Names,
) {
    if settings.file_access.deny == Some(true) {
        assembly.files = FilePolicy::Denied;
    }
    assembly.own_access = Digest::of(globals.access());
    let permissions = [globals.access(), settings.access()].concat();
    let mut taken = BTreeMap::new();
    for &child in children {
        let (id, key) = (&child.id, (&child.id.namespace, &child.id.name));
        let Some((spec, prefix, mut built)) = assembly.child(child, |spec, scope| {
            // Upstream's operator leaves a converted copy of each AlertmanagerConfig behind.
            if let Some(other) = taken.get(&key) {
                let (field, help) =
                    (Field("/metadata/name".to_owned()), "rename or delete one of them");
                bail!(field, format!("is also the name of {other}"), help);
            }
            let Spec::Routing(spec) = spec else {
                return Err(super::unsupported(id.kind.as_str()));
            };
            let prefix = names.prefix(id, spec);
            let built = spec.build(id, &prefix, globals, scope)?;
            Ok((spec, prefix, built))
        }) else {
            continue;
        };
        taken.insert(key, id);
        names.take(&prefix, spec);
        settings.confine(&mut built.config, &id.namespace);
        assembly.generated.notes.append(&mut built.notes);
        let access = [permissions.as_slice(), &built.secrets].concat();
        let entries = merge::entries(&built.config);
        assembly.propose_texts(child, entries, &access, built.quotes_credentials);
    }
}

impl RoutingSettings {
    /// Whether it may select anything.
    pub(crate) fn selects(&self) -> bool {
        self.select_all_by_default
            || self.config_selector.is_some()
            || self.config_namespace_selector.is_some()
    }

    fn check(&self) -> Result<()> {
        let field = Field::spec().at("enforcedNamespaceLabel");
        if self.disable_namespace_matcher && !self.enforced_namespace_label.is_empty() {
            bail!(field, "contradicts `disableNamespaceMatcher`", "keep one of the two");
        }
        matcher::check(&self.namespace_matcher("default"), &field)?;
        let mut matchers =
            Field::spec().each("enforcedTopRouteMatchers", &self.enforced_top_route_matchers);
        matchers.try_for_each(|(text, field)| matcher::check(text, &field))
    }

    fn namespace_matcher(&self, namespace: &str) -> String {
        let label = crate::spec::or(&self.enforced_namespace_label, "namespace");
        format!("{label} = {}", matcher::quoted(namespace))
    }

    /// Confines a child's route and inhibit rules to the alerts of its namespace.
    fn confine(&self, config: &mut Value, namespace: &str) {
        let is_confined = !self.disable_namespace_matcher;
        if let Some(route) = config.get_mut("route") {
            let own = is_confined.then(|| self.namespace_matcher(namespace));
            for text in own.iter().chain(&self.enforced_top_route_matchers) {
                add_matcher(&mut route["matchers"], text);
            }
            if !self.disable_route_continue_enforce {
                route["continue"] = true.into();
            }
        }
        let rules = config.get_mut("inhibit_rules").and_then(Value::as_array_mut);
        // As upstream, `enforcedNamespaceLabel` is only for routes.
        let own = format!("namespace = {}", matcher::quoted(namespace));
        for rule in rules.filter(|_| is_confined).into_iter().flatten() {
            add_matcher(&mut rule["source_matchers"], &own);
            add_matcher(&mut rule["target_matchers"], &own);
        }
    }

    /// The limits on a child. A version that was built under other limits must not stay in use.
    fn access(&self) -> Vec<String> {
        let switches = [
            self.disable_namespace_matcher,
            self.disable_route_continue_enforce,
            self.file_access.deny == Some(true),
        ];
        let limits = [format!("{switches:?}"), self.enforced_namespace_label.clone()];
        [&limits, self.enforced_top_route_matchers.as_slice()].concat()
    }
}

fn add_matcher(matchers: &mut Value, text: &str) {
    match matchers {
        Value::Array(items) => items.push(text.into()),
        _ => *matchers = Value::Array(vec![text.into()]),
    }
}
