//! What only some releases of the programs refuse.

use portwarden_workload::Fault;

use super::field::Field;

/// The minor number of a VictoriaMetrics release: 79 for `v1.79.5-cluster`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Version(pub u32);

impl Version {
    /// The newest release whose features are listed here.
    pub const NEWEST: Self = Self(150);
    /// For a tag such as `latest`, and for an object without a parent: what any release accepts must pass.
    pub const UNKNOWN: Self = Self(u32::MAX);

    pub fn of_tag(tag: &str) -> Self {
        let minor =
            tag.trim_start_matches('v').strip_prefix("1.").and_then(|rest| rest.split('.').next());
        minor.and_then(|minor| minor.parse().ok()).map_or(Self::UNKNOWN, Self)
    }

    /// Whether it is certain to be `v1.{minor}` or later, and so has a restriction that came then.
    pub fn is_known_since(self, minor: u32) -> bool {
        self != Self::UNKNOWN && self.0 >= minor
    }

    /// Refuses `what` unless this release has it, as it came with `v1.{since}`.
    pub fn require(self, since: u32, what: &str, field: &Field) -> Result<(), Fault> {
        if self.0 >= since {
            return Ok(());
        }
        let message = format!("v1.{} of the program does not know {what}", self.0);
        Err(field.fault(message, format!("remove it, or run v1.{since} or later")))
    }

    /// [`Self::require`] for each field of `parent` that is set: its name, whether it is set, and since when.
    pub fn require_fields(self, parent: &Field, fields: &[(&str, bool, u32)]) -> Result<(), Fault> {
        let mut set = fields.iter().filter(|(_, is_set, _)| *is_set);
        set.try_for_each(|(name, _, since)| self.require(*since, "this field", &parent.at(name)))
    }
}
