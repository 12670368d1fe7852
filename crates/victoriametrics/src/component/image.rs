//! Which image a program runs.

use portwarden_workload::items_of;
use serde_json::Value;

use super::Component;
use crate::{
    context::Context,
    program::{Family, Program},
    spec::or,
    version::Version,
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
        let version = match self.common.component_version.0.as_str() {
            "" => self.default_version(context, self.program),
            written => written.to_owned(),
        };
        if self.is_native() && self.license.is_given() { enterprise(version) } else { version }
    }

    /// The version of one of the pod's programs, for a spec that gives none.
    pub(super) fn default_version(&self, context: &Context, program: &Program) -> String {
        let asked = requested_version(context, program);
        let kept = self.running(context).filter(|controller| {
            let before = controller["metadata"]["annotations"][REQUESTED_ANNOTATION].as_str();
            before.is_none_or(|before| before == self.requested_annotation(context))
        });
        match kept.and_then(|controller| running_tag(controller, program)) {
            Some(tag) => tag,
            None if !asked.is_empty() => asked,
            None => format!("{}{}", program.dialect.default_version, program.version_suffix),
        }
    }

    /// The tags that its pods run and that the spec does not give, each with the field of its `image`.
    pub fn unwritten_tags(&self, context: &Context) -> Vec<(String, String)> {
        let Some(controller) = self.running(context) else { return Vec::new() };
        let own = (!self.names_version()).then(|| (self.program, format!("{}/image", self.field)));
        let programs = own.into_iter().chain(self.unpinned_sidecar.clone());
        programs
            .filter_map(|(program, field)| Some((field, running_tag(controller, program)?)))
            .collect()
    }

    fn names_version(&self) -> bool {
        !self.common.image.tag.0.is_empty() || !self.common.component_version.0.is_empty()
    }

    pub(super) fn requested_annotation(&self, context: &Context) -> String {
        if self.names_version() {
            "spec".to_owned()
        } else {
            requested_version(context, self.program)
        }
    }

    pub(super) fn image(&self, context: &Context) -> String {
        reference(context, self.program, &self.common.image.repository, &self.tag(context))
    }

    /// The programs for logs and traces count their releases on their own, and all are recent.
    pub fn version(&self, context: &Context) -> Version {
        match self.program.dialect.family {
            Family::Metrics => Version::guess(&self.tag(context)),
            _ => Version::UNKNOWN,
        }
    }

    /// The value of one of the operator's variables for this program, by the end of its name.
    pub fn operator_default<'a>(&self, context: &Context<'a>, suffix: &str) -> Option<&'a str> {
        context.observed.defaults.of(self.program, suffix)
    }
}

/// Empty if no variable says.
fn requested_version(context: &Context, program: &Program) -> String {
    let (defaults, [_, variable]) = (&context.observed.defaults, program.dialect.image_variables);
    let shared = program.dialect.version_variable.and_then(|name| defaults.get(name));
    let shared = shared.map(|version| format!("{version}{}", program.version_suffix));
    defaults.of(program, variable).map(str::to_owned).or(shared).unwrap_or_default()
}

fn running_tag(controller: &Value, program: &Program) -> Option<String> {
    let mut containers = items_of(&controller["spec"]["template"]["spec"]["containers"]);
    let own = containers.find(|container| container["name"] == program.container)?;
    let last_part = own["image"].as_str()?.rsplit('/').next()?;
    Some(last_part.split_once(':')?.1.to_owned())
}

/// The tag of a release's enterprise build. Any other tag stays as it is.
fn enterprise(tag: String) -> String {
    let (release, suffix) =
        tag.strip_suffix("-cluster").map_or((&*tag, ""), |rest| (rest, "-cluster"));
    let is_release = release.strip_prefix('v').is_some_and(|numbers| {
        numbers.split('.').count() == 3
            && numbers.split('.').all(|number| number.parse::<u32>().is_ok())
    });
    if is_release { format!("{release}-enterprise{suffix}") } else { tag }
}

pub(super) fn reference(
    context: &Context,
    program: &Program,
    repository: &str,
    tag: &str,
) -> String {
    let (defaults, [variable, _]) = (&context.observed.defaults, program.dialect.image_variables);
    let repository = or(repository, defaults.of(program, variable).unwrap_or(program.repository));
    let names_no_registry = repository.matches('/').count() < 2;
    let registry = defaults.get("VM_CONTAINERREGISTRY").filter(|_| names_no_registry);
    let registry = registry.map(|registry| format!("{}/", registry.trim_end_matches('/')));
    let separator = if tag.starts_with("sha256:") { '@' } else { ':' };
    format!("{}{repository}{separator}{tag}", registry.unwrap_or_default())
}
