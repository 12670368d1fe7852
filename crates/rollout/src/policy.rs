//! What the owner of a StatefulSet asks of its rollouts.

use std::{collections::BTreeMap, num::NonZeroU32};

use crate::{
    annotation::{
        CANARY_SECONDS, MAX_UNAVAILABLE, ORDER, PAUSE_SECONDS, PAUSED, POD_ORDER,
        PROGRESS_DEADLINE_SECONDS, WAIT_FOR_MEMORY, ZONE_LABEL,
    },
    gate::Gate,
    read::{Annotations, PolicyError},
};

/// The settings of one StatefulSet. Each field is described at its key in [`crate::annotation`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each key documents its field")]
pub struct Policy {
    pub max_unavailable: Budget,
    pub canary_seconds: u32,
    pub pause_seconds: u32,
    pub paused: bool,
    pub order: i32,
    pub pod_order: PodOrder,
    pub zone_label: Option<String>,
    pub wait_for_memory: bool,
    pub progress_deadline_seconds: u32,
    pub gate: Option<Gate>,
}

pub(crate) static DEFAULT: Policy = Policy {
    max_unavailable: Budget::Pods(NonZeroU32::MIN),
    canary_seconds: 30,
    pause_seconds: 0,
    paused: false,
    order: 0,
    pod_order: PodOrder::Descending,
    zone_label: None,
    wait_for_memory: false,
    progress_deadline_seconds: 600,
    gate: None,
};

impl Default for Policy {
    fn default() -> Self {
        DEFAULT.clone()
    }
}

impl Policy {
    /// Reads a StatefulSet's annotations. Those that are absent take their defaults.
    pub fn parse(annotations: &BTreeMap<String, String>) -> Result<Self, PolicyError> {
        const BOOLEAN: &str = "true or false";
        const SECONDS: &str = "a whole number of seconds";
        const FROM_ONE: &str = "a whole number of seconds from 1";
        let read = Annotations(annotations);
        Ok(Self {
            max_unavailable: read
                .with(MAX_UNAVAILABLE, "a number from 1, or 1% to 100%", Budget::parse)?
                .unwrap_or(DEFAULT.max_unavailable),
            canary_seconds: read.or(CANARY_SECONDS, SECONDS, DEFAULT.canary_seconds)?,
            pause_seconds: read.or(PAUSE_SECONDS, SECONDS, DEFAULT.pause_seconds)?,
            paused: read.or(PAUSED, BOOLEAN, DEFAULT.paused)?,
            order: read.or(ORDER, "a whole number", DEFAULT.order)?,
            pod_order: read.or(POD_ORDER, "descending or ascending", DEFAULT.pod_order)?,
            zone_label: read.with(ZONE_LABEL, "the key of a Node label", label_key)?,
            wait_for_memory: read.or(WAIT_FOR_MEMORY, BOOLEAN, DEFAULT.wait_for_memory)?,
            progress_deadline_seconds: read
                .with(PROGRESS_DEADLINE_SECONDS, FROM_ONE, |text| text.parse().ok())?
                .map_or(DEFAULT.progress_deadline_seconds, NonZeroU32::get),
            gate: Gate::parse(&read)?,
        })
    }
}

/// How many pods may be down at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Budget {
    /// This many.
    Pods(NonZeroU32),
    /// This share of the replicas, rounded down, and at least one.
    Percent(u8),
}

impl Budget {
    fn parse(text: &str) -> Option<Self> {
        match text.strip_suffix('%') {
            Some(share) => {
                share.parse().ok().filter(|share| (1..=100).contains(share)).map(Self::Percent)
            }
            None => text.parse().ok().map(Self::Pods),
        }
    }

    /// The budget of a set with this many replicas.
    pub fn of(self, replicas: u32) -> u32 {
        match self {
            Self::Pods(pods) => pods.get(),
            Self::Percent(share) => u32::try_from(u64::from(replicas) * u64::from(share) / 100)
                .unwrap_or(replicas)
                .max(1),
        }
    }
}

/// The order of ordinals in which pods are replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum PodOrder {
    /// The highest first, as Kubernetes does it.
    Descending,
    /// The lowest first.
    Ascending,
}

fn label_key(text: &str) -> Option<String> {
    let valid = (1..=317).contains(&text.len())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    valid.then(|| text.to_owned())
}

#[cfg(test)]
mod tests {
    use crate::{annotation::*, fixtures::policy};

    #[test]
    fn defaults_are_one_pod_and_a_canary_of_thirty_seconds() {
        let policy = policy(&[]).unwrap();
        assert_eq!(
            (policy.max_unavailable.of(10), policy.canary_seconds, policy.paused),
            (1, 30, false)
        );
    }

    #[test]
    fn percentages_round_down_but_never_to_zero() {
        let budget = |text, replicas| {
            policy(&[(MAX_UNAVAILABLE, text)]).unwrap().max_unavailable.of(replicas)
        };
        assert_eq!([budget("25%", 10), budget("20%", 3), budget(" 3\n", 10)], [2, 1, 3]);
        assert_eq!(budget("100%", u32::MAX), u32::MAX);
    }

    #[test]
    fn a_bad_value_is_refused_by_name() {
        for (key, value) in [
            (MAX_UNAVAILABLE, "0"),
            (MAX_UNAVAILABLE, "0%"),
            (MAX_UNAVAILABLE, "101%"),
            (MAX_UNAVAILABLE, ""),
            (CANARY_SECONDS, "30s"),
            (PAUSE_SECONDS, "-1"),
            (PAUSED, "yes"),
            (ORDER, "first"),
            (POD_ORDER, "up"),
            (ZONE_LABEL, "a zone"),
            (PROGRESS_DEADLINE_SECONDS, "0"),
        ] {
            let error = policy(&[(key, value)]).unwrap_err().to_string();
            assert!(
                error.starts_with(&format!("annotation {key} is {value:?}, but must be ")),
                "{error}"
            );
        }
    }
}
