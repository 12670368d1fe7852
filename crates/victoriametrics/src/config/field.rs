//! The place of a value in its object.

use crate::version::{Feature, Version};
use std::fmt::Display;

use jsonptr::Token;
use portwarden_workload::Fault;

/// A value, or the fault of the field that should have given it.
pub(super) type Result<T, E = Fault> = std::result::Result<T, E>;

/// A JSON pointer.
#[derive(Clone, Debug)]
pub(super) struct Field(pub String);

impl Field {
    pub fn spec() -> Self {
        Self("/spec".to_owned())
    }

    pub fn at(&self, step: impl Display) -> Self {
        Self(format!("{}/{step}", self.0))
    }

    /// The entry of a mapping whose keys the user chose. Unlike a step of [`Self::at`], a key may hold a slash.
    pub fn entry(&self, key: &str) -> Self {
        self.at(Token::new(key).encoded())
    }

    /// The items of the list `name`, each with its place.
    pub fn each<'a, T>(
        &self,
        name: &str,
        items: &'a [T],
    ) -> impl Iterator<Item = (&'a T, Self)> + use<'a, T> {
        let list = self.at(name);
        items.iter().enumerate().map(move |(index, item)| (item, list.at(index)))
    }

    pub fn fault(&self, message: impl Into<String>, help: impl Into<String>) -> Fault {
        Fault::invalid(&self.0, message, help)
    }
}

impl Version {
    /// Refuses `what` unless this release may have the feature.
    pub(super) fn require(self, feature: Feature, what: &str, field: &Field) -> Result<()> {
        if self.may_have(feature) {
            return Ok(());
        }
        let help = format!("remove it, or run {} or later", feature.since());
        Err(field.fault(format!("{self} of the program does not support {what}"), help))
    }

    /// A check for the fields of `parent`: it takes a field's name, whether it is set, and its feature.
    pub(super) fn gate(self, parent: &Field) -> impl Fn(&str, bool, Feature) -> Result<()> {
        move |name, is_set, feature| {
            if is_set { self.require(feature, "this field", &parent.at(name)) } else { Ok(()) }
        }
    }
}

/// Returns the [fault](Field::fault) of a field.
macro_rules! bail {
    ($field:expr, $message:expr, $help:expr $(,)?) => {
        return Err($field.fault($message, $help))
    };
}
pub(super) use bail;

/// A string, unless it is empty: Helm charts write `""` for one that is left out.
#[expect(clippy::ref_option, reason = "spares every caller an `as_deref`")]
pub(super) fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}
