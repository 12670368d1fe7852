//! Uses of the variables that a listener does not have, because it is disabled or not advertised.
//!
//! Kubernetes would pass such a `$(VARIABLE)` to the program unexpanded.

use k8s_openapi::api::core::v1::{Container, EnvVar};
use portwarden_model::names::LISTENER_VARIABLE_PREFIX;

use super::{Context, advertised, container::Slot, listener::variable_name};
use crate::Listener;

const BOUND_SUFFIXES: [&str; 4] = ["ADDRESS", "HOST", "PORT", "URL"];

/// Each variable that is not set, with the listener that would set it.
pub(super) struct Withheld<'a>(Vec<(String, &'a Listener)>);

impl<'a> Withheld<'a> {
    /// `set` are the variables of the enabled listeners.
    pub fn of(context: &Context<'a>, set: &[(EnvVar, String)]) -> Self {
        let variables = |listener: &'a Listener| {
            let bound = BOUND_SUFFIXES.into_iter().filter(|_| !listener.is_enabled());
            let is_advertised = listener.is_enabled() && listener.advertise.is_some();
            let suffixes =
                bound.chain(advertised::SUFFIXES.into_iter().filter(move |_| !is_advertised));
            suffixes.map(move |suffix| (variable_name(&listener.name, suffix), listener))
        };
        let all = context.spec.listeners.iter().take(crate::MAX_LISTENERS).flat_map(variables);
        Self(all.filter(|(name, _)| set.iter().all(|(ours, _)| ours.name != *name)).collect())
    }

    fn used_in<'s>(&'s self, text: &str) -> Option<&'s (String, &'a Listener)> {
        references(text).find_map(|name| self.0.iter().find(|(withheld, _)| withheld == name))
    }

    /// Whether a setting's value is one address, of a disabled listener, so that it can go without harm to others.
    fn is_only_disabled(&self, value: &str) -> bool {
        let is_disabled = |name| {
            self.0.iter().any(|(variable, listener)| variable == name && !listener.is_enabled())
        };
        self.used_in(value).is_some()
            && references(value).all(is_disabled)
            && !value.contains(|c: char| c == ',' || c == ';' || c.is_whitespace())
    }

    fn refuse(&self, context: &mut Context, field: String, user: &str, text: &str) {
        let Some((variable, listener)) = self.used_in(text) else { return };
        let (state, help) = if listener.is_enabled() {
            ("is not advertised", "add advertise: {} to the listener")
        } else {
            ("is disabled", "remove that use, or enable the listener")
        };
        let message = format!("{user} uses {variable}, but listener {} {state}", listener.name);
        context.invalid(field, message, help);
    }

    /// Drops each `--flag=VALUE` that refers only to a disabled listener, and refuses any other use in the command line.
    pub fn clean_arguments(&self, context: &mut Context, slot: &mut Slot) {
        let Container { name, command, args, env, .. } = &mut *slot.container;
        let is_own = |text: &str| {
            self.used_in(text)
                .is_some_and(|(used, _)| env.iter().flatten().any(|other| other.name == *used))
        };
        for (list, words) in [("command", command), ("args", args)] {
            let Some(words) = words else { continue };
            for (index, word) in std::mem::take(words).into_iter().enumerate() {
                let field = format!("{}/{list}/{index}", slot.field);
                match word.split_once('=').filter(|(flag, _)| flag.starts_with('-')) {
                    _ if is_own(&word) => {}
                    Some((flag, value)) if !flag.contains(' ') && self.is_only_disabled(value) => {
                        context.note(left_out(flag, name));
                        continue;
                    }
                    _ => self.refuse(context, field.clone(), &format!("container {name}"), &word),
                }
                if words.len() != index {
                    slot.origins.add(format!("{}/{list}/{}", slot.pointer, words.len()), field);
                }
                words.push(word);
            }
        }
    }

    /// Whether a variable of the template stays. One that refers only to a disabled listener is dropped, unless something uses it.
    pub fn keeps(
        &self,
        context: &mut Context,
        container: &Container,
        variable: &EnvVar,
        field: &str,
    ) -> bool {
        let value = variable.value.as_deref().unwrap_or_default();
        let env = || container.env.iter().flatten();
        if self.used_in(value).is_none_or(|(used, _)| env().any(|other| other.name == *used)) {
            return true;
        }
        let words = container.command.iter().chain(&container.args).flatten();
        let mut texts = words.chain(env().filter_map(|other| other.value.as_ref()));
        if self.is_only_disabled(value)
            && !texts.any(|text| text.contains(&format!("$({})", variable.name)))
        {
            context.note(left_out(&variable.name, &container.name));
            return false;
        }
        self.refuse(context, field.to_owned(), &format!("container {}", container.name), value);
        true
    }

    pub fn check_config(&self, context: &mut Context) {
        let Some(source) = context.spec.config.as_ref().and_then(crate::Config::source) else {
            return;
        };
        let contents = context.observed.inputs.get(&source).into_iter().flatten();
        for (key, bytes) in contents.flat_map(|contents| &contents.data) {
            let user = format!("key {key} of {source}");
            self.refuse(context, "/spec/config".to_owned(), &user, &String::from_utf8_lossy(bytes));
        }
    }
}

fn left_out(setting: &str, container: &str) -> String {
    format!("{setting} of container {container} is left out, as its listener is disabled")
}

/// The names in `$(LISTENER_...)`, unless escaped as `$$(...)`.
fn references(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices("$(").filter_map(|(at, _)| {
        let (before, rest) = text.split_at_checked(at)?;
        let rest = rest.get(2..).filter(|rest| rest.starts_with(LISTENER_VARIABLE_PREFIX))?;
        let (name, after) =
            rest.split_at_checked(rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')?)?;
        (after.starts_with(')') && !before.ends_with('$')).then_some(name)
    })
}
