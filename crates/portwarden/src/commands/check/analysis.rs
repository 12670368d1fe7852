//! Checks each cluster, and brings their findings together.

use std::collections::HashMap;

use portwarden_model::{Edit, Finding, Fix, ObjectRef, Severity, Span};

use super::baseline::Baseline;
use super::fix;
use super::ignores::Ignores;
use crate::input::{Origin, Unchecked};
use crate::live::Live;
use crate::project::{Cluster, Project};
use crate::report::{Raised, Summary};

pub struct Analysis {
    /// By file and position.
    pub raised: Vec<Raised>,
    pub unchecked: Vec<Unchecked>,
    pub summary: Summary,
    /// There was something to read, and none of it could be.
    pub read_nothing: bool,
}

impl Analysis {
    pub fn of(project: &Project, baseline: &Baseline) -> anyhow::Result<Self> {
        let clusters = project.clusters()?;
        let mut ignores = Ignores::new(project);
        let (mut kept, mut silenced) = (Merged::default(), Merged::default());
        for (index, cluster) in clusters.iter().enumerate() {
            let findings = cluster
                .outcome
                .reported
                .iter()
                .map(|finding| in_users_files(finding.clone(), project))
                .collect();
            let (covered, rest) = ignores.partition(findings, cluster);
            silenced.add(index, covered);
            kept.add(index, rest);
        }
        let mut unreadable = project.input.unreadable();
        let unchecked = project.unchecked(&clusters);
        let live = project.live.as_ref();
        let objects = live
            .and_then(Live::objects_in_focus)
            .unwrap_or_else(|| project.input.objects().count());
        silenced.add(0, unreadable.extract_if(.., |finding| ignores.by_config(finding)).collect());
        let read_nothing = objects == 0 && !(unreadable.is_empty() && unchecked.is_empty());

        let mut raised = kept.finish(&clusters, project);
        raised.extend(
            unreadable
                .into_iter()
                .chain(ignores.unused())
                .map(|finding| Raised { finding, clusters: Vec::new() }),
        );
        raised.sort_by_cached_key(|raised| order(&raised.finding, project));
        let (baselined, stale_baseline) = baseline.subtract(&mut raised);

        let tally = |fits: fn(&Finding) -> bool| {
            raised.iter().filter(|raised| fits(&raised.finding)).count()
        };
        let summary = Summary {
            errors: tally(|finding| finding.severity == Severity::Error),
            warnings: tally(|finding| finding.severity == Severity::Warning),
            fixable: tally(|finding| finding.fix.is_some()),
            fixed: 0,
            ignored: silenced.findings.len(),
            baselined,
            stale_baseline,
            objects,
            live: live.map(ToString::to_string),
            files: project
                .input
                .units
                .iter()
                .filter(|unit| project.input.objects_of(unit).next().is_some())
                .count(),
            clusters: clusters
                .iter()
                .filter(|cluster| !cluster.name.is_empty())
                .map(|cluster| cluster.name.clone())
                .collect(),
        };
        Ok(Self { raised, unchecked, summary, read_nothing })
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.raised.iter().map(|raised| &raised.finding)
    }
}

fn order(finding: &Finding, project: &Project) -> impl Ord + use<> {
    let span = finding.locations.first().and_then(|location| location.span);
    let place = span.and_then(|span| {
        Some((project.input.file(span.source)?.source.name().to_owned(), span.start))
    });
    (place, finding.rule, finding.message.clone())
}

fn in_users_files(mut finding: Finding, project: &Project) -> Finding {
    for location in &mut finding.locations {
        location.span = location.span.map(|span| project.relocate(span));
    }
    let from_chart = |span: Span| {
        project
            .input
            .file(span.source)
            .is_some_and(|file| matches!(file.origin, Origin::Template(_)))
    };
    for edit in finding.fix.iter_mut().flat_map(|fix| &mut fix.edits) {
        let (Edit::Replace { span, .. }
        | Edit::AddEntry { before_key: span, .. }
        | Edit::SwitchOff { at: span, .. }) = edit;
        // A template's other uses cannot be seen, so it is never edited.
        if !from_chart(*span) {
            *span = project.relocate(*span);
        }
    }
    finding
}

/// The findings of several clusters, with those that have one cause listed once.
#[derive(Default)]
struct Merged {
    findings: Vec<(Finding, Vec<usize>)>,
    by_cause: HashMap<Cause, Vec<usize>>,
}

type Cause = (&'static str, Severity, Vec<i64>, Vec<Result<Span, ObjectRef>>);

impl Merged {
    fn add(&mut self, cluster: usize, findings: Vec<Finding>) {
        for finding in findings {
            let mut places: Vec<_> = finding
                .locations
                .iter()
                .map(|location| location.span.ok_or_else(|| location.object.clone()))
                .collect();
            places.sort();
            let alike = self
                .by_cause
                .entry((finding.rule, finding.severity, finding.ports.clone(), places))
                .or_default();
            let elsewhere =
                alike.iter().find(|&&index| self.findings[index].1.last() != Some(&cluster));
            if let Some(&index) = elsewhere {
                let (earlier, clusters) = &mut self.findings[index];
                earlier.fix.take_if(|fix| Some(&*fix) != finding.fix.as_ref());
                clusters.push(cluster);
            } else {
                alike.push(self.findings.len());
                self.findings.push((finding, vec![cluster]));
            }
        }
    }

    fn finish(self, clusters: &[Cluster<'_>], project: &Project) -> Vec<Raised> {
        let raise = |(mut finding, raised_in): (Finding, Vec<usize>)| {
            // A shared file is right as it is for the clusters that have no such finding.
            let others =
                || clusters.iter().enumerate().filter(|(index, _)| !raised_in.contains(index));
            let disturbs = |fix: &Fix| {
                fix.edits
                    .iter()
                    .any(|edit| others().any(|(_, other)| other.reads(fix::target(edit).source)))
            };
            finding.fix.take_if(|fix| disturbs(fix) || fix::splices(fix, &project.input).is_none());
            let names = raised_in.iter().map(|&index| clusters[index].name.clone());
            Raised { finding, clusters: names.filter(|name| !name.is_empty()).collect() }
        };
        self.findings.into_iter().map(raise).collect()
    }
}
