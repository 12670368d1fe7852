//! The findings of several clusters, with those that have one cause listed once.

use std::collections::HashMap;

use portwarden_model::{Finding, Location, ObjectRef, Rule, Severity, Span};

#[derive(Default)]
pub struct Merged {
    /// Each with the positions of the clusters that have it.
    pub findings: Vec<(Finding, Vec<usize>)>,
    by_cause: HashMap<Cause, Vec<usize>>,
}

type Cause = (Rule, Severity, Vec<i64>, Vec<Result<Span, ObjectRef>>);

impl Merged {
    pub fn add(&mut self, cluster: usize, findings: Vec<Finding>) {
        for finding in findings {
            let place = |at: &Location| at.span.ok_or_else(|| at.object.clone());
            let mut places: Vec<_> = finding.locations.iter().map(place).collect();
            places.sort();
            let cause = (finding.rule, finding.severity, finding.ports.clone(), places);
            let alike = self.by_cause.entry(cause).or_default();
            let elsewhere =
                alike.iter().find(|&&index| self.findings[index].1.last() != Some(&cluster));
            if let Some(&index) = elsewhere {
                let (earlier, clusters) = &mut self.findings[index];
                if earlier.fix() != finding.fix() {
                    earlier.set_fix(None);
                }
                clusters.push(cluster);
            } else {
                alike.push(self.findings.len());
                self.findings.push((finding, vec![cluster]));
            }
        }
    }
}
