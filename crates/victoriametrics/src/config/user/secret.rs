//! The Secret in which a user's clients find its credentials.

use std::collections::BTreeMap;

use k8s_openapi::{
    ByteString, api::core::v1::Secret, apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use portwarden_model::{
    dns::{MAX_LABEL_LENGTH, is_label},
    names::CREDENTIALS_ANNOTATION,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::login::Login;
use crate::config::{
    ChildId,
    field::{Field, Result, bail},
};
use crate::names::upstream_labels;

/// What the API server allows, less some room for ours.
const MAX_ANNOTATION_BYTES: usize = 250 << 10;

/// The Secret's name and metadata.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct UserSecret {
    /// Does not create the Secret `vmuser-NAME`.
    #[serde(rename = "disable_secret_creation")]
    pub is_disabled: bool,
    /// Names the Secret `NAME`, in place of `vmuser-NAME`.
    use_legacy_naming: bool,
    /// Further metadata for the Secret.
    managed_metadata: Metadata,
}

/// Labels and annotations.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Metadata {
    /// Further labels.
    labels: BTreeMap<String, String>,
    /// Further annotations.
    annotations: BTreeMap<String, String>,
}

impl UserSecret {
    pub fn name(&self, child: &ChildId) -> String {
        if self.use_legacy_naming { child.name.clone() } else { format!("vmuser-{}", child.name) }
    }

    pub fn build(
        &self,
        child: &ChildId,
        uid: Option<&str>,
        name: Option<&str>,
        login: &Login,
    ) -> Result<Secret> {
        self.managed_metadata.check(&Field::spec().at("managedMetadata"))?;
        let keys = match login {
            Login::Basic { username, password } => {
                vec![("username", Some(username.as_str())), ("password", password.as_deref())]
            }
            Login::Bearer(token) => vec![("bearerToken", Some(token.as_str()))],
            Login::Jwt(_) => Vec::new(),
        };
        let data: BTreeMap<_, _> = keys
            .into_iter()
            .chain([("name", name)])
            .filter_map(|(key, value)| Some((key.to_owned(), ByteString(value?.into()))))
            .collect();
        let mut labels = self.managed_metadata.labels.clone();
        labels.extend(upstream_labels("vmuser", &child.name));
        labels.retain(|_, value| value.len() <= MAX_LABEL_LENGTH);
        let mut annotations = self.managed_metadata.annotations.clone();
        annotations.insert(CREDENTIALS_ANNOTATION.to_owned(), "true".to_owned());
        Ok(Secret {
            metadata: ObjectMeta {
                name: Some(self.name(child)),
                namespace: Some(child.namespace.clone()),
                labels: Some(labels),
                annotations: Some(annotations),
                owner_references: uid.map(|uid| vec![child.owner_reference(uid)]),
                ..ObjectMeta::default()
            },
            data: (!data.is_empty()).then_some(data),
            ..Secret::default()
        })
    }
}

impl Metadata {
    /// A Secret that the API server refuses would hold up the config of every user.
    fn check(&self, field: &Field) -> Result<()> {
        for (place, entries) in [("labels", &self.labels), ("annotations", &self.annotations)] {
            if let Some(key) = entries.keys().find(|key| !is_free_key(key)) {
                bail!(
                    field.at(place).entry(key),
                    "is not a valid key, or is one of Portwarden's",
                    "write one such as example.com/team"
                );
            }
        }
        let mut labels = self.labels.iter();
        if let Some((key, _)) = labels.find(|(_, value)| !value.is_empty() && !is_word(value)) {
            bail!(
                field.at("labels").entry(key),
                "is not a label value",
                "use up to 63 letters, digits, `-`, `_` and `.`"
            );
        }
        let bytes = self.annotations.iter().map(|(key, value)| key.len() + value.len());
        if bytes.sum::<usize>() > MAX_ANNOTATION_BYTES {
            bail!(field.at("annotations"), "are too large", "shorten them");
        }
        Ok(())
    }
}

fn is_free_key(key: &str) -> bool {
    let Some((domain, name)) = key.split_once('/') else { return is_word(key) };
    domain.len() <= 253
        && domain.split('.').all(is_label)
        && domain != "portwarden.dev"
        && is_word(name)
}

fn is_word(text: &str) -> bool {
    let is_edge = |c: char| c.is_ascii_alphanumeric();
    text.len() <= MAX_LABEL_LENGTH
        && text.starts_with(is_edge)
        && text.ends_with(is_edge)
        && text.chars().all(|c| is_edge(c) || "-_.".contains(c))
}
