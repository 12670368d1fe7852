//! What a change brings, and which of that blocks it.

use std::collections::BTreeSet;

use portwarden_model::{Finding, ObjectRef, Rule, Severity};

use crate::touched::Dependencies;

/// The answer of [`Cluster::judge`](crate::Cluster::judge).
#[derive(Debug)]
pub struct Verdict {
    /// All that the change brings, with resources named in place of their objects.
    pub findings: Vec<Finding>,
    pub(crate) is_one_at_a_time: bool,
    pub(crate) dependencies: Dependencies,
}

impl Verdict {
    /// The findings for which the change is refused.
    pub fn blocking(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| self.blocks(finding))
    }

    /// The other findings.
    pub fn warnings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| !self.blocks(finding))
    }

    /// What must change in the cluster for a refused resource to pass.
    pub fn dependencies(&self) -> &Dependencies {
        &self.dependencies
    }

    fn blocks(&self, finding: &Finding) -> bool {
        finding.severity == Severity::Error && (!self.is_one_at_a_time || blocks_alone(finding))
    }
}

/// Where two objects must agree and arrive one at a time, each would be refused for the other's old version. So only
/// a conflict blocks, or a fault that no other object could fix.
fn blocks_alone(finding: &Finding) -> bool {
    match finding.rule {
        // Only the API server knows its range, and it refuses what is outside by itself.
        Rule::NodePortRange => false,
        Rule::InvalidListenAddress | Rule::PodPortConflict => true,
        rule => rule.is_conflict() || objects(finding).len() <= 1,
    }
}

fn objects(finding: &Finding) -> BTreeSet<&ObjectRef> {
    finding.locations.iter().map(|location| &location.object).collect()
}

/// A finding on one line, with every object named; or, for an `audience`, only those in that namespace.
pub fn describe(finding: &Finding, audience: Option<&str>) -> String {
    let (hidden, visible): (Vec<_>, Vec<_>) = objects(finding).into_iter().partition(|object| {
        audience.zip(object.namespace.as_deref()).is_some_and(|(own, other)| own != other)
    });
    if !hidden.is_empty() {
        // The message and the labels may name the holder anywhere, so none of them is used.
        let visible: Vec<_> = visible.iter().map(ToString::to_string).collect();
        let ports: Vec<_> = finding.ports.iter().map(ToString::to_string).collect();
        return format!(
            "{} and an object in another namespace conflict over port {} \
            (help: use another port, or have an administrator run `portwarden ports --cluster --port {}`)",
            visible.join(", "),
            ports.join(", "),
            ports.join(" --port ")
        );
    }
    let places =
        finding.locations.iter().map(|location| format!("{}: {}", location.object, location.label));
    let mut line = format!("{} ({})", finding.message, places.collect::<Vec<_>>().join("; "));
    if !finding.help.is_empty() {
        line.extend([" (help: ", &finding.help, ")"]);
    }
    line.replace(char::is_control, " ")
}
