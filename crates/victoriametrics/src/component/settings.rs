//! The value of a flag of the program's container, whether it is an argument, a variable or a file.

use std::path::Path;

use k8s_openapi::api::core::v1::{Container, EnvVar, PodSpec, Volume, VolumeMount};
use portwarden_workload::{Input, Projection, key_variable};

use super::{
    SHARD,
    expansion::{Piece, flag_variable, last_value, pieces},
};
use crate::context::Context;

/// Bounds the work for variables that each refer to the one before, many times.
const MAX_EXPANDED_BYTES: usize = 64 * 1024;

pub(super) struct Settings<'a> {
    context: &'a Context<'a>,
    program: &'a Container,
    volumes: &'a [Volume],
    /// Its variables in the order in which they are defined, each with its value if that is known.
    variables: Vec<(EnvVar, Option<String>)>,
}

/// One flag.
pub(super) struct Setting {
    /// Gives it to another container, after [`Settings::dependencies`].
    pub variable: EnvVar,
    /// `None` if it depends on something that was not looked up.
    pub value: Option<String>,
}

impl<'a> Settings<'a> {
    /// Those of the pod's first container.
    pub fn of(context: &'a Context<'a>, pod: &'a PodSpec) -> Option<Self> {
        let (program, volumes) =
            (pod.containers.first()?, pod.volumes.as_deref().unwrap_or_default());
        let mut settings = Self { context, program, volumes, variables: Vec::new() };
        for variable in settings.imported().into_iter().chain(program.env.iter().flatten().cloned())
        {
            let value = settings.value_of(&variable);
            settings.variables.push((variable, value));
        }
        Some(settings)
    }

    /// `None` if the flag is unset or empty.
    pub fn get(&self, flag: &str) -> Option<Setting> {
        let args = self.program.args.as_deref().unwrap_or_default();
        let setting = if let Some(value) = last_value(args, flag) {
            let variable = EnvVar { value: Some(value.to_owned()), ..EnvVar::default() };
            Setting { value: self.value_of(&variable), variable }
        } else {
            last_value(args, "envflag.enable").filter(|value| *value != "false")?;
            let (variable, value) = self.find(&flag_variable(args, flag))?.clone();
            Setting { variable, value }
        };
        (setting.value.as_deref() != Some("")).then(|| Setting {
            variable: self.for_the_kubelet(setting.variable),
            value: setting.value,
        })
    }

    /// The variables that `users` refer to, directly or not, in their order.
    pub fn dependencies(&self, users: &[EnvVar]) -> Vec<EnvVar> {
        let mut wanted: Vec<_> = users.iter().flat_map(|user| self.references(user)).collect();
        let mut found = Vec::new();
        for (variable, _) in self.variables.iter().rev() {
            let is_new = found.iter().all(|other: &EnvVar| other.name != variable.name);
            if is_new && wanted.contains(&variable.name) {
                wanted.extend(self.references(variable));
                found.insert(0, self.for_the_kubelet(variable.clone()));
            }
        }
        found
    }

    /// The mount that holds a file.
    pub fn mount(&self, path: &str) -> Option<&'a VolumeMount> {
        let mounts = self.program.volume_mounts.iter().flatten();
        let above = mounts.filter(|mount| Path::new(path).starts_with(&mount.mount_path));
        above.max_by_key(|mount| mount.mount_path.len())
    }

    /// The content of a file that comes from a Secret or ConfigMap.
    pub fn file(&self, path: &str) -> Option<String> {
        let mount = self.mount(path)?;
        let below = Path::new(path).strip_prefix(&mount.mount_path).ok()?;
        let within = Path::new(mount.sub_path.as_deref().unwrap_or_default()).join(below);
        let volume = self.volumes.iter().find(|volume| volume.name == mount.name)?;
        Projection::all(volume).into_iter().find_map(|Projection { input, items, .. }| {
            let key = match items {
                [] => within.file_name()?.to_str()?,
                items => &items.iter().find(|item| Path::new(&item.path) == within)?.key,
            };
            self.key(&input, key)
        })
    }

    /// What `envFrom` brings from Secrets and ConfigMaps, as single variables.
    fn imported(&self) -> Vec<EnvVar> {
        let mut variables = Vec::new();
        for source in self.program.env_from.iter().flatten() {
            let secret = source.secret_ref.iter().map(|secret| Input::secret(&secret.name));
            let config_map = source.config_map_ref.iter().map(|map| Input::config_map(&map.name));
            for input in secret.chain(config_map) {
                let contents = self.context.input(&input).and_then(Option::as_ref);
                for (key, value) in contents.iter().flat_map(|contents| &contents.data) {
                    let name = format!("{}{key}", source.prefix.as_deref().unwrap_or_default());
                    variables.push(if source.secret_ref.is_some() {
                        key_variable(&name, Input::secret(&input.name), key, false)
                    } else {
                        let value = String::from_utf8_lossy(value).replace('$', "$$");
                        EnvVar { name, value: Some(value), value_from: None }
                    });
                }
            }
        }
        variables
    }

    fn find(&self, name: &str) -> Option<&(EnvVar, Option<String>)> {
        self.variables.iter().rev().find(|(variable, _)| variable.name == name)
    }

    fn pieces<'v>(&self, variable: &'v EnvVar) -> Vec<Piece<'v>> {
        pieces(variable.value.as_deref().unwrap_or_default(), |name| self.find(name).is_some())
    }

    fn references(&self, variable: &EnvVar) -> Vec<String> {
        let names = self.pieces(variable).into_iter().filter_map(|piece| match piece {
            Piece::Variable { name, .. } => Some(name.to_owned()),
            Piece::Text(_) | Piece::Shard => None,
        });
        names.collect()
    }

    /// Only the program expands `%{NAME}`.
    fn for_the_kubelet(&self, variable: EnvVar) -> EnvVar {
        let written = self.pieces(&variable).into_iter().map(|piece| match piece {
            Piece::Text(text) => text.replace('$', "$$"),
            Piece::Variable { name, .. } => format!("$({name})"),
            Piece::Shard => SHARD.to_owned(),
        });
        let value = variable.value.is_some().then(|| written.collect());
        EnvVar { value, ..variable }
    }

    fn value_of(&self, variable: &EnvVar) -> Option<String> {
        let Some(source) = &variable.value_from else {
            return self.pieces(variable).into_iter().try_fold(String::new(), |text, piece| {
                let more = match piece {
                    Piece::Text(more) => more,
                    Piece::Variable { name, .. } => self.find(name)?.1.as_deref()?,
                    Piece::Shard => return None,
                };
                Some(text + more).filter(|text| text.len() <= MAX_EXPANDED_BYTES)
            });
        };
        match (&source.secret_key_ref, &source.config_map_key_ref) {
            (Some(secret), _) => self.key(&Input::secret(&secret.name), &secret.key),
            (_, Some(map)) => self.key(&Input::config_map(&map.name), &map.key),
            _ => None,
        }
    }

    fn key(&self, input: &Input, key: &str) -> Option<String> {
        let data = &self.context.input_or_generated(input)??.data;
        Some(String::from_utf8_lossy(data.get(key)?).into_owned())
    }
}
