//! How each kind is read. The entries are data, in `kinds/*.toml` and in the user's `portwarden.toml`.

mod expression;
mod template;
mod value;

use std::sync::LazyLock;

use portwarden_manifest::Object;
use serde::Deserialize;

pub(crate) use self::{expression::Path, template::Template};

/// What is known of some kinds. `docs/kinds.md` has the format.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Kind {
    groups: Groups,
    /// Absent for the whole group.
    kinds: Option<Vec<String>>,
    pub(crate) role: Option<Role>,
    /// What its operator makes of it.
    pub(crate) objects: Option<Template>,
    #[serde(default, rename = "backend")]
    pub(crate) backends: Vec<BackendField>,
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(try_from = "Vec<String>")]
struct Groups(Vec<String>);

impl TryFrom<Vec<String>> for Groups {
    type Error = &'static str;

    fn try_from(names: Vec<String>) -> Result<Self, Self::Error> {
        if names.is_empty() || names.iter().any(|name| name.contains('/')) {
            return Err("give at least one API group, without its version, like \"example.com\"");
        }
        Ok(Self(names))
    }
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Role {
    /// It has a pod template at `spec.template`.
    Pods,
    ServiceMonitor,
    PodMonitor,
    /// Any pod template in it is not to be read.
    NoPods,
}

/// Where a kind refers to a Service's port.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct BackendField {
    /// The other paths start here.
    pub at: Path,
    pub name: Path,
    pub namespace: Path,
    /// The first that is set counts.
    pub port: Vec<Path>,
    pub number: Numbering,
    pub protocol: Transport,
    pub default_port: Option<u16>,
    pub without_port: WithoutPort,
    pub from_api_server: bool,
}

impl Default for BackendField {
    fn default() -> Self {
        Self {
            at: Path::key("spec"),
            name: Path::key("name"),
            namespace: Path::key("namespace"),
            port: vec![Path::key("port")],
            number: Numbering::Service,
            protocol: Transport::Tcp,
            default_port: None,
            without_port: WithoutPort::Unknown,
            from_api_server: false,
        }
    }
}

/// What becomes of a reference that has no port, and no default for one.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum WithoutPort {
    Unknown,
    Refused,
    AnyPort,
}

/// Whose port a number is. A name is always that of the Service's port.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Numbering {
    Service,
    Pod,
    /// The same, even in quotes.
    PodQuoted,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Transport {
    Tcp,
    Udp,
    Any,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    kind: Vec<Kind>,
}

/// A file of entries, parsed when an object of one of its groups first needs it.
struct BuiltIn {
    text: &'static str,
    kinds: LazyLock<Vec<Kind>>,
}

macro_rules! built_in {
    ($name:literal) => {{
        const TEXT: &str = include_str!(concat!("../kinds/", $name, ".toml"));
        // A test parses every file, so none is dropped here.
        let kinds: fn() -> _ = || toml::from_str(TEXT).map_or(Vec::new(), |file: File| file.kind);
        BuiltIn { text: TEXT, kinds: LazyLock::new(kinds) }
    }};
}

static BUILT_IN: [BuiltIn; 21] = [
    built_in!("core"),
    built_in!("routes"),
    built_in!("awx"),
    built_in!("cloudnative-pg"),
    built_in!("crunchy"),
    built_in!("dragonfly"),
    built_in!("elastic"),
    built_in!("flagger"),
    built_in!("grafana"),
    built_in!("keycloak"),
    built_in!("luigi"),
    built_in!("mariadb"),
    built_in!("minio"),
    built_in!("mongodb"),
    built_in!("opentelemetry"),
    built_in!("prometheus"),
    built_in!("rabbitmq"),
    built_in!("redis"),
    built_in!("rook"),
    built_in!("strimzi"),
    built_in!("zalando"),
];

impl Kind {
    /// The first entry that matches, the user's before the built-in ones.
    pub(crate) fn of<'a>(object: &Object, own: &'a [Self]) -> Option<&'a Self> {
        let (group, kind) = (object.group(), object.kind());
        let is_custom = group.contains('.');
        let files = BUILT_IN.iter().take(if is_custom { usize::MAX } else { 1 });
        let files = files.filter(|file| !is_custom || file.text.contains(group));
        own.iter().chain(files.flat_map(|file| &*file.kinds)).find(|entry| {
            entry.groups.0.iter().any(|name| name == group)
                && entry.kinds.as_ref().is_none_or(|names| names.iter().any(|name| name == kind))
        })
    }
}

#[test]
fn every_file_is_built_in_and_valid() {
    for file in &BUILT_IN {
        assert!(!toml::from_str::<File>(file.text).unwrap().kind.is_empty());
    }
    let directory = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/kinds"));
    assert_eq!(directory.unwrap().count(), BUILT_IN.len());
}
