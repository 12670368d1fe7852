//! What a program asks of its callers, and how its reloader and its self-scrape come by that.

use k8s_openapi::api::core::v1::{EnvVar, PodSpec, VolumeMount};
use portwarden_model::names;
use portwarden_workload::{InputKind, ReloaderAdditions};

use super::{
    Component,
    settings::{Setting, Settings},
};
use crate::context::Context;

/// From this version on, a password or key that starts with `file://` or `http://` says where to read it.
const READS_PASSWORDS_SINCE: u32 = 97;

const RELOADERS_OWN_VARIABLES: [&str; 3] = ["POD_NAME", "POD_NAMESPACE", "POD_UID"];

/// A flag with which the program guards its HTTP port.
struct Guard {
    flag: &'static str,
    /// The reloader's variable for the value.
    variable: &'static str,
    /// The reloader's flag for a file with it, if the program takes one.
    file_flag: Option<&'static str>,
}

const USERNAME: Guard =
    Guard { flag: "httpAuth.username", variable: names::USERNAME_VARIABLE, file_flag: None };
const PASSWORD: Guard = Guard {
    flag: "httpAuth.password",
    variable: names::PASSWORD_VARIABLE,
    file_flag: Some("password-file"),
};
const RELOAD_KEY: Guard = Guard {
    flag: "reloadAuthKey",
    variable: names::RELOAD_KEY_VARIABLE,
    file_flag: Some("reload-key-file"),
};
const METRICS_KEY: Guard = Guard {
    flag: "metricsAuthKey",
    variable: names::CONFIRM_KEY_VARIABLE,
    file_flag: Some("confirm-key-file"),
};

enum Source {
    Value(Box<Setting>),
    File(String),
    Url,
}

/// What a program's guards mean for those who call it.
#[derive(Default)]
pub(super) struct Callers {
    pub reloader: ReloaderAdditions,
    /// The flags whose values the reloader cannot get.
    beyond_reloader: Vec<&'static str>,
    pub scraper: Login,
}

/// What a scraper must show. It has no `Debug`, as it holds credentials.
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

impl Callers {
    pub fn reloader_reads_metrics(&self) -> bool {
        !self.beyond_reloader.contains(&METRICS_KEY.flag)
    }
}

impl Component {
    /// Has the program ask for `configReloadAuthKeySecret`.
    pub(super) fn guard_reloads(&mut self, context: &mut Context) {
        let Some(key) = self.reloader.config_reload_auth_key_secret.clone() else { return };
        if !self.is_native() {
            context
                .note(format!("configReloadAuthKeySecret is not used: {} takes no key", self.name));
        } else if self.is_before(context, READS_PASSWORDS_SINCE) {
            let reference = self.variable(InputKind::Secret, &key);
            self.flags.push(RELOAD_KEY.flag, reference);
        } else {
            let path = self.file(InputKind::Secret, &key);
            self.flags.push(RELOAD_KEY.flag, format!("file://{path}"));
        }
    }

    pub(super) fn callers(&self, context: &mut Context, pod: &PodSpec) -> Callers {
        let Some(settings) = Settings::of(context, pod).filter(|_| self.is_native()) else {
            return Callers::default();
        };
        let is_literal = self.is_before(context, READS_PASSWORDS_SINCE);
        let guards = Guards { settings, is_literal };
        let callers = Callers { scraper: guards.login(), ..guards.for_reloader() };
        for flag in callers.beyond_reloader.iter().filter(|_| self.files.is_some()) {
            context.warn(&format!(
                "the reloader of {} cannot read {flag}; give it as a value, a variable, or a file in a volume",
                self.name
            ));
        }
        callers
    }
}

struct Guards<'a> {
    settings: Settings<'a>,
    /// Whether the program takes every value as it stands.
    is_literal: bool,
}

impl Guards<'_> {
    fn source(&self, guard: &Guard) -> Option<Source> {
        let setting = self.settings.get(guard.flag)?;
        let may_point = guard.file_flag.is_some() && !self.is_literal;
        let value = setting.value.as_deref().filter(|_| may_point).unwrap_or_default();
        Some(match value.split_once("://") {
            Some(("file", path)) => Source::File(path.to_owned()),
            Some(("http" | "https", _)) => Source::Url,
            _ => Source::Value(Box::new(setting)),
        })
    }

    /// The reloader gets the program's own variables and mounts, so that the two agree in every pod.
    fn for_reloader(&self) -> Callers {
        let mut callers = Callers::default();
        let ReloaderAdditions { args, env, volume_mounts, .. } = &mut callers.reloader;
        for guard in [USERNAME, PASSWORD, RELOAD_KEY, METRICS_KEY] {
            match (self.source(&guard), guard.file_flag) {
                (None, _) => {}
                (Some(Source::Value(setting)), _) => {
                    env.push(EnvVar { name: guard.variable.to_owned(), ..setting.variable });
                }
                (Some(Source::File(path)), Some(flag))
                    if let Some(mount) = self.settings.mount(&path) =>
                {
                    args.push(format!("--{flag}={}", path.replace('$', "$$")));
                    let mount = VolumeMount { read_only: Some(true), ..mount.clone() };
                    volume_mounts.extend((!volume_mounts.contains(&mount)).then_some(mount));
                }
                _ => callers.beyond_reloader.push(guard.flag),
            }
        }
        let mut dependencies = self.settings.dependencies(env);
        dependencies.retain(|variable| !RELOADERS_OWN_VARIABLES.contains(&variable.name.as_str()));
        env.splice(..0, dependencies);
        callers
    }

    /// A key for the metrics takes the place of the password.
    fn login(&self) -> Login {
        let value = |guard: &Guard| {
            let value = self.source(guard).map(|source| match source {
                Source::Value(setting) => setting.value,
                Source::File(path) => {
                    self.settings.file(&path).map(|text| text.trim_end().to_owned())
                }
                Source::Url => None,
            });
            value.map(|value| value.ok_or(guard.flag)).transpose()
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
