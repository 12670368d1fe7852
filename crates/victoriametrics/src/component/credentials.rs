//! Moves the credentials that a spec writes out from the pod template into a Secret.
//!
//! Each becomes `$(PORTWARDEN_CREDENTIAL_N)`, which the kubelet expands for any version of any program.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use k8s_openapi::api::core::v1::{Container, EnvVar, ExecAction, HTTPGetAction, PodSpec};
use portwarden_model::credentials::{in_argument, in_setting, is_parameter};
use portwarden_workload::{Input, items_of, key_variable};
use serde_json::Value;

use super::{
    Component, SHARD,
    expansion::{Piece, pieces, split_flag},
};
use crate::context::Context;

const VARIABLE_PREFIX: &str = "PORTWARDEN_CREDENTIAL_";

type Data = BTreeMap<String, Vec<u8>>;

impl Component {
    /// Returns the name of the Secret, if there is any credential.
    pub(super) fn extract_credentials(
        &self,
        context: &mut Context,
        pod: &mut PodSpec,
        revision: &str,
    ) -> Option<String> {
        self.warn_about_handlers(context, pod);
        let mut values = Vec::new();
        let containers = pod.containers.iter_mut().chain(pod.init_containers.iter_mut().flatten());
        let rewritten: Vec<_> =
            containers.map(|container| (extract(container, &mut values), container)).collect();
        if values.is_empty() {
            return None;
        }
        let data: Data = (0..).map(variable_name).zip(values.into_iter().map(Vec::from)).collect();
        let secret = self.credentials_secret(context, &data, revision);
        for (numbers, container) in rewritten.into_iter().filter(|(numbers, _)| !numbers.is_empty())
        {
            let variables = numbers.into_iter().map(variable_name);
            // First, as a variable can refer only to earlier ones.
            let variables =
                variables.map(|name| key_variable(&name, Input::secret(&secret), &name, false));
            container.env.get_or_insert_default().splice(..0, variables);
        }
        self.add_secret(context, secret.clone(), data, true);
        Some(secret)
    }

    /// The kubelet fills no Secret into a probe or a hook, so a credential there has to stay.
    fn warn_about_handlers(&self, context: &mut Context, pod: &PodSpec) {
        let containers = || pod.containers.iter().chain(pod.init_containers.iter().flatten());
        let common = &self.common;
        let probes = containers()
            .flat_map(|each| [&each.startup_probe, &each.readiness_probe, &each.liveness_probe])
            .chain([&common.startup_probe, &common.readiness_probe, &common.liveness_probe])
            .flatten()
            .map(|probe| (&probe.http_get, &probe.exec));
        let hooks = containers()
            .filter_map(|container| container.lifecycle.as_ref())
            .flat_map(|hooks| hooks.post_start.iter().chain(&hooks.pre_stop))
            .map(|hook| (&hook.http_get, &hook.exec));
        if probes.chain(hooks).any(|(request, command)| {
            request.as_ref().is_some_and(is_in_request)
                || command.as_ref().is_some_and(is_in_command)
        }) {
            context.warn(&format!(
                "a probe or hook of {} has a credential, which stays in the pod template, as Kubernetes cannot take \
                 it from a Secret; use a path that needs none, or a command that reads it from a variable",
                self.name
            ));
        }
    }

    /// Changed credentials get a new Secret. That rolls the pods with no hash to test guesses against, and an old
    /// pod that restarts meanwhile still finds the values that go with its arguments.
    fn credentials_secret(&self, context: &Context, data: &Data, revision: &str) -> String {
        let running = self.running(context);
        let is_current = |name: &&str| match context.input(&Input::secret(name)) {
            Some(found) => found.as_ref().is_some_and(|contents| contents.data == *data),
            None => true,
        };
        let prefix = format!("{}-credentials-", self.name);
        let in_use = running.and_then(secret_in_use).filter(|name| name.starts_with(&prefix));
        in_use.filter(is_current).map_or_else(|| prefix + revision, str::to_owned)
    }
}

fn is_in_request(request: &HTTPGetAction) -> bool {
    request.path.iter().any(|path| !in_setting("", path).is_empty())
        || request
            .http_headers
            .iter()
            .flatten()
            .any(|header| is_parameter(&header.name, &header.value))
}

fn is_in_command(action: &ExecAction) -> bool {
    let command = action.command.as_deref().unwrap_or_default();
    command.iter().zip(command.iter().skip(1)).any(|(previous, argument)| {
        let mut parts = in_argument(previous, argument).into_iter();
        parts.any(|part| argument.get(part).is_some_and(|part| !part.starts_with('$')))
    })
}

fn secret_in_use(controller: &Value) -> Option<&str> {
    let pod = &controller["spec"]["template"]["spec"];
    let containers = items_of(&pod["containers"]).chain(items_of(&pod["initContainers"]));
    let mut variables = containers.flat_map(|container| items_of(&container["env"]));
    let first = variables.find(|variable| variable["name"] == variable_name(0))?;
    first["valueFrom"]["secretKeyRef"]["name"].as_str()
}

fn variable_name(number: usize) -> String {
    format!("{VARIABLE_PREFIX}{number}")
}

/// Adds the container's credentials to `values`, and returns the numbers of those that it now refers to.
fn extract(container: &mut Container, values: &mut Vec<String>) -> BTreeSet<usize> {
    let mut extractor = Extractor {
        defined: container.env.iter().flatten().map(|variable| variable.name.clone()).collect(),
        imports_variables: container.env_from.is_some(),
        secret_variables: BTreeSet::new(),
        values,
        used: BTreeSet::new(),
    };
    let mut previous = String::new();
    for argument in container.command.iter_mut().chain(&mut container.args).flatten() {
        let hidden = match split_flag(argument) {
            Some((name, value)) => {
                let start = argument.strip_suffix(value).unwrap_or_default();
                format!("{start}{}", extractor.parts(value, in_setting(name, value)))
            }
            None => extractor.parts(argument, in_argument(&previous, argument)),
        };
        previous = std::mem::replace(argument, hidden);
    }
    // Backwards, so that a variable is known to be secret before it is met.
    for EnvVar { name, value, .. } in container.env.iter_mut().flatten().rev() {
        if let Some(value) = value {
            *value = if extractor.secret_variables.contains(name) && !value.starts_with("file://") {
                extractor.credential(value)
            } else {
                extractor.parts(value, in_setting(name, value))
            };
        }
    }
    extractor.used
}

struct Extractor<'a> {
    defined: BTreeSet<String>,
    imports_variables: bool,
    /// The variables that are used as credentials.
    secret_variables: BTreeSet<String>,
    values: &'a mut Vec<String>,
    used: BTreeSet<usize>,
}

impl Extractor<'_> {
    fn parts(&mut self, value: &str, parts: Vec<Range<usize>>) -> String {
        let (mut rewritten, mut done) = (String::new(), 0);
        for part in parts {
            rewritten.extend(value.get(done..part.start));
            done = part.end;
            rewritten.extend(value.get(part).map(|part| self.credential(part)));
        }
        rewritten + value.get(done..).unwrap_or_default()
    }

    /// Replaces all but the references in it.
    fn credential(&mut self, credential: &str) -> String {
        // The kubelet defines further variables, all in upper case.
        let is_upper_case = |name: &str| {
            name.contains('_') && name.chars().all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_'))
        };
        let is_variable = |name: &str| {
            self.imports_variables || self.defined.contains(name) || is_upper_case(name)
        };
        let (mut rewritten, mut text) = (String::new(), String::new());
        for piece in pieces(credential, is_variable) {
            let reference = match piece {
                Piece::Text(more) => {
                    text.push_str(more);
                    continue;
                }
                Piece::Variable { name, written } => {
                    self.secret_variables.insert(name.to_owned());
                    written
                }
                Piece::Shard => SHARD,
            };
            rewritten.extend([&self.store(std::mem::take(&mut text)), reference]);
        }
        rewritten + &self.store(text)
    }

    fn store(&mut self, text: String) -> String {
        // Such as the colon between two references.
        if !text.chars().any(char::is_alphanumeric) && text.len() <= 1 && text != "$" {
            return text;
        }
        // Equal values stay apart, or the template would show that they are equal.
        let number = self.values.len();
        self.values.push(text);
        self.used.insert(number);
        format!("$({})", variable_name(number))
    }
}
