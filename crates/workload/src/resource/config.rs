use k8s_openapi::api::core::v1::ResourceRequirements;
use portwarden_model::names;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Config files from a Secret or a ConfigMap, one for each key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Config {
    /// The Secret that holds the files. Give this or `configMap`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,

    /// The ConfigMap that holds the files. Give this or `secret`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config_map: Option<String>,

    /// The directory in which the files appear.
    pub mount_path: String,

    /// The containers that see the files. Defaults to that of the reload listener, or else the first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub containers: Vec<String>,

    /// Has the running program load a change. Without it, a change rolls the pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reload: Option<Reload>,

    /// The address of the reloader's own listener, `reloader-http`. Defaults to `:8435`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reloader_address: Option<String>,

    /// The reloader's requests and limits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reloader_resources: Option<ResourceRequirements>,
}

/// How a program is told to reload: by a request to a `listener`, or by a `signal`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Reload {
    /// The listener that takes the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub listener: Option<String>,

    /// The path of the request. Defaults to `/-/reload`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,

    /// The method of the request. Defaults to `POST`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<ReloadMethod>,

    /// The signal to send to `process`. The program's container needs a `runAsUser`, which the reloader shares.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signal: Option<Signal>,

    /// The name of the process that gets the signal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process: Option<String>,

    /// Checks that the program accepted the config, as many answer 200 for a broken one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confirm: Option<Confirm>,

    /// What the program asks of those who reload it or read its metrics.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub login: Option<Login>,

    /// Further volumes of the template, a change to which makes the program reload.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub watch_volumes: Vec<String>,
}

/// The reloader's credentials. A change to one rolls the pods.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Login {
    /// The user name for HTTP basic authentication.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub username: Option<SecretKey>,
    /// That user's password.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password: Option<SecretKey>,
    /// Sent with the reload request as the query parameter `authKey`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reload_key: Option<SecretKey>,
    /// Sent in the same way when the metric of `confirm` is read.
    #[serde(skip_serializing_if = "Option::is_none")]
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
    /// The Secret's name.
    pub name: String,
    /// The key.
    pub key: String,
}

/// An HTTP method.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
#[expect(missing_docs, reason = "as in HTTP")]
pub enum ReloadMethod {
    #[default]
    Post,
    Get,
    Put,
}

impl ReloadMethod {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Post => "POST",
            Self::Get => "GET",
            Self::Put => "PUT",
        }
    }
}

/// A signal that programs take as a request to reload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
#[expect(missing_docs, reason = "as in POSIX")]
pub enum Signal {
    SigHup,
    SigUsr1,
    SigUsr2,
}

impl Signal {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::SigHup => "SIGHUP",
            Self::SigUsr1 => "SIGUSR1",
            Self::SigUsr2 => "SIGUSR2",
        }
    }
}

/// A metric that must be 1 after a reload.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Confirm {
    /// The metric's name, such as `prometheus_config_last_reload_successful`.
    pub metric: String,
    /// The listener that serves it. Defaults to the one that takes the reload request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub listener: Option<String>,
    /// The path of the metrics. Defaults to the listener's metrics path, or `/metrics`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
}
