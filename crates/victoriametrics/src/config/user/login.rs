//! A user's credentials, and the Secret in which clients find them.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use k8s_openapi::{
    ByteString, api::core::v1::Secret, apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use portwarden_model::{dns::MAX_LABEL_LENGTH, names::CREDENTIALS_ANNOTATION};
use portwarden_workload::Input;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::config::{
    ChildId, SecretKey,
    field::{Field, Result, bail, given},
    scope::Scope,
};
use crate::names::upstream_labels;
use crate::version::{Feature, Version};

/// 144 bits, in base64.
const PASSWORD_LENGTH: usize = 24;

/// How a user proves who it is.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Credentials {
    /// The user name. Defaults to the name of this object.
    username: Option<String>,
    /// The password.
    password: Option<String>,
    /// The Secret key that holds the password.
    password_ref: Option<SecretKey>,
    /// Generates a password if none is given, and keeps it in the Secret `vmuser-NAME`.
    generate_password: bool,
    /// A bearer token, in place of a user name and password.
    bearer_token: Option<String>,
    /// The Secret key that holds the bearer token.
    token_ref: Option<SecretKey>,
    /// Does not create the Secret `vmuser-NAME`.
    #[serde(rename = "disable_secret_creation")]
    disable_secret_creation: bool,
}

pub(super) enum Login {
    Basic { username: String, password: Option<String> },
    Bearer(String),
}

impl Credentials {
    pub fn login(&self, child: &ChildId, scope: &mut Scope) -> Result<Login> {
        let root = Field::spec();
        let mut value = |written, reference: &Option<_>, name| {
            either(given(written), reference.as_ref(), scope, &root.at(name))
        };
        let password = value(&self.password, &self.password_ref, "passwordRef")?;
        let token = value(&self.bearer_token, &self.token_ref, "tokenRef")?;
        let username = given(&self.username);
        if let Some(token) = token {
            if username.is_some() || password.is_some() || self.generate_password {
                bail!(
                    root,
                    "has both a bearer token and a user name or password",
                    "keep one of the two"
                );
            }
            return Ok(Login::Bearer(token));
        }
        if username.is_some_and(|name| name.contains(':')) {
            bail!(
                root.at("username"),
                "has a colon, which ends the name in basic authentication",
                "remove it"
            );
        }
        let password = match password {
            None if self.generate_password => Some(self.generated_password(child, scope)?),
            password => password,
        };
        Ok(Login::Basic { username: username.unwrap_or(&child.name).to_owned(), password })
    }

    fn generated_password(&self, child: &ChildId, scope: &mut Scope) -> Result<String> {
        if self.disable_secret_creation {
            let field = Field::spec().at("generatePassword");
            bail!(field, "has no Secret to store the password", "remove `disable_secret_creation`");
        }
        let (secret, _) = scope.look_up(&Input::secret(&secret_name(child)));
        let kept = secret.and_then(|secret| str::from_utf8(secret.data.get("password")?).ok());
        if let Some(password) = kept.filter(|password| !password.is_empty()) {
            return Ok(password.to_owned());
        }
        scope.incomplete |= scope.entropy.is_none();
        let digest = Sha256::new()
            .chain_update(scope.entropy.unwrap_or_default())
            .chain_update(child.to_string())
            .finalize();
        Ok(BASE64_URL_SAFE_NO_PAD.encode(digest).chars().take(PASSWORD_LENGTH).collect())
    }

    pub fn secret(
        &self,
        child: &ChildId,
        uid: Option<&str>,
        name: Option<&str>,
        login: &Login,
    ) -> Option<Secret> {
        let own_name = secret_name(child);
        // A Secret that the user refers to is the user's, whatever its name.
        let is_source = [&self.password_ref, &self.token_ref]
            .into_iter()
            .flatten()
            .any(|key| key.name == own_name);
        if self.disable_secret_creation || is_source {
            return None;
        }
        let keys = match login {
            Login::Basic { username, password } => {
                vec![("username", Some(username.as_str())), ("password", password.as_deref())]
            }
            Login::Bearer(token) => vec![("bearerToken", Some(token.as_str()))],
        };
        let data = keys
            .into_iter()
            .chain([("name", name)])
            .filter_map(|(key, value)| Some((key.to_owned(), ByteString(value?.into()))));
        let mut labels = upstream_labels("vmuser", &child.name);
        labels.retain(|_, value| value.len() <= MAX_LABEL_LENGTH);
        Some(Secret {
            metadata: ObjectMeta {
                name: Some(own_name),
                namespace: Some(child.namespace.clone()),
                labels: Some(labels),
                annotations: Some([(CREDENTIALS_ANNOTATION.to_owned(), "true".to_owned())].into()),
                owner_references: uid.map(|uid| vec![child.owner_reference(uid)]),
                ..ObjectMeta::default()
            },
            data: Some(data.collect()),
            ..Secret::default()
        })
    }
}

fn secret_name(child: &ChildId) -> String {
    format!("vmuser-{}", child.name)
}

/// A value that is written out or referred to. An empty reference must not allow a login without a password.
fn either(
    written: Option<&str>,
    reference: Option<&SecretKey>,
    scope: &mut Scope,
    field: &Field,
) -> Result<Option<String>> {
    if !reference.is_some_and(SecretKey::is_set) {
        return Ok(written.map(str::to_owned));
    }
    if written.is_some() {
        bail!(field, "is also written out", "keep one of the two");
    }
    match scope.secret(reference, field)?.map(|value| value.text.trim()) {
        None | Some("") => {
            Err(field.fault("refers to a value that is missing or empty", "store it in the Secret"))
        }
        Some(value) => Ok(Some(value.to_owned())),
    }
}

impl Login {
    pub fn keys(&self) -> Value {
        match self {
            Self::Basic { username, password } => {
                json!({"username": username, "password": password})
            }
            Self::Bearer(token) => json!({"bearer_token": token}),
        }
    }

    /// What no two users may share. vmauth also takes a token as a user name without a password.
    pub fn claims(&self, version: Version) -> Vec<String> {
        match self {
            Self::Bearer(token) => vec![format!("login {token}:")],
            Self::Basic { username, password } => {
                let login = format!("login {username}:{}", password.as_deref().unwrap_or_default());
                let name = (!version.may_have(Feature::SharedUsernames))
                    .then(|| format!("name {username}"));
                name.into_iter().chain([login]).collect()
            }
        }
    }
}
