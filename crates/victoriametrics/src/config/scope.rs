//! All that one object may read while its part of a config is built.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use portwarden_model::ObjectRef;
use portwarden_workload::{Contents, Fault, FaultKind, Input};

use super::{
    SecretKey, SecretOrConfigMap,
    field::{Field, Result, bail},
};
use crate::version::Version;

/// Where a container has its environment, the generated files and its parent's Secrets.
const PRIVATE_DIRECTORIES: [&str; 5] = ["/proc/", "/dev/", "/sys/", "/etc/vm/", "/etc/vmagent"];

/// Where Prometheus' operator mounts its `secrets` and `configMaps`, and where a VMAgent has them.
const PROMETHEUS_DIRECTORIES: [(&str, &str); 2] = [
    ("/etc/prometheus/secrets/", "/etc/vm/secrets/"),
    ("/etc/prometheus/configmaps/", "/etc/vm/configs/"),
];

/// Where a pod has the token of its service account.
pub(super) const OWN_TOKEN: &str = "/var/run/secrets/kubernetes.io/serviceaccount/token";

const FILE_HELP: &str = "refer to a Secret in this object's namespace instead";

/// Keeps one child from filling the config with copies of a Secret.
const MAX_INLINE_BYTES: usize = 64 << 10;

/// Replaces a value that was not looked up, in a part that is then discarded.
const UNKNOWN: &str = "unknown";

/// The object whose program will read the files.
#[derive(Clone, Copy, Debug)]
pub struct Parent<'a> {
    /// Its namespace.
    pub namespace: &'a str,
    /// Its name.
    pub name: &'a str,
    /// The tag of the program's image. One that is no version may be any release.
    pub image_tag: &'a str,
    /// The directory in which the program finds the files.
    pub directory: &'a str,
    /// Where the program has the volumes that its spec mounts.
    pub mount_paths: &'a [&'a str],
    /// The variables that its spec gives the program.
    pub environment: Environment<'a>,
}

/// What is known of a program's variables.
#[derive(Clone, Copy, Debug)]
pub enum Environment<'a> {
    /// It has only those of these names.
    Known(&'a [&'a str]),
    /// It takes whole Secrets or ConfigMaps.
    Unknown,
}

impl Environment<'_> {
    pub(super) fn may_have(self, name: &str) -> bool {
        match self {
            Self::Known(names) => names.contains(&name),
            Self::Unknown => true,
        }
    }
}

impl<'a> Parent<'a> {
    /// One for a task that names no file.
    pub fn without_files(namespace: &'a str, name: &'a str, image_tag: &'a str) -> Self {
        let environment = Environment::Unknown;
        Self { namespace, name, image_tag, directory: "", mount_paths: &[], environment }
    }
}

/// Which children may name files in the program's container.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum FilePolicy {
    Denied,
    /// Only those of the parent's namespace may name a file that is sent to a target. The pod's token is such a
    /// file, and it reads the config Secret, which has the credentials of every namespace.
    #[default]
    SentFromParentNamespace,
    SentFromAnywhere,
}

pub(super) struct Scope<'a> {
    pub parent: &'a Parent<'a>,
    pub inputs: &'a BTreeMap<ObjectRef, Option<Contents>>,
    pub backends: &'a BTreeMap<ObjectRef, String>,
    pub entropy: Option<[u8; 32]>,
    /// The only namespace whose Secrets and ConfigMaps it reads.
    pub namespace: &'a str,
    pub version: Version,
    pub files: FilePolicy,
    pub wanted: BTreeSet<ObjectRef>,
    pub assets: BTreeMap<String, String>,
    /// Whether it depends on something that was not looked up.
    pub incomplete: bool,
    /// The fields whose file the parent chose.
    pub granted: BTreeSet<String>,
    /// The credentials that it uses, other than the assets.
    pub access: Vec<String>,
    pub inline_bytes: usize,
    /// What stands against its use of [`OWN_TOKEN`], unless its targets turn out to be safe.
    pub token_fault: Option<Fault>,
}

/// The value of one key.
pub(super) struct Loaded<'a> {
    pub text: &'a str,
    /// Identifies the key within its namespace.
    origin: String,
}

impl<'a> Scope<'a> {
    /// Whoever writes objects in the parent's namespace can have its Secrets read anyway.
    pub fn is_trusted(&self) -> bool {
        self.namespace == self.parent.namespace && self.files != FilePolicy::Denied
    }

    /// The object, if it is known to exist, and whether it was looked up at all.
    pub fn look_up(&mut self, input: &Input) -> (Option<&'a Contents>, bool) {
        let lookup = input.within(self.namespace);
        let answer = self.inputs.get(&lookup);
        self.wanted.insert(lookup);
        self.incomplete |= answer.is_none();
        (answer.and_then(Option::as_ref), answer.is_some())
    }

    pub fn secret(&mut self, key: Option<&SecretKey>, field: &Field) -> Result<Option<Loaded<'a>>> {
        self.load(Input::secret, key, field)
    }

    pub fn secret_or_config_map(
        &mut self,
        source: Option<&SecretOrConfigMap>,
        field: &Field,
    ) -> Result<Option<Loaded<'a>>> {
        let Some(source) = source else { return Ok(None) };
        let secret = self.secret(source.secret.as_ref(), &field.at("secret"))?;
        let config_map =
            self.load(Input::config_map, source.config_map.as_ref(), &field.at("configMap"))?;
        if secret.is_some() && config_map.is_some() {
            bail!(field, "has both `secret` and `configMap`", "keep one");
        }
        Ok(secret.or(config_map))
    }

    pub fn load(
        &mut self,
        kind: fn(&str) -> Input,
        key: Option<&SecretKey>,
        field: &Field,
    ) -> Result<Option<Loaded<'a>>> {
        let Some(key) = key.filter(|key| key.is_set()) else { return Ok(None) };
        let is_name =
            |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-.".contains(&byte);
        let starts_well = key.name.starts_with(|first: char| first.is_ascii_alphanumeric());
        if !starts_well || key.name.len() > 253 || !key.name.bytes().all(is_name) {
            bail!(
                field.at("name"),
                "is not the name of an object",
                "name one in this object's own namespace"
            );
        }
        let input = kind(&key.name);
        let origin = format!("key {} of {input}", key.key);
        let (contents, is_known) = self.look_up(&input);
        let text = match contents.and_then(|contents| contents.data.get(&key.key)) {
            Some(bytes) => str::from_utf8(bytes)
                .map_err(|_| field.fault(format!("{origin} is not text"), "store it as UTF-8"))?,
            None if !is_known => UNKNOWN,
            None if key.optional => return Ok(None),
            None => {
                let missing = if contents.is_some() { origin } else { input.to_string() };
                let message = format!("{missing} does not exist in namespace {}", self.namespace);
                return Err(Fault::new(FaultKind::MissingInput, &field.0, message, "create it"));
            }
        };
        Ok(Some(Loaded { text, origin }))
    }

    /// The value of a key, for a setting that the program cannot read from a file.
    pub fn inline_secret(&mut self, key: &SecretKey, field: &Field) -> Result<Option<&'a str>> {
        let Some(value) = self.secret(Some(key), field)? else { return Ok(None) };
        self.inline_bytes += value.text.len();
        if self.inline_bytes > MAX_INLINE_BYTES {
            let message =
                format!("takes the object's credentials over {} KiB", MAX_INLINE_BYTES >> 10);
            bail!(field, message, "refer to fewer or smaller keys");
        }
        self.access.push(value.text.to_owned());
        Ok(Some(value.text.trim()))
    }

    /// Allows the file at `field`, whatever the policy.
    pub fn grant(&mut self, file: &str, field: &Field) {
        self.granted.insert(field.0.clone());
        self.access.push(file.to_owned());
    }

    /// Whether it may act with the credentials of the agent.
    pub fn may_send(&self) -> bool {
        self.is_trusted() || self.files == FilePolicy::SentFromAnywhere
    }

    /// Refuses to show `what`, a credential of the agent, to a server that another namespace chose.
    pub fn allow_sending(&self, what: &str, field: &Field) -> Result<()> {
        if self.may_send() {
            return Ok(());
        }
        let message = format!(
            "sends {what} of the agent, which only objects in namespace {} may do",
            self.parent.namespace
        );
        let help = "refer to a Secret in this object's namespace, or set `arbitraryFSAccessThroughSMs.deny` to false on the agent";
        Err(field.fault(message, help))
    }

    /// A Unix socket is a file, and its server takes the agent's word, so it counts as a credential.
    pub fn allow_address(&self, address: &str, field: &Field) -> Result<()> {
        let socket =
            address.split_once(':').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("unix"));
        let Some((_, path)) = socket else { return Ok(()) };
        let path = path.strip_prefix("//").unwrap_or(path);
        self.allow_file(path, field)?;
        // vmagent reads the path as that of a URL.
        if path.contains(['%', '?', '#']) && !self.is_trusted() {
            return Err(self.private_file(field));
        }
        self.allow_sending("requests to a socket", field)
    }

    /// Like [`Self::local_path`], for a path with wildcards.
    pub fn pattern(&self, pattern: &str, field: &Field) -> Result<String> {
        self.allow_file(pattern, field)?;
        // A wildcard in a directory could stand for a private one.
        let directory = pattern.rsplit_once('/').unwrap_or_default().0;
        let leaves_directory =
            directory.contains(['*', '?', '[', '{', '\\']) || pattern.contains("**");
        if leaves_directory && !self.is_trusted() {
            return Err(self.private_file(field));
        }
        Ok(self.located(pattern))
    }

    /// Like [`Self::local_path`], for a credential that is shown to a target.
    pub fn path(
        &mut self,
        value: Option<Loaded>,
        file: Option<&str>,
        field: &Field,
    ) -> Result<Option<String>> {
        let path = self.local_path(value, file, field)?;
        if file.is_some() && !self.granted.contains(&field.0) {
            self.allow_sending("a file", field)?;
        }
        Ok(path)
    }

    /// Like [`Self::path`], for the token of a scrape. Who may get the agent's own depends on the whole job.
    pub fn token_path(
        &mut self,
        value: Option<Loaded>,
        file: Option<&str>,
        field: &Field,
    ) -> Result<Option<String>> {
        if file != Some(OWN_TOKEN) || self.granted.contains(&field.0) {
            return self.path(value, file, field);
        }
        let fault = self.allow_sending("a file", field).err();
        self.token_fault = self.token_fault.take().or(fault);
        self.local_path(value, file, field)
    }

    /// The path of a value that is given either by reference or as the file named at `field`.
    pub fn local_path(
        &mut self,
        value: Option<Loaded>,
        file: Option<&str>,
        field: &Field,
    ) -> Result<Option<String>> {
        match (value, file) {
            (Some(_), Some(_)) => {
                Err(field.fault("is also given as a reference", "keep one of the two"))
            }
            (Some(value), None) => self.store(&value, field).map(Some),
            (None, Some(path)) => self.allow_file(path, field).map(|()| Some(self.located(path))),
            (None, None) => Ok(None),
        }
    }

    /// Translates a path of Prometheus' operator, unless the parent mounts a volume there.
    fn located(&self, path: &str) -> String {
        let is_mounted =
            self.parent.mount_paths.iter().any(|mount| Path::new(path).starts_with(mount));
        let moved = PROMETHEUS_DIRECTORIES
            .iter()
            .find_map(|(theirs, ours)| Some(format!("{ours}{}", path.strip_prefix(theirs)?)));
        moved.filter(|_| !is_mounted).unwrap_or_else(|| path.to_owned())
    }

    /// Puts a value in a file beside the config, which keeps it out of the config itself.
    fn store(&mut self, value: &Loaded, field: &Field) -> Result<String> {
        if value.text.contains("$(LISTENER_") {
            let message = format!(
                "{} contains `$(LISTENER_`, which the reloader would replace",
                value.origin
            );
            bail!(field, message, "choose another value");
        }
        // A running vmagent reads a certificate again only when its job changes.
        let public = value.text.contains("BEGIN CERTIFICATE").then_some(value.text);
        let hashed = format!("{}{}", value.origin, public.unwrap_or_default());
        let digest = portwarden_model::hash::hex_prefix(hashed, 32);
        let name = format!("{}_{digest}", self.namespace);
        let path = format!("{}/{name}", self.parent.directory.trim_end_matches('/'));
        self.assets.insert(name, value.text.to_owned());
        Ok(path)
    }

    fn allow_file(&self, path: &str, field: &Field) -> Result<()> {
        if self.granted.contains(&field.0) {
            return Ok(());
        }
        if self.files == FilePolicy::Denied {
            bail!(
                field,
                "names a file, which `arbitraryFSAccessThroughSMs.deny` forbids",
                FILE_HELP
            );
        }
        let is_plain = path
            .strip_prefix('/')
            .is_some_and(|path| path.split('/').all(|step| !matches!(step, "" | "." | "..")));
        let is_private = PRIVATE_DIRECTORIES
            .iter()
            .chain([&self.parent.directory])
            .any(|directory| path.starts_with(directory));
        if self.is_trusted() || (is_plain && !is_private) {
            return Ok(());
        }
        Err(self.private_file(field))
    }

    fn private_file(&self, field: &Field) -> Fault {
        let message = format!(
            "names a file that only objects in namespace {} may read",
            self.parent.namespace
        );
        field.fault(message, FILE_HELP)
    }
}
