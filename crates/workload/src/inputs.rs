//! Which ConfigMaps and Secrets a `Workload` reads, and when.

use std::{collections::BTreeSet, fmt};

use k8s_openapi::api::core::v1::{Container, KeyToPath, Volume};
use portwarden_model::ObjectRef;

use crate::{Config, Login, Reload, Workload, WorkloadSpec};

/// A ConfigMap or Secret in the `Workload`'s namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Input {
    /// Which of the two it is.
    pub kind: InputKind,
    /// Its name.
    pub name: String,
}

/// The kinds of [`Input`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
#[expect(missing_docs, reason = "each is named after its Kubernetes kind")]
pub enum InputKind {
    ConfigMap,
    Secret,
}

impl Input {
    /// The ConfigMap of this name.
    pub fn config_map(name: &str) -> Self {
        Self { kind: InputKind::ConfigMap, name: name.to_owned() }
    }

    /// The Secret of this name.
    pub fn secret(name: &str) -> Self {
        Self { kind: InputKind::Secret, name: name.to_owned() }
    }

    /// The object that it is for a pod in `namespace`.
    pub fn within(&self, namespace: &str) -> ObjectRef {
        ObjectRef::new(self.kind.into(), Some(namespace), &self.name)
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", <&str>::from(self.kind), self.name)
    }
}

impl Config {
    /// The object that holds the files, if exactly one is named.
    pub fn source(&self) -> Option<Input> {
        match (&self.secret, &self.config_map) {
            (Some(secret), None) => Some(Input::secret(secret)),
            (None, Some(config_map)) => Some(Input::config_map(config_map)),
            _ => None,
        }
    }
}

impl Workload {
    /// The ConfigMaps and Secrets that rendering depends on.
    pub fn inputs(&self) -> BTreeSet<Input> {
        let listeners = self.spec.listeners.iter().filter(|listener| listener.is_enabled());
        let addresses = listeners.filter_map(|listener| listener.address_from.as_ref());
        let addresses = addresses.map(|source| Input::config_map(&source.config_map_key_ref.name));
        reads(&self.spec).into_iter().map(|read| read.input).chain(addresses).collect()
    }
}

/// One place where a pod reads an input.
pub(crate) struct Read<'a> {
    pub input: Input,
    /// The keys read; all of them if empty.
    pub keys: Vec<&'a str>,
    pub optional: bool,
    /// Whether a running program never sees a change.
    pub only_at_start: bool,
    /// The field that asks for it, as a JSON pointer.
    pub field: String,
}

impl<'a> Read<'a> {
    fn new(input: Input, keys: Vec<&'a str>, optional: Option<bool>, field: &str) -> Self {
        let optional = optional.unwrap_or(false);
        Self { input, keys, optional, only_at_start: true, field: field.to_owned() }
    }
}

pub(crate) fn reads(spec: &WorkloadSpec) -> Vec<Read<'_>> {
    let only_at_start = spec.reload().is_none();
    let of_config =
        |source| Read { only_at_start, ..Read::new(source, vec![], None, "/spec/config") };
    let mut reads: Vec<_> = spec.config_sources().into_iter().map(of_config).collect();
    let login = spec.reload().and_then(|reload| reload.login.as_ref());
    reads.extend(login.into_iter().flat_map(Login::keys).map(|(_, source)| {
        Read::new(Input::secret(&source.name), vec![&source.key], None, "/spec/config/reload/login")
    }));
    let Some(pod) = &spec.template.spec else { return reads };
    for (list, containers) in
        [("initContainers", pod.init_containers.as_ref()), ("containers", Some(&pod.containers))]
    {
        for (index, container) in containers.into_iter().flatten().enumerate() {
            variable_reads(container, &format!("/spec/template/spec/{list}/{index}"), &mut reads);
        }
    }
    for (index, volume) in pod.volumes.iter().flatten().enumerate() {
        if spec.followed_volumes().any(|name| *name == volume.name) {
            continue;
        }
        let field = format!("/spec/template/spec/volumes/{index}");
        for Projection { input, items, optional } in Projection::all(volume) {
            let keys = items.iter().map(|item| item.key.as_str()).collect();
            reads.push(Read::new(input, keys, optional, &field));
        }
    }
    reads
}

impl WorkloadSpec {
    /// How the program is told of a new config, if it is.
    pub fn reload(&self) -> Option<&Reload> {
        self.config.as_ref()?.reload.as_ref()
    }

    /// The objects whose keys make up the config. Only a Secret is followed by others.
    pub fn config_sources(&self) -> Vec<Input> {
        let Some(first) = self.config.as_ref().and_then(Config::source) else { return Vec::new() };
        let further = self.lowering.further_secrets.iter().map(|name| Input::secret(name));
        [first].into_iter().chain(further).collect()
    }

    /// The volumes whose changes reach the running program.
    pub(crate) fn followed_volumes(&self) -> impl Iterator<Item = &String> {
        self.live_volumes
            .iter()
            .chain(self.reload().into_iter().flat_map(|reload| &reload.watch_volumes))
    }
}

fn variable_reads<'a>(container: &'a Container, field: &str, reads: &mut Vec<Read<'a>>) {
    for (index, variable) in container.env.iter().flatten().enumerate() {
        let Some(source) = &variable.value_from else { continue };
        let field = format!("{field}/env/{index}");
        if let Some(key) = &source.config_map_key_ref {
            let input = Input::config_map(&key.name);
            reads.push(Read::new(input, vec![&key.key], key.optional, &field));
        }
        if let Some(key) = &source.secret_key_ref {
            reads.push(Read::new(Input::secret(&key.name), vec![&key.key], key.optional, &field));
        }
    }
    for (index, source) in container.env_from.iter().flatten().enumerate() {
        let field = format!("{field}/envFrom/{index}");
        if let Some(whole) = &source.config_map_ref {
            reads.push(Read::new(Input::config_map(&whole.name), vec![], whole.optional, &field));
        }
        if let Some(whole) = &source.secret_ref {
            reads.push(Read::new(Input::secret(&whole.name), vec![], whole.optional, &field));
        }
    }
}

/// One Secret or ConfigMap in a volume.
pub struct Projection<'a> {
    /// The object.
    pub input: Input,
    /// The keys that become files, with their paths. If empty, every key does, under its own name.
    pub items: &'a [KeyToPath],
    optional: Option<bool>,
}

impl<'a> Projection<'a> {
    /// The Secrets and ConfigMaps in a volume of any type.
    pub fn all(volume: &'a Volume) -> Vec<Self> {
        let mut sources = Vec::new();
        let mut add = |input, items: &'a Option<Vec<_>>, optional| {
            sources.push(Self { input, items: items.as_deref().unwrap_or_default(), optional });
        };
        if let Some(source) = &volume.config_map {
            add(Input::config_map(&source.name), &source.items, source.optional);
        }
        if let Some(source) = &volume.secret {
            let name = source.secret_name.as_deref().unwrap_or_default();
            add(Input::secret(name), &source.items, source.optional);
        }
        for projection in volume.projected.iter().flat_map(|volume| &volume.sources).flatten() {
            if let Some(source) = &projection.config_map {
                add(Input::config_map(&source.name), &source.items, source.optional);
            }
            if let Some(source) = &projection.secret {
                add(Input::secret(&source.name), &source.items, source.optional);
            }
        }
        sources
    }
}
