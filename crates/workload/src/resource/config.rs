use k8s_openapi::api::core::v1::ResourceRequirements;
use portwarden_model::names;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use strum::Display;

/// Config files from a Secret or a ConfigMap, one for each key.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Config {
    /// Secret with the files. Set this or `configMap`.
    pub secret: Option<String>,
    /// ConfigMap with the files. Set this or `secret`.
    pub config_map: Option<String>,
    /// Directory for the files.
    pub mount_path: String,
    /// Containers that mount the files. Default: the reload listener's, else the first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub containers: Vec<String>,
    /// Reloads the program on a change, instead of rolling the pods.
    pub reload: Option<Reload>,
    /// Address of the reloader's listener, `reloader-http`. Default: `:8435`.
    pub reloader_address: Option<String>,
    /// Reloader requests and limits.
    pub reloader_resources: Option<ResourceRequirements>,
}

/// How a program is told to reload: by a request to a `listener`, or by a `signal`.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Reload {
    /// Listener for the reload request.
    pub listener: Option<String>,
    /// Request path. Default: `/-/reload`.
    pub path: Option<String>,
    /// Request method. Default: `POST`.
    pub method: Option<ReloadMethod>,
    /// Signal for `process`. Its container needs a `runAsUser`, which the reloader shares.
    pub signal: Option<Signal>,
    /// Process name to signal.
    pub process: Option<String>,
    /// Verifies the reload, as many programs answer 200 for a broken config.
    pub confirm: Option<Confirm>,
    /// Credentials for reloading and reading metrics.
    pub login: Option<Login>,
    /// More template volumes whose changes trigger a reload.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub watch_volumes: Vec<String>,
}

/// The reloader's credentials. A change to one rolls the pods.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Login {
    /// Basic auth user name.
    pub username: Option<SecretKey>,
    /// Basic auth password.
    pub password: Option<SecretKey>,
    /// The reload request's `authKey` query parameter.
    pub reload_key: Option<SecretKey>,
    /// The same for reading the `confirm` metric.
    pub confirm_key: Option<SecretKey>,
}

impl Login {
    /// Each key that is given, with the reloader's variable for it.
    pub(crate) fn keys(&self) -> impl Iterator<Item = (&'static str, &SecretKey)> {
        let all = [
            (names::USERNAME_VARIABLE, &self.username),
            (names::PASSWORD_VARIABLE, &self.password),
            (names::RELOAD_KEY_VARIABLE, &self.reload_key),
            (names::CONFIRM_KEY_VARIABLE, &self.confirm_key),
        ];
        all.into_iter().filter_map(|(variable, key)| Some((variable, key.as_ref()?)))
    }
}

/// A key of a Secret in the same namespace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SecretKey {
    /// Secret name.
    pub name: String,
    /// Key.
    pub key: String,
}

/// An HTTP method.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display,
)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
#[expect(missing_docs, reason = "as in HTTP")]
pub enum ReloadMethod {
    #[default]
    Post,
    Get,
    Put,
}

/// A signal that programs take as a request to reload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
#[expect(missing_docs, reason = "as in POSIX")]
pub enum Signal {
    SigHup,
    SigUsr1,
    SigUsr2,
}

/// A metric that must be 1 after a reload.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Confirm {
    /// Metric name, such as `prometheus_config_last_reload_successful`.
    pub metric: String,
    /// Listener that serves it. Default: the reload listener.
    pub listener: Option<String>,
    /// Default: the listener's metrics path, else `/metrics`.
    pub path: Option<String>,
}
