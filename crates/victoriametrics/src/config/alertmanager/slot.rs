//! The places in a routing child that depend on its parent or on other objects, and what fills them.

use serde_json::Value;

use super::{
    globals::Globals,
    shape::Shape,
    walk::{Place, url},
};
use crate::config::{
    SecretKey, SecretOrConfigMap,
    field::{Field, Result, bail},
    scope::{FilePolicy, Scope},
};

/// A child may refer to one large key many times, and each time it is copied into the config.
const MAX_SECRET_BYTES: usize = 256 << 10;

pub(super) struct Slot {
    pub source: Source,
    pub place: Place,
}

pub(super) enum Source {
    /// The name of a receiver or a time interval, which gets the child's prefix.
    Name,
    Secret(SecretKey, Use),
    SecretOrConfigMap(SecretOrConfigMap, Use),
    /// A path in the container.
    File,
    /// A key that Alertmanager has from release 0.N on.
    Since(u32),
    /// One way to notify, which may fall back on `global`.
    Notifier(&'static Shape),
}

/// What the value of a reference is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    Text,
    Url,
    Pem,
}

/// Fills the slots of one child.
pub(super) struct Filler<'a, 'b> {
    pub scope: &'a mut Scope<'b>,
    pub prefix: &'a str,
    pub globals: &'a Globals,
    pub found: Found,
}

#[derive(Default)]
pub(super) struct Found {
    /// The values that were copied into the config. Older releases take few credentials as files.
    pub secrets: Vec<String>,
    secret_bytes: usize,
    /// The keys that were left out as this release lacks them, each with the first release that has it.
    pub too_new: Vec<(Field, u32)>,
    /// The notifiers that do without the credentials in `global.http_config`.
    pub without_login: Vec<Field>,
}

impl Filler<'_, '_> {
    pub fn fill(&mut self, config: &mut Value, slot: &Slot) -> Result<()> {
        let Place { field, target } = &slot.place;
        let Some(value) = config.pointer_mut(&target.0) else { return Ok(()) };
        let (loaded, use_) = match &slot.source {
            Source::Secret(key, use_) => (self.scope.secret(Some(key), field)?, *use_),
            Source::SecretOrConfigMap(source, use_) => {
                (self.scope.secret_or_config_map(Some(source), field)?, *use_)
            }
            Source::Name => {
                *value = format!("{}{}", self.prefix, value.as_str().unwrap_or_default()).into();
                return Ok(());
            }
            Source::File => return allow_file(self.scope, field),
            Source::Since(first) => {
                if release(self.scope.parent.image_tag).is_some_and(|release| release < *first) {
                    self.found.too_new.push((field.clone(), *first));
                    remove(config, target);
                }
                return Ok(());
            }
            Source::Notifier(shape) => {
                self.globals.check_needs(shape, value, field)?;
                if self.scope.namespace != self.scope.parent.namespace
                    && self.globals.confine(shape, value, field)?
                {
                    self.found.without_login.push(field.clone());
                }
                return Ok(());
            }
        };
        match loaded.map(|loaded| loaded.text.trim()).filter(|text| !text.is_empty()) {
            // The part is discarded, but the remaining references are still to be looked up.
            Some(text) if self.scope.incomplete => *value = text.into(),
            Some(text) if use_ == Use::Pem => *value = self.store(text, field)?.into(),
            Some(text) => *value = self.copy(text, use_, field)?.into(),
            None => remove(config, target),
        }
        Ok(())
    }

    fn copy<'t>(&mut self, text: &'t str, use_: Use, field: &Field) -> Result<&'t str> {
        self.found.secret_bytes += text.len();
        if self.found.secret_bytes > MAX_SECRET_BYTES {
            let message = format!("takes its credentials past {} KiB", MAX_SECRET_BYTES >> 10);
            bail!(field, message, "refer to fewer or smaller keys");
        }
        self.found.secrets.push(text.to_owned());
        if use_ == Use::Url { url(text, field) } else { Ok(text) }
    }

    /// Returns the path of a file with this text. The path follows the text, so that the ledger sees a new certificate
    /// as a new version of the child, and can find the one that Alertmanager rejects.
    fn store(&mut self, pem: &str, field: &Field) -> Result<String> {
        if !pem.contains("-----BEGIN ") {
            bail!(field, "holds no certificate or key", "store it as PEM");
        }
        let digest = portwarden_model::hash::hex_prefix(pem, 32);
        let name = format!("{}_{digest}", self.scope.namespace);
        let path = format!("{}/{name}", self.scope.parent.directory);
        self.scope.assets.insert(name, format!("{pem}\n"));
        Ok(path)
    }
}

/// The container has the credentials of every namespace, and a token that reads them.
fn allow_file(scope: &Scope, field: &Field) -> Result<()> {
    const HELP: &str = "refer to a Secret in this object's namespace instead";
    if scope.files == FilePolicy::Denied {
        bail!(field, "names a file, which `arbitraryFSAccessThroughSMs.deny` forbids", HELP);
    }
    if !scope.is_trusted() {
        let home = scope.parent.namespace;
        bail!(field, format!("names a file, which only objects in namespace {home} may do"), HELP);
    }
    Ok(())
}

/// The N of a tag `v0.N.x`. Any other tag may be any release.
fn release(tag: &str) -> Option<u32> {
    tag.trim_start_matches('v').strip_prefix("0.")?.split(['.', '-']).next()?.parse().ok()
}

/// An item of a list is emptied instead, since the later slots count on their indexes.
fn remove(config: &mut Value, target: &Field) {
    let Some((parent, key)) = target.0.rsplit_once('/') else { return };
    if let Some(Value::Object(entries)) = config.pointer_mut(parent) {
        entries.remove(key);
    } else if let Some(item) = config.pointer_mut(&target.0) {
        *item = "".into();
    }
}
