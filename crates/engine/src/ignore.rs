//! Findings that the user has accepted, in `portwarden.toml` or by annotation.

use std::ops::Range;
use std::path::Path;

use portwarden_manifest::Object;
use portwarden_model::{Finding, Location, ObjectRef, Rule, Span};
use serde::Deserialize;

use crate::pattern::{NamePattern, ObjectPattern, PathPattern};

/// `ignore.portwarden.dev/RULE: reason`, on an object or on its pod template.
const ANNOTATION_PREFIX: &str = "ignore.portwarden.dev/";

/// An `[[ignore]]` table. It covers a finding of its rule and port with a location that fits all the rest.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ignore {
    rule: Option<String>,
    port: Option<i64>,
    path: Option<PathPattern>,
    namespace: Option<NamePattern>,
    object: Option<ObjectPattern>,
    reason: String,
    #[serde(skip)]
    written: Range<usize>,
}

impl Ignore {
    pub(crate) fn validate(self, written: Range<usize>) -> Result<Self, &'static str> {
        if self.reason.trim().is_empty() {
            return Err("an ignore needs a reason");
        }
        if self.rule.is_none() && self.port.is_none() && !self.is_scoped() {
            return Err("an ignore needs a rule, path, namespace, object or port");
        }
        Ok(Self { written, ..self })
    }

    fn is_scoped(&self) -> bool {
        self.path.is_some() || self.namespace.is_some() || self.object.is_some()
    }

    /// The rule that it is limited to.
    pub fn rule(&self) -> Option<&str> {
        self.rule.as_deref()
    }

    /// The bytes of its `[[ignore]]` header.
    pub fn written(&self) -> Range<usize> {
        self.written.clone()
    }

    /// Whether it silences a finding. `path_of` gives a location's file, relative to `portwarden.toml`.
    pub fn covers<'a>(
        &self,
        finding: &Finding,
        path_of: impl Fn(&Location) -> Option<&'a Path>,
    ) -> bool {
        let fits = |location: &Location| self.fits(&location.object, path_of(location));
        self.rule().is_none_or(|rule| rule == finding.rule.name())
            && self.port.is_none_or(|port| finding.ports.contains(&port))
            && (!self.is_scoped() || finding.locations.iter().any(fits))
    }

    fn fits(&self, object: &ObjectRef, path: Option<&Path>) -> bool {
        self.path.as_ref().is_none_or(|pattern| path.is_some_and(|path| pattern.matches(path)))
            && self.namespace.as_ref().is_none_or(|pattern| pattern.matches_namespace(object))
            && self.object.as_ref().is_none_or(|pattern| pattern.matches(object))
    }
}

/// An `ignore.portwarden.dev/RULE` annotation.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct IgnoreAnnotation {
    /// The object that carries it.
    pub object: ObjectRef,
    /// The rule that it names.
    pub rule: String,
    /// Without a reason it silences nothing.
    pub has_reason: bool,
    /// Its key.
    pub span: Option<Span>,
}

impl IgnoreAnnotation {
    /// Those of an object and of its pod template.
    pub fn of(object: &Object) -> impl Iterator<Item = Self> {
        let (root, spec) = (object.root(), object.root().get("spec"));
        let holders =
            [root, spec.get("template"), spec.get("jobTemplate").get("spec").get("template")];
        let maps = holders.map(|holder| holder.get("metadata").get("annotations"));
        let entries = maps.into_iter().flat_map(|map| map.keys().zip(map.entries()));
        entries.filter_map(|(key, (name, reason))| {
            let rule = name.strip_prefix(ANNOTATION_PREFIX)?.to_owned();
            let has_reason = reason.as_str().is_some_and(|reason| !reason.trim().is_empty());
            Some(Self { object: object.reference().clone(), rule, has_reason, span: key.span() })
        })
    }

    /// Whether it silences a finding, which it does from any object that the finding points at.
    pub fn covers(&self, finding: &Finding) -> bool {
        finding.locations.iter().any(|location| self.silences(&location.object, finding.rule))
    }

    pub(crate) fn silences(&self, object: &ObjectRef, rule: Rule) -> bool {
        self.has_reason && self.rule == rule.name() && self.object == *object
    }
}

#[cfg(test)]
mod tests {
    use portwarden_model::Severity;
    use serde_json::json;

    use super::*;
    use crate::Config;

    fn conflict() -> Finding {
        Finding::new(Rule::HostPortConflict, Severity::Error, "")
            .port(9100)
            .at(&ObjectRef::new("DaemonSet", Some("monitoring"), "agent"), None, "")
            .at(&ObjectRef::new("Deployment", None, "web"), None, "")
    }

    #[test]
    fn all_keys_of_an_ignore_must_fit_one_location() {
        for (keys, expected) in [
            ("rule = 'host-port-conflict'", true),
            ("rule = 'invalid-port'", false),
            ("port = 9100", true),
            ("port = 9101", false),
            ("namespace = 'mon*'", true),
            ("object = 'DaemonSet/agent'", true),
            ("object = '*/default/web'", true),
            ("object = 'DaemonSet/other/agent'", false),
            ("namespace = 'monitoring'\nobject = 'Deployment/web'", false),
            ("path = '**'", false),
        ] {
            let config = Config::parse(&format!("[[ignore]]\nreason = 'known'\n{keys}")).unwrap();
            assert_eq!(config.silences(&conflict()), expected, "{keys}");
        }
    }

    #[test]
    fn an_annotation_needs_its_rule_and_a_reason() {
        let covers = |rule: &str, reason: &str| {
            let template = json!({"metadata": {"annotations": {format!("{ANNOTATION_PREFIX}{rule}"): reason}}});
            let web = Object::from_json(
                &json!({"kind": "Deployment", "metadata": {"name": "web"}, "spec": {"template": template}}),
            );
            IgnoreAnnotation::of(&web).any(|annotation| annotation.covers(&conflict()))
        };
        assert!(covers("host-port-conflict", "never on the same nodes"));
        assert!(!covers("host-port-conflict", ""));
        assert!(!covers("invalid-port", "another rule"));
    }
}
