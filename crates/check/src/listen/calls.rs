//! Finds the addresses in a container's settings that may be those of Services.

use portwarden_model::{
    Port,
    words::{contains_any, normalize},
};

use super::{
    address::LOWEST_PORT,
    setting::{Setting, Weight},
};
use crate::{
    facts::{Call, Channel},
    text::Text,
};

/// How many addresses of one container are kept.
const MOST_CALLS: usize = 64;

/// A URL in such a setting is a name or is for a browser, and so is not dialled as written.
const NOT_DIALLED: &[&str] =
    &["audience", "base", "callback", "external", "issuer", "origin", "public", "redirect", "root"];

/// Secrets are skipped, as a finding would reveal the host.
pub(super) fn find(settings: &[Setting<'_>]) -> Vec<Call> {
    let mut calls = Vec::<Call>::new();
    let is_read =
        |setting: &&Setting<'_>| setting.channel != Channel::File || setting.weight > Weight::Hint;
    for setting in settings.iter().filter(is_read) {
        let value = setting.value.as_str();
        let mut add = |host: &str, port: Port, port_setting: &Setting<'_>, place: Text<'_>| {
            let Some((service, namespace)) = cluster_name(host) else { return };
            let is_same = |call: &Call| {
                (&*call.service, call.namespace.as_deref(), call.port) == (service, namespace, port)
            };
            let is_secret = setting.value.is_secret() || port_setting.value.is_secret();
            if !is_secret && calls.len() < MOST_CALLS && !calls.iter().any(is_same) {
                let origin = place.origin(port_setting.describe(), "");
                calls.push(Call {
                    service: service.into(),
                    namespace: namespace.map(Into::into),
                    port,
                    setting: origin.setting().into(),
                    holder: origin.holder,
                    span: origin.span,
                });
            }
        };
        for (at, _) in value.match_indices(':') {
            let (before, after) = value.split_at(at);
            let before = before.rsplit(|c| !is_host_character(c)).next().unwrap_or_default();
            let after = after.get(1..).unwrap_or_default();
            let name = || normalize(&setting.name);
            if let Some(url) = after.strip_prefix("//") {
                let (host, rest) = split_word(url);
                let port = match before {
                    "http" => Port::new(80),
                    "https" => Port::new(443),
                    _ => None,
                };
                if let Some(port) = port
                    && (rest.is_empty() || rest.starts_with(['/', ',']))
                    && !contains_any(&name(), NOT_DIALLED)
                {
                    add(host, port, setting, setting.value.part(&value, host));
                }
            } else if let (digits, rest) = split_word(after)
                && let Some(port) = port(digits)
                // `user:1234@host` and `--image=node:22` are no addresses.
                && !rest.starts_with(['@', '$', '{'])
                && !name().contains("image")
            {
                add(before, port, setting, setting.value.part(&value, digits));
            }
        }
        if let Some(port_setting) = port_beside(setting, settings)
            && let Some(port) = port(&port_setting.value.as_str())
        {
            add(&value, port, port_setting, port_setting.value.clone());
        }
    }
    calls
}

/// `DB_PORT` for `DB_HOST`.
fn port_beside<'s, 'a>(host: &Setting<'_>, all: &'s [Setting<'a>]) -> Option<&'s Setting<'a>> {
    let (topic, ending) = host.name.split_at_checked(host.name.len().checked_sub(4)?)?;
    // A bare `HOST` is often the public name, and `PORT` the port to bind.
    if !ending.eq_ignore_ascii_case("host") || normalize(topic).is_empty() {
        return None;
    }
    all.iter().rfind(|other| {
        let ending = other.name.strip_prefix(topic).filter(|_| other.scope == host.scope);
        ending.is_some_and(|ending| ["port", "portnumber"].contains(&normalize(ending).as_str()))
    })
}

/// The parts of `SERVICE`, `SERVICE.NAMESPACE` or `SERVICE.NAMESPACE.svc...`.
fn cluster_name(host: &str) -> Option<(&str, Option<&str>)> {
    let mut labels = host.split('.');
    let (service, namespace) = (labels.next()?, labels.next());
    let fits = service.starts_with(|c: char| c.is_ascii_lowercase())
        && service != "localhost"
        && host.chars().all(is_host_character)
        && labels.next().is_none_or(|label| label == "svc");
    fits.then_some((service, namespace))
}

fn port(digits: &str) -> Option<Port> {
    digits.parse::<Port>().ok().filter(|port| port.get() >= LOWEST_PORT)
}

fn split_word(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c| !is_host_character(c)).unwrap_or(text.len()))
}

/// A placeholder's characters count, so that `${RELEASE}db` is not taken for `db`.
fn is_host_character(c: char) -> bool {
    c.is_alphanumeric() || "-._})".contains(c) || !c.is_ascii()
}
