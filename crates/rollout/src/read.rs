//! Reads annotations, and says what is wrong with one.

use std::{collections::BTreeMap, str::FromStr};

use crate::annotation;

/// Why a StatefulSet cannot be rolled as it is written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PolicyError {
    /// An annotation has a value that means nothing.
    #[error("annotation {key} is {value:?}, but must be {expected}")]
    Annotation {
        /// The annotation's key.
        key: &'static str,
        /// Its value, cut short if it is long.
        value: String,
        /// What would be accepted.
        expected: &'static str,
    },
    /// A gate has a path or a metric, but no port.
    #[error("annotation {0} needs {port} beside it", port = annotation::GATE_PORT)]
    GateWithoutPort(&'static str),
    /// Kubernetes replaces the pods itself.
    #[error("spec.updateStrategy.type is {0}, but must be OnDelete")]
    Strategy(String),
}

pub(crate) struct Annotations<'a>(pub &'a BTreeMap<String, String>);

impl Annotations<'_> {
    pub fn with<T>(
        &self,
        key: &'static str,
        expected: &'static str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, PolicyError> {
        let Some(value) = self.0.get(key) else { return Ok(None) };
        let error =
            || PolicyError::Annotation { key, value: value.chars().take(80).collect(), expected };
        parse(value.trim()).map(Some).ok_or_else(error)
    }

    pub fn or<T: FromStr>(
        &self,
        key: &'static str,
        expected: &'static str,
        default: T,
    ) -> Result<T, PolicyError> {
        Ok(self.with(key, expected, |text| text.parse().ok())?.unwrap_or(default))
    }
}
