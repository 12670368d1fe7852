//! `portwarden render --diff --cluster`. It compares plain objects, so it serves every kind that renders to them.

mod pods;
mod ports;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Write;

use portwarden_check::{Facts, Settings};
use portwarden_engine::{Expansion, is_expanded};
use portwarden_manifest::Object;
use portwarden_model::{Finding, ObjectRef, Severity};

use self::pods::PodChanges;
use self::ports::{Move, Ports};
use crate::exit::Exit;
use crate::live::controller::Version;
use crate::live::{Judgement, Live, Overlay};
use crate::output;
use crate::project::Project;
use crate::report::{self, count, inert, text};
use crate::review::Review;

/// What a change does to one plain object.
struct Effect {
    moves: Vec<Move>,
    pods: PodChanges,
}

/// What a caller knows of the change besides.
#[derive(Default)]
pub struct Remarks {
    /// By resource.
    pub lines: BTreeMap<ObjectRef, Vec<String>>,
    pub refusals: Vec<Finding>,
}

pub fn run(project: &Project, remarks: Remarks) -> anyhow::Result<Exit> {
    let clusters = project.clusters();
    let mut findings = Review::of(project, &clusters).into_faults();
    findings.extend(remarks.refusals);
    let mut report = String::new();
    for cluster in &clusters {
        let (Judgement { expansion, facts, overlay: Some(overlay), .. }, Some(live)) =
            (&cluster.outcome, &project.live)
        else {
            continue;
        };
        // The operator refuses these whether or not they are ignored.
        for refusal in &expansion.refusals {
            if findings.iter().all(|known| known.message != refusal.message) {
                findings.push(refusal.clone());
            }
        }
        let effects = effects(live, overlay, facts, &project.config.settings);
        if clusters.len() > 1 {
            let _ = writeln!(report, "Cluster {}", inert::line(&cluster.name));
        }
        let refused = refused(&findings, expansion, overlay);
        report += &describe(&effects, &remarks.lines, &refused, expansion);
        for (resource, note) in &expansion.notes {
            if overlay.changed.iter().any(|object| expansion.owner(object.reference()) == resource)
            {
                output::note(&format!("{resource}: {note}"));
            }
        }
    }
    output::stderr(&text::findings(&findings, &project.input));
    output::stderr(&report::unchecked_list(&project.unchecked(&clusters)));
    output::data(&report)?;
    let fails = findings.iter().any(|finding| finding.severity == Severity::Error)
        || clusters.iter().any(|cluster| !cluster.outcome.expansion.templated.is_empty());
    Ok(if fails { Exit::Findings } else { Exit::Fine })
}

fn by_name(objects: &[Object]) -> HashMap<&ObjectRef, &Object> {
    objects.iter().map(|object| (object.reference(), object)).collect()
}

fn effects(
    live: &Live,
    overlay: &Overlay,
    facts: &Facts,
    settings: &Settings,
) -> BTreeMap<ObjectRef, Effect> {
    let old_ports = Ports::of(&overlay.before, &Facts::gather(&overlay.before, settings));
    let new_ports = Ports::of(&overlay.after, facts);
    // Ports are those of repaired pods, but it is the stored template whose change restarts them.
    let before = by_name(&live.objects);
    let mut after = before.clone();
    after.extend(by_name(&overlay.changed));
    after.retain(|object, _| !overlay.removed.contains(object));
    // An object that stays as it is may read its port from a ConfigMap, or its template from a Deployment, that does not.
    let all: BTreeSet<&ObjectRef> = before.keys().chain(after.keys()).copied().collect();
    let effect = |object: &ObjectRef| {
        let moves = old_ports.moves_to(&new_ports, object);
        let [old, new] = [&before, &after].map(|all| Version::of(object, all));
        let mut pods = PodChanges::between(old, new);
        let has_pods = old.and(new).is_some() && object.kind != "Service";
        if has_pods && !moves.is_empty() && !pods.is_updated {
            pods.lines.push("restarts no pod, so each keeps its ports until it next starts".into());
        }
        (!moves.is_empty() || !pods.lines.is_empty())
            .then(|| (object.clone(), Effect { moves, pods }))
    };
    all.into_iter().filter_map(effect).collect()
}

/// The changing resources that an error is about.
fn refused(findings: &[Finding], expansion: &Expansion, overlay: &Overlay) -> BTreeSet<ObjectRef> {
    let written =
        overlay.changed.iter().filter(|object| is_expanded(object)).map(Object::reference);
    let rendered = overlay.changed.iter().filter_map(|object| {
        Some(expansion.owner(object.reference())).filter(|owner| *owner != object.reference())
    });
    let unrendered =
        expansion.refusals.iter().flat_map(|refusal| &refusal.locations).map(|place| &place.object);
    let changing: BTreeSet<_> = written.chain(rendered).chain(unrendered).collect();
    // The operator does apply a resource that only lacks some of what it selects.
    let is_omission = |finding: &Finding| {
        expansion.omissions.iter().any(|omission| omission.message == finding.message)
    };
    let errors = findings
        .iter()
        .filter(|finding| finding.severity == Severity::Error && !is_omission(finding));
    let blamed = errors.flat_map(|finding| &finding.locations).map(|place| &place.object);
    blamed.filter(|object| changing.contains(object)).cloned().collect()
}

fn describe(
    effects: &BTreeMap<ObjectRef, Effect>,
    remarks: &BTreeMap<ObjectRef, Vec<String>>,
    refused: &BTreeSet<ObjectRef>,
    expansion: &Expansion,
) -> String {
    let refusal = || vec!["is refused, so what runs stays as it is".to_owned()];
    let mut lines: BTreeMap<_, _> = refused.iter().map(|resource| (resource, refusal())).collect();
    for (resource, remarks) in remarks {
        lines.entry(resource).or_insert_with(|| remarks.clone());
    }
    let (mut moved, mut restarted) = (0, 0);
    for (object, Effect { moves, pods }) in effects {
        let owner = expansion.owner(object);
        if refused.contains(owner) {
            continue;
        }
        moved += moves.iter().filter(|change| change.has_successor).count();
        restarted += pods.restarted;
        let part = if owner == object {
            String::new()
        } else {
            format!("{} {}: ", object.kind, object.name)
        };
        let words = moves.iter().map(|change| &change.text).chain(&pods.lines);
        lines.entry(owner).or_default().extend(words.map(|words| format!("{part}{words}")));
    }
    let mut text = String::new();
    for (owner, lines) in lines {
        let _ = writeln!(text, "{}", inert::line(&owner.to_string()));
        for line in lines {
            let _ = writeln!(text, "  {}", inert::line(&line));
        }
    }
    let refusals = match refused.len() {
        0 => String::new(),
        number => format!(" ({} refused)", count(number, "resource")),
    };
    let (moved, restarted) = (count(moved, "port"), count(restarted, "pod"));
    format!("{text}The change moves {moved} and restarts {restarted}{refusals}.\n")
}
