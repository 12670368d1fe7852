//! What a report says about its node's memory.

use jiff::Timestamp;

use super::{Memory, MemoryLimit, NodeReport, Pressure, Sample};

const HEARTBEATS_UNTIL_STALE: u32 = 3;

/// Whether a node is over the memory limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    /// It is not, or its kernel has no pressure figures.
    Fine,
    /// It is.
    Over,
    /// Its report is stale.
    Unknown,
}

impl NodeReport {
    /// The sample, unless it is stale. One from far in the future would never age, so it is stale too.
    pub fn fresh_sample(&self, now: Timestamp) -> Option<&Sample> {
        let lifetime = self.spec.heartbeat() * HEARTBEATS_UNTIL_STALE;
        let age = |sample: &Sample| now.duration_since(sample.sampled_at.0).unsigned_abs();
        self.status.as_ref().filter(|sample| age(sample) <= lifetime)
    }

    /// The verdict at this time.
    pub fn verdict(&self, now: Timestamp) -> Verdict {
        match self.fresh_sample(now) {
            None => Verdict::Unknown,
            Some(sample) if sample.is_over(self.spec.memory_limit) => Verdict::Over,
            Some(_) => Verdict::Fine,
        }
    }

    /// The numbers behind [`Self::verdict`], as a phrase.
    pub fn grounds(&self, now: Timestamp) -> String {
        let Some(sample) = self.fresh_sample(now) else {
            return match &self.status {
                Some(sample) => format!("the last report is from {:.0}", sample.sampled_at.0),
                None => "the report has no sample".to_owned(),
            };
        };
        let MemoryLimit { pressure_percent, available_percent } = self.spec.memory_limit;
        let pressure = sample.memory_pressure().map_or_else(
            || "the kernel has no pressure figures".to_owned(),
            |pressure| format!("memory pressure is {pressure:.2}% (limit {pressure_percent}%)"),
        );
        let available = sample.memory.available_percent();
        format!("{pressure}, and {available:.1}% is available (limit {available_percent}%)")
    }
}

impl Sample {
    /// The figure that the memory limit is about.
    pub fn memory_pressure(&self) -> Option<f64> {
        self.pressure.memory?.some_avg300()
    }

    pub(crate) fn is_over(&self, limit: MemoryLimit) -> bool {
        self.memory_pressure().is_some_and(|pressure| pressure >= limit.pressure_percent)
            && self.memory.available_percent() < limit.available_percent
    }
}

impl Pressure {
    /// The share of the last five minutes in which some task waited, in percent.
    pub fn some_avg300(self) -> Option<f64> {
        Some(self.some?.avg300)
    }
}

impl Memory {
    /// The share that is available.
    #[expect(clippy::cast_precision_loss, reason = "exact up to eight exbibytes")]
    pub fn available_percent(self) -> f64 {
        self.available_kb as f64 * 100.0 / self.total_kb.max(1) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::{
        NodeReportSpec,
        fixtures::{LIMIT, sample},
    };

    fn verdict(pressure: Option<f64>, available_kb: u64, age: i64) -> Verdict {
        let spec = NodeReportSpec {
            heartbeat_seconds: 300,
            memory_limit: LIMIT,
            node_labels: vec![],
            agent_ports: vec![],
        };
        let status = Some(sample(pressure, available_kb));
        NodeReport { status, ..NodeReport::new("a", spec) }
            .verdict(Timestamp::from_second(age).unwrap())
    }

    #[test]
    fn over_needs_both_signs_and_null_pressure_is_neither() {
        assert_eq!(verdict(Some(10.0), 149, 0), Verdict::Over);
        assert_eq!(verdict(Some(9.99), 0, 0), Verdict::Fine);
        assert_eq!(verdict(Some(99.0), 150, 0), Verdict::Fine);
        assert_eq!(verdict(None, 0, 0), Verdict::Fine);
    }

    #[test]
    fn a_report_counts_for_three_heartbeats() {
        let verdicts = [900, 901, -5, -901].map(|age| verdict(Some(50.0), 1, age));
        assert_eq!(verdicts, [Verdict::Over, Verdict::Unknown, Verdict::Over, Verdict::Unknown]);
    }
}
