//! Divides the input into the clusters that are each checked alone.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::ensure;
use portwarden_manifest::{Object, redefinitions};
use portwarden_model::SourceId;
use rayon::prelude::*;

use super::{Project, variants};
use crate::input::{Input, Unit, UnitKind, normalize};
use crate::live::Judgement;

/// A name, and the units that it stands for.
type Group<'a> = (String, Vec<&'a Unit>);

/// Units that are applied together, checked.
pub struct Cluster<'a> {
    /// Empty when nothing sets it apart.
    pub name: String,
    pub units: Vec<&'a Unit>,
    /// In the order given.
    pub objects: Vec<&'a Object>,
    /// Objects that a later one of the same name replaces, as it would in `kubectl apply`.
    pub replaced: Vec<&'a Object>,
    pub outcome: Judgement,
}

impl<'a> Cluster<'a> {
    fn check((name, units): Group<'a>, project: &'a Project) -> Self {
        let Project { input, live, config, assumptions, .. } = project;
        let all: Vec<_> = units.iter().flat_map(|unit| input.objects_in(&unit.files)).collect();
        let mut earlier = HashSet::new();
        for copies in redefinitions(&all) {
            earlier.extend(copies.into_iter().rev().skip(1));
        }
        let replaced = earlier.iter().map(|&position| all[position]).collect();
        let last = (0..all.len()).filter(|position| !earlier.contains(position));
        let objects: Vec<_> = last.map(|position| all[position]).collect();
        let outcome = match live {
            Some(live) => Judgement::of(&objects, live, config, assumptions),
            None => Judgement::offline(&objects, config, assumptions),
        };
        Self { name, units, objects, replaced, outcome }
    }

    /// Its objects, and under `--cluster` the live ones that they leave.
    pub fn documents(&self) -> Vec<&Object> {
        let overlay = self.outcome.overlay.as_ref();
        overlay.map_or_else(|| self.objects.clone(), |overlay| overlay.documents.iter().collect())
    }

    /// Its units that hold this file, or are built from it.
    pub fn readers(&self, source: SourceId) -> impl Iterator<Item = &'a Unit> {
        let units = self.units.iter().copied();
        units.filter(move |unit| unit.files.contains(&source) || unit.built_from.contains(&source))
    }
}

impl Project {
    /// Checks each cluster.
    pub fn clusters(&self) -> anyhow::Result<Vec<Cluster<'_>>> {
        Ok(self.groups()?.into_par_iter().map(|group| Cluster::check(group, self)).collect())
    }

    /// The configured clusters, then those inferred from the remaining paths.
    fn groups(&self) -> anyhow::Result<Vec<Group<'_>>> {
        let (mut clusters, mut placed) = (Vec::new(), HashSet::new());
        let units = self.input.units.iter().filter(|_| !self.config.clusters.is_empty());
        let paths: Vec<_> = units.map(|unit| (unit, self.root.relative(&unit.path))).collect();
        for cluster in &self.config.clusters {
            let is_member = |path| cluster.paths.iter().any(|pattern| pattern.matches(path));
            let members: Vec<_> =
                paths.iter().filter(|(_, path)| is_member(path)).map(|(unit, _)| *unit).collect();
            ensure!(
                !members.is_empty() || !self.is_whole,
                "no path of the cluster `{}` in portwarden.toml holds a manifest",
                cluster.name
            );
            placed.extend(members.iter().map(|unit| &unit.path));
            clusters.extend((!members.is_empty()).then(|| (cluster.name.clone(), members)));
        }
        let has_objects = |unit: &&Unit| self.input.objects_in(&unit.files).next().is_some();
        let unplaced = self.input.units.iter().filter(|unit| !placed.contains(&unit.path));
        let rest: Vec<_> = unplaced.filter(has_objects).collect();
        clusters.extend(infer(&rest, &self.input));
        if clusters.is_empty() && self.live.is_some() {
            clusters.push(Group::default());
        }
        Ok(clusters)
    }
}

fn infer<'a>(units: &[&'a Unit], input: &Input) -> Vec<Group<'a>> {
    let paths: Vec<PathBuf> = units.iter().map(|unit| normalize(&unit.path)).collect();
    let paths: Vec<&Path> = paths.iter().map(PathBuf::as_path).collect();
    // Two charts in one repository need not ever be installed together.
    let standalone: Vec<usize> = (0..units.len())
        .filter(|&index| units[index].kind == UnitKind::Chart && !units[index].named)
        .collect();
    let groups = variants::group(&paths, &duplicates(units, input), &standalone);
    groups
        .into_iter()
        .map(|(name, members)| (name, members.iter().map(|&index| units[index]).collect()))
        .collect()
}

/// Sets of units that define one object, or that are built from one base.
fn duplicates(units: &[&Unit], input: &Input) -> Vec<Vec<usize>> {
    if units.len() < 2 {
        return Vec::new();
    }
    let (mut objects, mut unit_of) = (Vec::new(), Vec::new());
    let mut bases = HashMap::<SourceId, Vec<usize>>::new();
    for (index, unit) in units.iter().enumerate() {
        objects.extend(input.objects_in(&unit.files).filter(|object| affects_ports(object)));
        unit_of.resize(objects.len(), index);
        let holds_ports =
            |&id: &SourceId| input.file(id).is_some_and(|file| file.objects.iter().any(has_ports));
        for id in unit.built_from.iter().copied().filter(holds_ports) {
            bases.entry(id).or_default().push(index);
        }
    }
    // Every application may bring its own copy of one pull secret.
    let compete = |&[a, b]: &[usize; 2]| {
        unit_of[a] != unit_of[b] && (has_ports(objects[a]) || !are_equal(objects[a], objects[b]))
    };
    let redefined = redefinitions(&objects)
        .into_iter()
        .filter(|copies| copies.array_windows().any(compete))
        .map(|copies| copies.into_iter().map(|position| unit_of[position]).collect());
    let mut duplicates: Vec<Vec<usize>> = redefined.chain(bases.into_values()).collect();
    duplicates.iter_mut().for_each(Vec::dedup);
    duplicates
}

pub(super) fn are_equal(a: &Object, b: &Object) -> bool {
    a.root().to_json() == b.root().to_json()
}

fn has_ports(object: &Object) -> bool {
    matches!(
        (object.group(), object.kind()),
        ("", "Pod" | "ReplicationController" | "Service")
            | ("apps" | "batch" | "portwarden.dev", _)
    ) || portwarden_engine::products::holds_values(object)
}

pub(super) fn affects_ports(object: &Object) -> bool {
    has_ports(object)
        || matches!(
            object.kind(),
            "ConfigMap"
                | "HTTPRoute"
                | "Ingress"
                | "NetworkPolicy"
                | "Node"
                | "PodMonitor"
                | "Secret"
                | "ServiceMonitor"
        )
}
