//! The globs by which `portwarden.toml` names paths and objects.

use std::path::Path;

use globset::{GlobBuilder, GlobSet};
use portwarden_model::ObjectRef;
use serde::Deserialize;

/// As a set of one, since a single glob's matcher panics where a set returns an error.
fn compile(glob: &GlobBuilder<'_>) -> Result<GlobSet, String> {
    let glob = glob.build().map_err(|error| error.to_string())?;
    GlobSet::new([glob]).map_err(|_| "the pattern is too long".to_owned())
}

/// A glob for paths relative to the file. What matches a directory matches everything in it.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct PathPattern(GlobSet);

impl TryFrom<String> for PathPattern {
    type Error = String;

    fn try_from(pattern: String) -> Result<Self, Self::Error> {
        let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
        let pattern = if matches!(pattern, "" | ".") { "**" } else { pattern };
        compile(GlobBuilder::new(pattern).literal_separator(true)).map(Self)
    }
}

impl PathPattern {
    /// Whether it matches the path or a directory above it.
    pub fn matches(&self, path: &Path) -> bool {
        path.ancestors()
            .filter(|path| !path.as_os_str().is_empty())
            .any(|path| self.0.is_match(path))
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct NamePattern(GlobSet);

impl TryFrom<String> for NamePattern {
    type Error = String;

    fn try_from(pattern: String) -> Result<Self, String> {
        compile(&GlobBuilder::new(&pattern)).map(Self)
    }
}

impl NamePattern {
    pub fn matches_namespace(&self, object: &ObjectRef) -> bool {
        self.0.is_match(object.namespace.as_deref().unwrap_or("default"))
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct ObjectPattern {
    kind: NamePattern,
    namespace: Option<NamePattern>,
    name: NamePattern,
}

impl TryFrom<String> for ObjectPattern {
    type Error = String;

    fn try_from(pattern: String) -> Result<Self, String> {
        let (kind, namespace, name) = match *pattern.split('/').collect::<Vec<_>>() {
            [kind, name] => (kind, None, name),
            [kind, namespace, name] => (kind, Some(namespace), name),
            _ => return Err("write an object as Kind/name or Kind/namespace/name".to_owned()),
        };
        let part = |text: &str| NamePattern::try_from(text.to_owned());
        Ok(Self {
            kind: part(kind)?,
            namespace: namespace.map(part).transpose()?,
            name: part(name)?,
        })
    }
}

impl ObjectPattern {
    pub fn matches(&self, object: &ObjectRef) -> bool {
        self.kind.0.is_match(&object.kind)
            && self.name.0.is_match(&object.name)
            && self.namespace.as_ref().is_none_or(|pattern| pattern.matches_namespace(object))
    }
}
