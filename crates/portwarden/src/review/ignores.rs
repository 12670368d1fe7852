//! Applies the user's ignores, and finds those that silence nothing.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use portwarden_engine::IgnoreAnnotation;
use portwarden_model::{Finding, Location, ObjectRef, Rule, SourceId, Span};

use crate::live::Judgement;
use crate::project::{Cluster, Project};

portwarden_model::page! {
    /// An ignore silences nothing, names no rule, or gives no reason.
    ///
    /// **Warning:** a stale annotation or `[[ignore]]` would hide the next finding.
    ///
    /// ```yaml
    /// annotations:
    ///   ignore.portwarden.dev/host-port-conflict: ""
    /// ```
    UnusedIgnore
}

pub struct Ignores<'a> {
    project: &'a Project,
    /// Indices into the configuration's ignores.
    used_tables: HashSet<usize>,
    /// By where the user wrote each, and whether it has silenced anything in any cluster.
    annotations: BTreeMap<Option<Span>, (IgnoreAnnotation, bool)>,
}

impl<'a> Ignores<'a> {
    pub fn new(project: &'a Project) -> Self {
        Self { project, used_tables: HashSet::new(), annotations: BTreeMap::new() }
    }

    /// The findings of one cluster that are silenced, and the others.
    pub fn partition(
        &mut self,
        findings: Vec<Finding>,
        cluster: &Cluster<'_>,
    ) -> (Vec<Finding>, Vec<Finding>) {
        let mut by_object = HashMap::<&ObjectRef, Vec<IgnoreAnnotation>>::new();
        for object in cluster.documents() {
            for mut annotation in IgnoreAnnotation::of(object) {
                annotation.span = annotation.span.map(|span| self.project.relocate(span));
                // In a dump, Pods and ReplicaSets carry copies of their owner's annotations.
                let is_copy = object.root().get("metadata").get("ownerReferences").exists();
                // Not all that is wrong in a live cluster is reported, so its ignores are not judged.
                let is_exempt = is_copy || self.project.live.is_some();
                self.annotations
                    .entry(annotation.span)
                    .or_insert_with(|| (annotation.clone(), is_exempt));
                by_object.entry(object.reference()).or_default().push(annotation);
            }
        }
        findings.into_iter().partition(|finding| {
            let mut is_silenced = self.by_config(finding);
            let finding = with_workloads(finding, &cluster.outcome);
            let places = finding.locations.iter();
            let nearby = places.filter_map(|place| by_object.get(&place.object)).flatten();
            for annotation in nearby.filter(|annotation| annotation.covers(&finding)) {
                self.annotations.entry(annotation.span).and_modify(|(_, used)| *used = true);
                is_silenced = true;
            }
            is_silenced
        })
    }

    pub fn by_config(&mut self, finding: &Finding) -> bool {
        let tables = &self.project.config.ignores;
        if tables.is_empty() {
            return false;
        }
        let sources = finding.locations.iter().filter_map(|location| Some(location.span?.source));
        let paths: HashMap<SourceId, PathBuf> =
            sources.filter_map(|source| Some((source, self.project.path_of(source)?))).collect();
        let path_of = |location: &Location| Some(paths.get(&location.span?.source)?.as_path());
        let covering: Vec<usize> =
            (0..tables.len()).filter(|&index| tables[index].covers(finding, path_of)).collect();
        self.used_tables.extend(&covering);
        !covering.is_empty()
    }

    /// A warning for each. An `[[ignore]]` is judged only by a run that sees the whole project.
    pub fn unused(self) -> Vec<Finding> {
        let annotations =
            self.annotations.into_values().filter(|(_, used)| !used).map(|(annotation, _)| {
                if annotation.has_reason {
                    return unused(Some(&annotation.rule), &annotation.object, annotation.span);
                }
                let rule = &annotation.rule;
                let message = format!("the ignore for {rule} has no reason, so it does not apply");
                Finding::warning(RULE, message)
                    .at(&annotation.object, annotation.span, "")
                    .help("say in the annotation's value why the finding is acceptable")
            });
        let project = self.project;
        let tables = project.config.ignores.iter().enumerate();
        let tables =
            tables.filter(|(index, _)| project.is_whole && !self.used_tables.contains(index));
        let tables = tables.filter_map(|(_, table)| {
            let source = &project.input.file(project.config_source?)?.source;
            let span = Span {
                source: source.id(),
                start: table.written().start.try_into().ok()?,
                end: table.written().end.try_into().ok()?,
            };
            Some(unused(table.rule(), &ObjectRef::new("File", None, source.name()), Some(span)))
        });
        annotations.chain(tables).collect()
    }
}

/// As for the operator, the annotations of a running pod's workload and resource cover the pod.
fn with_workloads(finding: &Finding, Judgement { facts, expansion, .. }: &Judgement) -> Finding {
    let workloads = finding.locations.iter().filter_map(|place| facts.workload_of(&place.object));
    let parties = workloads.flat_map(|workload| [workload, expansion.owner(workload)]);
    parties.fold(finding.clone(), |finding, party| finding.at(party, None, ""))
}

fn unused(rule: Option<&str>, object: &ObjectRef, span: Option<Span>) -> Finding {
    let (message, help) = match rule {
        Some(rule) if rule.parse::<Rule>().is_err() => {
            (format!("there is no rule `{rule}` to ignore"), "`portwarden explain` lists the rules")
        }
        Some(rule) => (format!("the ignore for {rule} silences nothing"), "remove it"),
        None => ("the ignore silences nothing".to_owned(), "remove it"),
    };
    Finding::warning(RULE, message).at(object, span, "").help(help)
}
