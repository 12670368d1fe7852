//! The globs by which `portwarden.toml` names paths and objects.

use std::path::Path;

use globset::{Glob, GlobBuilder, GlobMatcher};
use portwarden_model::ObjectRef;
use serde::Deserialize;

/// A glob for paths relative to the file. What matches a directory matches everything in it.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct PathPattern(GlobMatcher);

impl TryFrom<String> for PathPattern {
    type Error = globset::Error;

    fn try_from(pattern: String) -> Result<Self, Self::Error> {
        let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
        let pattern = if matches!(pattern, "" | ".") { "**" } else { pattern };
        Ok(Self(GlobBuilder::new(pattern).literal_separator(true).build()?.compile_matcher()))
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
pub(crate) struct NamePattern(GlobMatcher);

impl TryFrom<String> for NamePattern {
    type Error = String;

    fn try_from(pattern: String) -> Result<Self, String> {
        Glob::new(&pattern)
            .map(|glob| Self(glob.compile_matcher()))
            .map_err(|error| error.to_string())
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
