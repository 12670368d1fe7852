//! Which image a program runs.

use portwarden_workload::items_of;
use serde_json::Value;

use super::Component;
use crate::{
    context::Context,
    version::{DEFAULT_TAG, Version},
};

/// Holds the version that the operator's variables asked for when the controller was last written.
pub(super) const REQUESTED_ANNOTATION: &str = "portwarden.dev/asked-version";

impl Component {
    /// The tag in the spec. Without one, running pods keep theirs until the operator's variables ask for another,
    /// so that neither a takeover nor a new release of Portwarden upgrades a database.
    pub fn tag(&self, context: &Context) -> String {
        let written = &self.common.image.tag.0;
        if !written.is_empty() {
            return written.clone();
        }
        let asked = self.requested_version(context);
        let kept = self.running(context).filter(|controller| {
            let before = controller["metadata"]["annotations"][REQUESTED_ANNOTATION].as_str();
            before.is_none_or(|before| before == asked)
        });
        match kept.and_then(|controller| self.running_tag(controller)) {
            Some(tag) => tag,
            None if !asked.is_empty() => asked,
            None => self.with_suffix(self.program.dialect.own_version.unwrap_or(DEFAULT_TAG)),
        }
    }

    pub(super) fn requested_annotation(&self, context: &Context) -> String {
        if self.common.image.tag.0.is_empty() {
            self.requested_version(context)
        } else {
            "spec".to_owned()
        }
    }

    /// Empty if no variable says.
    fn requested_version(&self, context: &Context) -> String {
        let [_, variable] = self.program.dialect.image_variables;
        let shared =
            context.observed.defaults.get("VM_METRICS_VERSION").filter(|_| self.is_native());
        let own = self.operator_default(context, variable).map(str::to_owned);
        own.or_else(|| shared.map(|version| self.with_suffix(version))).unwrap_or_default()
    }

    fn with_suffix(&self, version: &str) -> String {
        format!("{version}{}", self.program.version_suffix)
    }

    fn running_tag(&self, controller: &Value) -> Option<String> {
        let mut containers = items_of(&controller["spec"]["template"]["spec"]["containers"]);
        let own = containers.find(|container| container["name"] == self.program.container)?;
        let last_part = own["image"].as_str()?.rsplit('/').next()?;
        Some(last_part.split_once(':')?.1.to_owned())
    }

    pub(super) fn image(&self, context: &Context) -> String {
        let [variable, _] = self.program.dialect.image_variables;
        let repository = match self.common.image.repository.as_str() {
            "" => self.operator_default(context, variable).unwrap_or(self.program.repository),
            written => written,
        };
        let names_no_registry = repository.matches('/').count() < 2;
        let registry =
            context.observed.defaults.get("VM_CONTAINERREGISTRY").filter(|_| names_no_registry);
        let registry = registry.map(|registry| format!("{}/", registry.trim_end_matches('/')));
        format!("{}{repository}:{}", registry.unwrap_or_default(), self.tag(context))
    }

    pub(super) fn version(&self, context: &Context) -> Version {
        Version::guess(&self.tag(context))
    }

    /// The value of one of the operator's variables for this program, by the end of its name.
    pub fn operator_default<'a>(&self, context: &Context<'a>, suffix: &str) -> Option<&'a str> {
        context.observed.defaults.get(&format!("{}{suffix}", self.program.variables))
    }
}
