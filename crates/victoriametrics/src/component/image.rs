//! Which image a program runs.

use serde_json::Value;

use super::Component;
use crate::context::Context;

/// Holds the version that the operator's variables asked for when the controller was last written.
pub(super) const ASKED_ANNOTATION: &str = "portwarden.dev/asked-version";
const DEFAULT_VERSION: &str = "v1.150.0";

impl Component {
    /// The tag in the spec. Without one, running pods keep theirs until the operator's variables ask for another,
    /// so that neither a takeover nor a new release of Portwarden upgrades a database.
    pub fn tag(&self, context: &Context) -> String {
        let written = &self.common.image.tag.0;
        if !written.is_empty() {
            return written.clone();
        }
        let asked = self.asked_version(context);
        let running = self.names().iter().find_map(|name| context.running(self.mode, name));
        let kept = running.filter(|controller| {
            let before = controller["metadata"]["annotations"][ASKED_ANNOTATION].as_str();
            before.is_none_or(|before| before == asked)
        });
        kept.and_then(|controller| self.running_tag(controller)).unwrap_or_else(|| {
            match asked.as_str() {
                "" => self
                    .program
                    .dialect
                    .own_version
                    .map_or_else(|| self.with_suffix(DEFAULT_VERSION), str::to_owned),
                _ => asked,
            }
        })
    }

    pub(super) fn asked_annotation(&self, context: &Context) -> String {
        if self.common.image.tag.0.is_empty() {
            self.asked_version(context)
        } else {
            "spec".to_owned()
        }
    }

    /// Empty if no variable says.
    fn asked_version(&self, context: &Context) -> String {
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
        let containers = controller.pointer("/spec/template/spec/containers")?.as_array()?;
        let own =
            containers.iter().find(|container| container["name"] == self.program.container)?;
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

    /// Whether its tag is known to be version 1.`minor` or later.
    pub(super) fn is_at_least(&self, context: &Context, minor: u32) -> bool {
        self.version(context).is_some_and(|version| version >= (1, minor))
    }

    /// Whether its tag is known to be a version before 1.`minor`.
    pub(super) fn is_before(&self, context: &Context, minor: u32) -> bool {
        self.version(context).is_some_and(|version| version < (1, minor))
    }

    fn version(&self, context: &Context) -> Option<(u32, u32)> {
        let tag = self.tag(context);
        let mut numbers = tag
            .trim_start_matches('v')
            .split(['.', '-'])
            .map_while(|part| part.parse::<u32>().ok());
        numbers.next().zip(numbers.next())
    }

    /// The value of one of the operator's variables for this program, by the end of its name.
    pub fn operator_default<'a>(&self, context: &Context<'a>, suffix: &str) -> Option<&'a str> {
        context.observed.defaults.get(&format!("{}{suffix}", self.program.variables))
    }
}
