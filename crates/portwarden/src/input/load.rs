//! Parses the files that were found.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use portwarden_model::SourceId;
use portwarden_render::split_output;
use rayon::prelude::*;

use super::discover::{Found, STDIN, discover};
use super::file::{self, File, Origin, Role};
use super::kustomize::Recipe;
use super::{Args, Input, Unit, UnitKind, display};

/// A file to parse.
struct Job {
    name: String,
    origin: Origin,
    role: Role,
    /// Empty for a file that is yet to be read from disk.
    bytes: Vec<u8>,
}

impl Args {
    pub fn reads_stdin(&self) -> bool {
        self.paths.iter().any(|path| path == Path::new(STDIN))
    }

    /// Reads `text` as if it came through standard input, under another name.
    pub fn of_text(name: &'static str, text: String) -> Self {
        Self {
            paths: vec![STDIN.into()],
            stdin: Some(text.into()),
            stdin_name: Some(name),
            ..Self::default()
        }
    }

    /// Makes standard input the only path, and returns what it holds.
    pub fn take_stdin(&mut self) -> anyhow::Result<Vec<u8>> {
        self.paths = vec![STDIN.into()];
        Ok(self.stdin.insert(read_stdin()?).clone())
    }
}

impl Input {
    /// Reads and parses in parallel, and renders nothing yet. In directories, `excluded` paths are left out.
    pub fn load(args: &Args, excluded: &dyn Fn(&Path) -> bool) -> anyhow::Result<Self> {
        let Found { units, skipped, unreadable } = discover(&args.paths, excluded)?;
        let mut units = without_bases(units);
        let mut jobs = Jobs::default();
        for unit in units.iter_mut().filter(|unit| unit.kind == UnitKind::File) {
            let role = args.chart.map_or(Role::Manifest, Role::Values);
            unit.files = if unit.path == Path::new(STDIN) {
                jobs.stdin(args, role)?
            } else {
                vec![jobs.disk(unit, if unit.named { role } else { Role::Candidate })]
            };
        }
        let files =
            jobs.all.into_par_iter().enumerate().map(|(index, job)| job.run(source_id(index)));
        let mut files: Vec<_> = files.collect::<anyhow::Result<_>>()?;
        for (path, reason) in unreadable {
            let (id, name) = (source_id(files.len()), display(&path));
            files.push(File::unread(id, &name, Origin::Disk(path.clone()), reason)?);
            units.push(Unit { files: vec![id], ..Unit::new(path, UnitKind::File, false) });
        }
        let input = Self { files, units, paths: args.paths.clone(), skipped, ..Self::default() };
        ensure!(
            args.chart.is_none()
                || input.objects().any(portwarden_engine::products::holds_values)
                || !input.unreadable().is_empty(),
            "--chart needs a values file; name it on the command line"
        );
        Ok(input)
    }

    /// Adds a file that is not a manifest, so that findings can point into it.
    pub fn attach(&mut self, path: &Path, bytes: Vec<u8>) -> anyhow::Result<SourceId> {
        let (id, origin) = (source_id(self.files.len()), Origin::Disk(path.to_owned()));
        self.files.push(File::new(id, &display(path), origin, Role::Text, Ok(bytes))?);
        Ok(id)
    }
}

fn read_stdin() -> anyhow::Result<Vec<u8>> {
    file::read_limited(io::stdin().lock(), 0).context("cannot read standard input")
}

pub(super) fn source_id(index: usize) -> SourceId {
    SourceId(u32::try_from(index).unwrap_or(u32::MAX))
}

/// Bases, patches and the like are checked through the kustomizations that use them.
fn without_bases(units: Vec<Unit>) -> Vec<Unit> {
    let with_recipe = |unit: Unit| {
        let recipe = (unit.kind == UnitKind::Kustomization).then(|| Recipe::read(&unit.path));
        (unit, recipe.unwrap_or_default())
    };
    let mut units: Vec<_> = units.into_par_iter().map(with_recipe).collect();
    let users = units.iter().filter(|(_, recipe)| !recipe.used.is_empty());
    let users: HashMap<_, _> =
        users.map(|(unit, recipe)| (unit.real_path(), &recipe.used)).collect();
    let mut used = HashSet::new();
    for (user, files) in &users {
        // Kustomizations that include each other stay, so that their failure is seen.
        let is_below = |file: &&PathBuf| users.get(*file).is_none_or(|own| !own.contains(user));
        used.extend(files.iter().filter(is_below).cloned());
    }
    units.retain(|(unit, recipe)| {
        let is_used = !used.is_empty() && used.contains(&unit.real_path());
        !is_used && (unit.named || !recipe.is_component)
    });
    units.into_iter().map(|(unit, _)| unit).collect()
}

#[derive(Default)]
struct Jobs {
    all: Vec<Job>,
    /// A file is parsed once, however many links lead to it.
    on_disk: HashMap<PathBuf, SourceId>,
}

impl Jobs {
    fn stdin(&mut self, args: &Args, role: Role) -> anyhow::Result<Vec<SourceId>> {
        let bytes = args.stdin.clone().map_or_else(read_stdin, Ok)?;
        ensure!(!bytes.is_empty(), "standard input is empty");
        let Some(templates) = split_output(&bytes) else {
            return Ok(vec![self.add(Job {
                name: args.stdin_name.unwrap_or("<stdin>").to_owned(),
                origin: Origin::Stdin,
                role,
                bytes,
            })]);
        };
        let jobs = templates.into_iter().map(|(name, text)| {
            self.add(Job { name: name.to_owned(), origin: Origin::Piped, role, bytes: text.into() })
        });
        Ok(jobs.collect())
    }

    fn disk(&mut self, unit: &Unit, role: Role) -> SourceId {
        *self.on_disk.entry(unit.real_path()).or_insert_with(|| {
            let origin = Origin::Disk(unit.path.clone());
            self.all.push(Job { name: display(&unit.path), origin, role, bytes: Vec::new() });
            source_id(self.all.len() - 1)
        })
    }

    fn add(&mut self, job: Job) -> SourceId {
        self.all.push(job);
        source_id(self.all.len() - 1)
    }
}

impl Job {
    fn run(self, id: SourceId) -> anyhow::Result<File> {
        let bytes = match &self.origin {
            Origin::Disk(path) => file::read(path),
            _ => Ok(self.bytes),
        };
        File::new(id, &self.name, self.origin, self.role, bytes)
    }
}

#[cfg(test)]
mod tests {
    portwarden_fuzz::targets!(helm_output);

    fn helm_output() -> portwarden_fuzz::Target {
        let seed = "---\n# Source: a/templates/b.yaml\nkind: A\n---\n# Source: a/templates/b.yaml\nkind: B\n";
        portwarden_fuzz::Target::bytes([seed], |output| {
            let lines = |text: &str| text.lines().filter(|line| line.starts_with("kind")).count();
            let kept: usize = super::split_output(output)?.values().map(|text| lines(text)).sum();
            assert_eq!(kept, lines(str::from_utf8(output).unwrap()));
            Some(kept)
        })
    }
}
