//! What a child's notifiers take from the `global` of the parent's config.
//!
//! Alertmanager fills in a global credential wherever a notifier has none, whichever host that notifier names. A child
//! of another namespace may use the global credentials, but only at the hosts that `global` or Alertmanager chose.

use portwarden_workload::{Fault, text_of};
use serde_json::{Map, Value};

use super::shape::Shape;
use crate::config::field::{Field, Result, bail};

/// The keys of an `http_config` and its `tls_config` that tell the server nothing secret.
const PUBLIC_KEYS: [&str; 13] = [
    "proxy_url",
    "no_proxy",
    "proxy_from_environment",
    "proxy_connect_header",
    "follow_redirects",
    "enable_http2",
    "tls_config",
    "ca",
    "ca_file",
    "server_name",
    "insecure_skip_verify",
    "min_version",
    "max_version",
];

/// `None` if the parent's config was not looked up.
#[derive(Default)]
pub(super) struct Globals(pub Option<Value>);

impl Globals {
    fn get(&self, key: &str) -> &Value {
        self.0.as_ref().map_or(&Value::Null, |global| &global[key])
    }

    /// The key of `global` that stands in for `key`.
    fn fallback<'a>(&self, shape: &'a Shape, key: &str) -> Option<&'a String> {
        shape.globals.get(key)?.iter().find(|global| has(global, |key| is_set(self.get(key))))
    }

    pub fn check_needs(&self, shape: &Shape, notifier: &Value, field: &Field) -> Result<()> {
        let is_given = |key: &String| {
            has(key, |key| is_set(&notifier[key])) || self.fallback(shape, key).is_some()
        };
        match shape.needs.iter().find(|keys| !keys.iter().any(is_given)) {
            Some(keys) if self.0.is_some() => Err(missing(keys, field)),
            _ => Ok(()),
        }
    }

    /// Keeps the global credentials from a host that the notifier chose. Returns whether that took an `http_config`
    /// of its own. No value of any other key turns its fallback off, so there the notifier is refused.
    pub fn confine(&self, shape: &Shape, notifier: &mut Value, field: &Field) -> Result<bool> {
        let Some(host) = &shape.host else { return Ok(false) };
        let global_host = self.fallback(shape, host).map_or("", |key| text_of(self.get(key)));
        let own_host = text_of(&notifier[host]);
        let chooses_host = !own_host.is_empty() && own_host != global_host;
        let http = &notifier["http_config"];
        // A proxy sees nothing of HTTPS, unless the notifier also says whom to trust.
        let has_prying_proxy = is_set(&http["proxy_url"])
            && (is_set(&http["tls_config"]) || global_host.starts_with("http:"));
        if !chooses_host && !has_prying_proxy {
            return Ok(false);
        }
        let credentials = shape.globals.keys().filter(|key| shape.is_secret(key));
        for key in credentials.filter(|key| !is_set(&notifier[key])) {
            if let Some(global) = self.fallback(shape, key) {
                let message = format!("would send the global `{global}` to a host that it chose");
                bail!(field, message, format!("set `{key}`, or use the global host and no proxy"));
            }
        }
        if shape.find("sigv4").is_some() && !is_set(&notifier["sigv4"]["secret_key"]) {
            let help = "set the keys in `sigv4`, or leave out `api_url` and the proxy";
            bail!(field, "would show the pod's AWS identity to a host that it chose", help);
        }
        let inherits_http = shape.find("http_config").is_some() && http.is_null();
        match self.http_without_login().filter(|_| inherits_http) {
            Some(public) => notifier["http_config"] = public,
            None => return Ok(false),
        }
        Ok(true)
    }

    /// The global `http_config` without its credentials, if it has any.
    fn http_without_login(&self) -> Option<Value> {
        let http = self.get("http_config");
        Some(public_part(http)).filter(|public| public != http)
    }

    /// All that [`Self::confine`] depends on. What was checked against other globals must not be published with these.
    pub fn access(&self) -> Vec<String> {
        let mut facts = vec![self.http_without_login().is_some().to_string()];
        for shape in Shape::all() {
            for key in shape.globals.keys() {
                let Some(global) = self.fallback(shape, key) else { continue };
                if shape.host.as_ref() == Some(key) {
                    facts.push(format!("{global}={}", self.get(global)));
                } else if shape.is_secret(key) {
                    facts.push(global.clone());
                }
            }
        }
        facts
    }
}

fn public_part(value: &Value) -> Value {
    let Value::Object(entries) = value else { return value.clone() };
    let public = entries.iter().filter(|(key, _)| PUBLIC_KEYS.contains(&key.as_str()));
    let copy = |(key, value): (&String, &Value)| {
        (key.clone(), if key == "tls_config" { public_part(value) } else { value.clone() })
    };
    public.map(copy).collect::<Map<_, _>>().into()
}

fn is_set(value: &Value) -> bool {
    !value.is_null() && value != ""
}

/// Whether a key is given, itself or as a file.
pub(super) fn has(key: &str, is_given: impl Fn(&str) -> bool) -> bool {
    is_given(key) || is_given(&format!("{key}_file"))
}

pub(super) fn missing(keys: &[String], field: &Field) -> Fault {
    field.fault(format!("has no `{}`", keys.join("` or `")), "set it")
}
