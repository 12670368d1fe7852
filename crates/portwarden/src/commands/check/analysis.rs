//! All that one run of `check` reports.

use portwarden_model::{Finding, Severity};

use super::baseline::Baseline;
use super::fix::guard::Guard;
use super::fix::splice::splices;
use crate::input::Unchecked;
use crate::live::Live;
use crate::project::{Cluster, Project};
use crate::report::{Raised, Summary};
use crate::review::Review;

pub struct Analysis {
    /// By file and position.
    pub raised: Vec<Raised>,
    pub unchecked: Vec<Unchecked>,
    pub summary: Summary,
    /// No object was seen, so the run must not pass.
    pub read_nothing: bool,
}

impl Analysis {
    pub fn of(project: &Project, baseline: &Baseline) -> anyhow::Result<Self> {
        let clusters = project.clusters()?;
        let review = Review::of(project, &clusters);
        let unchecked = project.unchecked(&clusters);
        let (input, live) = (&project.input, project.live.as_ref());
        let objects =
            live.and_then(Live::objects_in_focus).unwrap_or_else(|| input.objects().count());
        // A namespace may well be empty, whereas paths without objects are the wrong paths.
        let read_nothing =
            objects == 0 && (live.is_none() || review.has_unreadable || !unchecked.is_empty());

        let guard = Guard::new(input, &clusters);

        let mut raised: Vec<_> = review
            .found
            .into_iter()
            .map(|found| raise(found, &clusters, &guard, project))
            .collect();
        let (baselined, stale_baseline) = baseline.subtract(&mut raised);

        let tally = |fits: fn(&Finding) -> bool| {
            raised.iter().filter(|raised| fits(&raised.finding)).count()
        };
        let summary = Summary {
            errors: tally(|finding| finding.severity == Severity::Error),
            warnings: tally(|finding| finding.severity == Severity::Warning),
            fixable: tally(|finding| finding.fix().is_some()),
            fixed: 0,
            ignored: review.ignored,
            baselined,
            stale_baseline,
            objects,
            live: live.map(ToString::to_string),
            files: input
                .units
                .iter()
                .filter(|unit| input.objects_of(unit).next().is_some())
                .count(),
            clusters: names(clusters.iter()),
        };
        Ok(Self { raised, unchecked, summary, read_nothing })
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.raised.iter().map(|raised| &raised.finding)
    }
}

/// Names the clusters that have a finding, and keeps its fix only if that can safely be made.
fn raise(
    (mut finding, raised_in): (Finding, Vec<usize>),
    clusters: &[Cluster<'_>],
    guard: &Guard<'_>,
    project: &Project,
) -> Raised {
    if finding.fix().is_some_and(|fix| splices(fix, &project.input).is_none()) {
        finding.set_fix(None);
    }
    if let Some(objection) = guard.objection(&finding, &raised_in) {
        finding.set_fix(None);
        finding.notes.push(format!("--fix holds back: {objection}"));
    }
    Raised { finding, clusters: names(raised_in.iter().map(|&index| &clusters[index])) }
}

fn names<'a>(clusters: impl Iterator<Item = &'a Cluster<'a>>) -> Vec<String> {
    clusters.map(|cluster| cluster.name.clone()).filter(|name| !name.is_empty()).collect()
}
