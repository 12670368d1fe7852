//! A user's credentials.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use k8s_openapi::api::core::v1::Secret;
use portwarden_workload::Input;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{
    jwt::{JWT, Jwt},
    secret::UserSecret,
};
use crate::config::{
    ChildId, SecretKey,
    field::{Field, Result, bail, given},
    scope::{FilePolicy, Scope},
};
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
    /// Admits signed tokens, in place of any of the above.
    jwt: Option<Jwt>,
    #[serde(flatten)]
    secret: UserSecret,
}

pub(super) enum Login {
    Basic { username: String, password: Option<String> },
    Bearer(String),
    Jwt(Value),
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
        if let Some(jwt) = &self.jwt {
            if username.is_some() || password.is_some() || token.is_some() || self.generate_password
            {
                bail!(
                    root.at(JWT),
                    "cannot be used with a user name, password or token",
                    "keep one"
                );
            }
            // vmauth gives a token to the user with the most claims that match, wherever that is.
            if !scope.is_trusted() && scope.files != FilePolicy::SentFromAnywhere {
                let message = format!(
                    "could take the requests of other users, so only objects in namespace {} may have it",
                    scope.parent.namespace
                );
                bail!(
                    root.at(JWT),
                    message,
                    "move the user there, or set `arbitraryFSAccessThroughSMs.deny` to false on the VMAuth"
                );
            }
            return jwt.build(scope).map(Login::Jwt);
        }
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
        // A chart that lacks a value renders such a reference, and must not open the door to a name alone.
        for (name, reference) in
            [("passwordRef", &self.password_ref), ("tokenRef", &self.token_ref)]
        {
            if reference.is_some() && password.is_none() {
                bail!(root.at(name), "names no Secret", "name one, or remove it");
            }
        }
        Ok(Login::Basic { username: username.unwrap_or(&child.name).to_owned(), password })
    }

    fn generated_password(&self, child: &ChildId, scope: &mut Scope) -> Result<String> {
        if self.secret.is_disabled {
            let field = Field::spec().at("generatePassword");
            bail!(field, "has no Secret to store the password", "remove `disable_secret_creation`");
        }
        let (secret, _) = scope.look_up(&Input::secret(&self.secret.name(child)));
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
    ) -> Result<Option<Secret>> {
        let own_name = self.secret.name(child);
        // A Secret that the user refers to is the user's, whatever its name.
        let sources = self.password_ref.iter().chain(&self.token_ref);
        let mut sources = sources.chain(self.jwt.iter().flat_map(|jwt| &jwt.public_key_refs));
        if self.secret.is_disabled || sources.any(|key| key.name == own_name) {
            return Ok(None);
        }
        self.secret.build(child, uid, name, login).map(Some)
    }

    /// Whether it copies public keys from a Secret.
    pub fn quotes_keys(&self) -> bool {
        self.jwt.as_ref().is_some_and(|jwt| !jwt.public_key_refs.is_empty())
    }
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
            Self::Jwt(jwt) => json!({JWT: jwt}),
        }
    }

    /// What no two users may share. vmauth also takes a token as a user name without a password.
    pub fn claims(&self, version: Version) -> Vec<String> {
        match self {
            // vmauth tells these users apart by their claims alone.
            Self::Jwt(jwt) => vec![format!("claims {}", jwt["match_claims"])],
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
