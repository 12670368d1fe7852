//! SASL: who logs in, and which listeners ask.

use serde_json::Value as Json;

use super::{context::Context, listeners::Chosen, properties::credentials, tls};
use crate::{chart::Api, key::Key, listener::Listener, values::Value};

const MECHANISMS: [&str; 2] = ["SCRAM-SHA-256", "SCRAM-SHA-512"];
const USERS_KEY: &str = "users.txt";

/// The accounts of a cluster with SASL. It has no `Debug`, as it holds passwords.
pub(crate) struct Accounts {
    /// The superuser as whom the operator and the pods log in.
    pub bootstrap: Bootstrap,
    /// The Secret that lists the others.
    pub secret: String,
    /// Of a user who names none.
    pub mechanism: String,
    /// Those that the values list. They replace what that Secret holds.
    pub listed: Vec<User>,
}

pub(crate) struct Bootstrap {
    pub name: String,
    pub mechanism: String,
    pub password: Key,
    /// Whether its Secret is ours to make.
    pub is_generated: bool,
    /// What to put there, in place of a random password.
    pub given: Option<String>,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct User {
    pub name: String,
    pub password: String,
    pub mechanism: String,
}

impl User {
    /// Reads `NAME:PASSWORD[:MECHANISM]`. A password may hold colons.
    pub fn parse(line: &str, default_mechanism: &str) -> Option<Self> {
        let (name, rest) = line.split_once(':')?;
        let named = rest.rsplit_once(':').and_then(|(password, last)| match last.trim() {
            "" => Some((password, default_mechanism)),
            last => Some((password, mechanism_named(last)?)),
        });
        let (password, mechanism) = named.unwrap_or((rest, default_mechanism));
        let [name, password, mechanism] = [name.trim(), password, mechanism].map(str::to_owned);
        (is_user_name(&name) && !password.is_empty()).then_some(Self { name, password, mechanism })
    }
}

fn mechanism_named(text: &str) -> Option<&'static str> {
    MECHANISMS.into_iter().find(|known| known.eq_ignore_ascii_case(text))
}

/// It goes into a URL and into a variable that Kubernetes expands.
fn is_user_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.@+".contains(c))
}

pub(super) fn of<'a>(context: &mut Context<'a>, chosen: &[Chosen<'a>]) -> Option<Accounts> {
    note_open_doors(context, chosen);
    let sasl = Some(context.values.at("auth.sasl")).filter(|_| context.merged.has_sasl())?;
    let default = mechanism(context, &sasl.get("mechanism"), MECHANISMS[1]);
    let users = sasl.get("users");
    if !users.is_empty() && !users.is_list() {
        context.refuse(&users, "it has the wrong type", "it must be a list");
    }
    let listed = users.items().iter().map(|item| user(context, item, &default)).collect();

    let own = sasl.get("bootstrapUser");
    let kept = Key::named(&own.get("secretKeyRef"));
    let generated = Key::secret(&format!("{}-bootstrap-user", context.name), "password");
    let bootstrap = Bootstrap {
        name: name(context, &own.get("name"), "kubernetes-controller"),
        mechanism: mechanism(context, &own.get("mechanism"), MECHANISMS[0]),
        is_generated: kept.is_none(),
        password: kept.unwrap_or(generated),
        given: own.get("password").as_str().map(str::to_owned),
    };
    let secret = sasl.get("secretRef").as_str().unwrap_or("redpanda-users").to_owned();
    Some(Accounts { bootstrap, secret, mechanism: default, listed })
}

fn user(context: &mut Context, item: &Value, default: &str) -> User {
    let password = item.get("password").as_text().unwrap_or_default();
    if password.is_empty() || password.contains(char::is_control) {
        context.refuse(item, "its password is missing, or has a control character", "correct it");
    }
    for (key, value) in item.entries() {
        if !["name", "password", "mechanism"].contains(&key.as_str()) {
            context.refuse(&value, "Portwarden does not support it", "remove it");
        }
    }
    let mechanism = mechanism(context, &item.get("mechanism"), default);
    User { name: name(context, &item.get("name"), ""), password, mechanism }
}

fn name(context: &mut Context, value: &Value, default: &str) -> String {
    let name = value.as_str().unwrap_or(default);
    if !is_user_name(name) {
        context.refuse(value, "it is no user name", "use letters, digits and any of -_.@+");
    }
    name.to_owned()
}

fn mechanism(context: &mut Context, value: &Value, default: &str) -> String {
    let known = mechanism_named(value.as_str().unwrap_or(default));
    if known.is_none() {
        context.refuse(value, "there is no such mechanism", "use SCRAM-SHA-256 or SCRAM-SHA-512");
    }
    known.unwrap_or(default).to_owned()
}

/// The Secret of the users that the values list, where upstream keeps them too.
pub(super) fn secret(context: &Context, accounts: Option<&Accounts>) -> Option<Json> {
    let Accounts { secret, listed, .. } = accounts.filter(|all| !all.listed.is_empty())?;
    let line = |User { name, password, mechanism }: &User| format!("{name}:{password}:{mechanism}");
    let lines: Vec<_> = listed.iter().map(line).collect();
    Some(credentials(context, secret, USERS_KEY, &lines.join("\n")))
}

/// A listener's `authentication_method`.
pub(super) fn method<'a>(context: &mut Context<'a>, listener: &Listener<'a>) -> Option<&'a str> {
    let stated = listener.value.get("authenticationMethod");
    let had_login = context.options.running.inherited(listener).map(|was| was.has_login);
    let method = context.merged.authentication(listener, tls::version(context, had_login));
    let is_known = |method| {
        method == "none"
            || Some(method) == listener.api.sasl_method()
            || method == "mtls_identity" && listener.api == Api::Kafka
    };
    if stated.as_str().is_some_and(|method| !is_known(method)) {
        let help = "remove it; config.cluster.admin_api_require_auth protects the admin API";
        let help = if listener.api == Api::Admin { help } else { "correct it, or remove it" };
        context.refuse(&stated, "this API has no such method", help);
    }
    let asks_for_certificates =
        tls::serve(context, listener).is_some_and(|tls| tls.requires_client_auth);
    if method == Some("mtls_identity") && !asks_for_certificates {
        let why = "the broker does not start without client certificates for it";
        context.refuse(&stated, why, "set tls.requireClientAuth beside it");
    }
    method
}

fn note_open_doors<'a>(context: &mut Context<'a>, chosen: &[Chosen<'a>]) {
    let requires_login = context.values.at("config.cluster.admin_api_require_auth").is_true();
    for Chosen { listener, .. } in chosen {
        let path = &listener.value.path;
        if !context.merged.has_sasl() && method(context, listener) == Some("sasl") {
            context.note("no account is made for SASL listeners, as auth.sasl.enabled is false");
        }
        if listener.api == Api::Admin
            && context.merged.is_in_service(listener)
            && !requires_login
            && !listener.value.at("tls.requireClientAuth").is_true()
        {
            context.note(format!(
                "whoever reaches {path} is an administrator; set {path}.enabled to false to close it"
            ));
        }
    }
    if requires_login && !context.merged.has_sasl() {
        let value = context.values.at("config.cluster.admin_api_require_auth");
        context.refuse(&value, "no account could log in", "set auth.sasl.enabled");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_may_hold_colons_and_the_mechanism_may_be_left_out() {
        let read = |line| {
            User::parse(line, "D").map(|user| [user.name, user.password, user.mechanism].join(" "))
        };
        assert_eq!(read("a:b:c:scram-sha-256").unwrap(), "a b:c SCRAM-SHA-256");
        assert_eq!(read("a:b:c").unwrap(), "a b:c D");
        assert_eq!(read("a:b:").unwrap(), "a b D");
        for bad in ["a", "a:", ":b", "../x:b"] {
            assert!(read(bad).is_none(), "{bad}");
        }
    }
}
