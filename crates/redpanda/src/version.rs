//! The broker's versions, and which may follow which.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A feature release, such as 24.3. Patches may follow each other in any order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Feature(u16, u16);

/// Every year since 2022 has had this many.
const RELEASES_A_YEAR: u16 = 3;

impl Feature {
    /// The first whose brokers form a cluster from one list of seeds, and get their ids from it.
    pub const OLDEST: Self = Self(22, 3);

    /// Of a tag such as `v24.3.1-fips`, or of what a broker reports, such as `v24.3.1 - 5c3d9ab`.
    pub fn of(version: &str) -> Option<Self> {
        let mut parts = version.trim_start_matches('v').split(['.', '-', ' ', '@']);
        let [year, release] = [parts.next()?, parts.next()?].map(|part| part.parse().ok());
        // A development build calls itself 0.0.0.
        Some(Self(year.filter(|year| *year > 0)?, release?))
    }

    /// Why a cluster whose oldest broker has this version cannot go to `target`.
    pub fn forbids(self, target: Self) -> Option<String> {
        let Self(year, release) = self;
        let same_year = Self(year, release.saturating_add(1));
        let next =
            if release < RELEASES_A_YEAR { same_year } else { Self(year.saturating_add(1), 1) };
        if target < self {
            return Some(format!(
                "every broker has run {self} or later, and {target} cannot read their data"
            ));
        }
        (![self, same_year, next].contains(&target)).then(|| {
            format!("a broker still runs {self}, and an upgrade to {target} would skip a release; go to {next} first")
        })
    }
}

impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// The tag of an image, with its digest if it has one.
pub(crate) fn tag_of(image: &str) -> Option<&str> {
    let name = image.split('@').next()?;
    let colon = name.rfind(':').filter(|colon| name.rfind('/') < Some(*colon))?;
    image.get(colon + 1..)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_upgrade_skips_no_release_and_never_goes_below_the_oldest_broker() {
        let allows =
            |from, to| Feature::of(from).unwrap().forbids(Feature::of(to).unwrap()).is_none();
        for (from, to) in
            [("v24.2.9", "v24.2.1"), ("v24.2.7 - abc", "v24.3.1-fips"), ("24.3", "v25.1.1")]
        {
            assert!(allows(from, to), "{from} to {to}");
        }
        for (from, to) in [("v24.2.1", "v25.1.1"), ("v24.3.1", "v25.2.1"), ("v25.1.1", "v24.3.9")] {
            assert!(!allows(from, to), "{from} to {to}");
        }
        assert_eq!(["latest", "v0.0.0-dev"].map(Feature::of), [None, None]);
    }

    #[test]
    fn a_registrys_port_is_no_tag() {
        let tags = ["a:5000/b", "a:5000/b:v1", "b:v1@sha256:0", "b@sha256:0"].map(tag_of);
        assert_eq!(tags, [None, Some("v1"), Some("v1@sha256:0"), None]);
    }
}
