//! The credentials that a program requires, and how its reloader and its self-scrape get them.

use k8s_openapi::api::core::v1::{EnvVar, PodSpec, VolumeMount};
use portwarden_model::names;
use portwarden_workload::{InputKind, ReloaderAdditions};

use super::{
    Component,
    settings::{Setting, Settings},
};
use crate::{context::Context, program::Family, version::Feature};

const RELOADERS_OWN_VARIABLES: [&str; 3] = ["POD_NAME", "POD_NAMESPACE", "POD_UID"];

/// A flag that protects the program's HTTP port.
struct AuthFlag {
    flag: &'static str,
    /// The reloader's variable for the value.
    variable: &'static str,
    /// The reloader's flag for a file with it, if the program takes one.
    file_flag: Option<&'static str>,
}

const USERNAME: AuthFlag =
    AuthFlag { flag: "httpAuth.username", variable: names::USERNAME_VARIABLE, file_flag: None };
const PASSWORD: AuthFlag = AuthFlag {
    flag: "httpAuth.password",
    variable: names::PASSWORD_VARIABLE,
    file_flag: Some("password-file"),
};
const RELOAD_KEY: AuthFlag = AuthFlag {
    flag: "reloadAuthKey",
    variable: names::RELOAD_KEY_VARIABLE,
    file_flag: Some("reload-key-file"),
};
const METRICS_KEY: AuthFlag = AuthFlag {
    flag: "metricsAuthKey",
    variable: names::CONFIRM_KEY_VARIABLE,
    file_flag: Some("confirm-key-file"),
};

enum Source {
    Value(Box<Setting>),
    File(String),
    Url,
}

/// What the reloader and the self-scrape need in order to call the program.
#[derive(Default)]
pub(super) struct Access {
    pub reloader: ReloaderAdditions,
    /// The flags whose values the reloader cannot get.
    unreadable_by_reloader: Vec<&'static str>,
    pub scraper: Login,
}

/// What a scraper must send. It has no `Debug`, as it holds credentials.
#[derive(Default)]
pub(super) enum Login {
    #[default]
    Nothing,
    Basic {
        username: String,
        password: String,
    },
    Key(String),
    /// The value of this flag, which could not be looked up.
    Unknown(&'static str),
}

impl Access {
    pub fn reloader_reads_metrics(&self) -> bool {
        !self.unreadable_by_reloader.contains(&METRICS_KEY.flag)
    }
}

impl Component {
    /// Makes the program require `configReloadAuthKeySecret`.
    pub(super) fn require_reload_key(&mut self, context: &mut Context) {
        let Some(key) = self.reloader.auth_key.clone() else { return };
        if self.program.dialect.family != Family::Metrics {
            context
                .note(format!("configReloadAuthKeySecret is not used: {} takes no key", self.name));
        } else if !self.version(context).may_have(Feature::PasswordUrls) {
            let reference = self.variable(InputKind::Secret, &key);
            self.flags.push(RELOAD_KEY.flag, reference);
        } else {
            let path = self.file(InputKind::Secret, &key);
            self.flags.push(RELOAD_KEY.flag, format!("file://{path}"));
        }
    }

    pub(super) fn access(&self, context: &mut Context, pod: &PodSpec) -> Access {
        let Some(settings) = Settings::of(context, pod).filter(|_| self.is_native()) else {
            return Access::default();
        };
        let is_literal = !self.version(context).may_have(Feature::PasswordUrls);
        let flags = AuthFlags { settings, is_literal };
        let access = Access { scraper: flags.login(), ..flags.for_reloader() };
        for flag in access.unreadable_by_reloader.iter().filter(|_| self.files.is_some()) {
            context.warn(&format!(
                "the reloader of {} cannot read {flag}; give it as a value, a variable, or a file in a volume",
                self.name
            ));
        }
        access
    }
}

struct AuthFlags<'a> {
    settings: Settings<'a>,
    /// Whether the program takes every value literally.
    is_literal: bool,
}

impl AuthFlags<'_> {
    fn source(&self, auth: &AuthFlag) -> Option<Source> {
        let setting = self.settings.get(auth.flag)?;
        let may_point = auth.file_flag.is_some() && !self.is_literal;
        let value = setting.value.as_deref().filter(|_| may_point).unwrap_or_default();
        Some(match value.split_once("://") {
            Some(("file", path)) => Source::File(path.to_owned()),
            Some(("http" | "https", _)) => Source::Url,
            _ => Source::Value(Box::new(setting)),
        })
    }

    /// The reloader gets the program's own variables and mounts, so that the two agree in every pod.
    fn for_reloader(&self) -> Access {
        let mut access = Access::default();
        let ReloaderAdditions { args, env, volume_mounts, .. } = &mut access.reloader;
        for auth in [USERNAME, PASSWORD, RELOAD_KEY, METRICS_KEY] {
            match (self.source(&auth), auth.file_flag) {
                (None, _) => {}
                (Some(Source::Value(setting)), _) => {
                    env.push(EnvVar { name: auth.variable.to_owned(), ..setting.variable });
                }
                (Some(Source::File(path)), Some(flag))
                    if let Some(mount) = self.settings.mount(&path) =>
                {
                    args.push(format!("--{flag}={}", path.replace('$', "$$")));
                    let mount = VolumeMount { read_only: Some(true), ..mount.clone() };
                    volume_mounts.extend((!volume_mounts.contains(&mount)).then_some(mount));
                }
                _ => access.unreadable_by_reloader.push(auth.flag),
            }
        }
        let mut dependencies = self.settings.dependencies(env);
        dependencies.retain(|variable| !RELOADERS_OWN_VARIABLES.contains(&variable.name.as_str()));
        env.splice(..0, dependencies);
        access
    }

    /// A key for the metrics takes the place of the password.
    fn login(&self) -> Login {
        let value = |auth: &AuthFlag| {
            let value = self.source(auth).map(|source| match source {
                Source::Value(setting) => setting.value,
                Source::File(path) => {
                    self.settings.file(&path).map(|text| text.trim_end().to_owned())
                }
                Source::Url => None,
            });
            value.map(|value| value.ok_or(auth.flag)).transpose()
        };
        let login = || {
            if let Some(key) = value(&METRICS_KEY)? {
                return Ok(Login::Key(key));
            }
            let Some(username) = value(&USERNAME)? else { return Ok(Login::Nothing) };
            Ok(Login::Basic { username, password: value(&PASSWORD)?.unwrap_or_default() })
        };
        login().unwrap_or_else(Login::Unknown)
    }
}
