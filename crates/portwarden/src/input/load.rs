//! Renders what was found, then parses it all.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use portwarden_model::SourceId;
use rayon::prelude::*;

use super::discover::{Found, STDIN, discover};
use super::file::{self, File, Origin, Role};
use super::kustomize::Recipe;
use super::tool::Failure;
use super::{Args, Input, Unchecked, Unit, UnitKind, display, helm};

/// What helm or kubectl printed.
type Output = Result<Vec<u8>, Failure>;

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

    /// Makes standard input the only path, and returns what it holds.
    pub fn take_stdin(&mut self) -> anyhow::Result<Vec<u8>> {
        self.paths = vec![STDIN.into()];
        Ok(self.stdin.insert(read_stdin()?).clone())
    }
}

impl Input {
    /// Reads and parses in parallel. In directories, paths for which `excluded` holds are left out.
    pub fn load(args: &Args, excluded: &dyn Fn(&Path) -> bool) -> anyhow::Result<Self> {
        let mut found = discover(&args.paths, excluded)?;
        for file in &args.values {
            std::fs::metadata(file).with_context(|| format!("cannot read {}", display(file)))?;
        }
        let render = |(unit, recipe): (Unit, Recipe)| {
            let output = match unit.kind {
                UnitKind::File => None,
                UnitKind::Chart => Some(helm::render(&unit.path, &args.values)),
                UnitKind::Kustomization => Some(recipe.build(&unit.path, args.remote_bases)),
            };
            (unit, recipe, output)
        };
        let units = without_bases(std::mem::take(&mut found.units));
        let mut plan = Plan { args, found, jobs: Vec::new(), on_disk: HashMap::new() };
        for (unit, recipe, output) in units.into_par_iter().map(render).collect::<Vec<_>>() {
            plan.add(unit, &recipe, output)?;
        }

        let Plan { jobs, found: Found { units, skipped, unreadable }, .. } = plan;
        let files = jobs.into_par_iter().enumerate().map(|(index, job)| job.run(source_id(index)));
        let mut files: Vec<_> = files.collect::<anyhow::Result<_>>()?;
        for (path, reason) in unreadable {
            let (id, name) = (source_id(files.len()), display(&path));
            files.push(File::unread(id, &name, Origin::Disk(path), reason)?);
        }
        let input = Self { files, units, paths: args.paths.clone(), skipped };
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

fn source_id(index: usize) -> SourceId {
    SourceId(u32::try_from(index).unwrap_or(u32::MAX))
}

/// Bases, patches and the like are checked through the kustomizations that use them.
fn without_bases(units: Vec<Unit>) -> Vec<(Unit, Recipe)> {
    let with_recipe = |unit: Unit| {
        let recipe = (unit.kind == UnitKind::Kustomization).then(|| Recipe::read(&unit.path));
        (unit, recipe.unwrap_or_default())
    };
    let mut units: Vec<_> = units.into_iter().map(with_recipe).collect();
    let users = units.iter().filter(|(_, recipe)| !recipe.used.is_empty());
    let users: HashMap<_, _> = users
        .filter_map(|(unit, recipe)| Some((unit.path.canonicalize().ok()?, &recipe.used)))
        .collect();
    let mut used = HashSet::new();
    for (user, files) in &users {
        // Kustomizations that include each other stay, so that their failure is seen.
        let is_below = |file: &&PathBuf| users.get(*file).is_none_or(|own| !own.contains(user));
        used.extend(files.iter().filter(is_below).cloned());
    }
    units.retain(|(unit, recipe)| {
        let is_used =
            !used.is_empty() && unit.path.canonicalize().is_ok_and(|real| used.contains(&real));
        !is_used && (unit.named || !recipe.is_component)
    });
    units
}

struct Plan<'a> {
    args: &'a Args,
    found: Found,
    jobs: Vec<Job>,
    /// A file is parsed once, however many links and overlays lead to it.
    on_disk: HashMap<PathBuf, SourceId>,
}

impl Plan<'_> {
    fn add(
        &mut self,
        mut unit: Unit,
        recipe: &Recipe,
        output: Option<Output>,
    ) -> anyhow::Result<()> {
        let (path, first_job) = (&unit.path, self.jobs.len());
        unit.files = match output {
            None if path == Path::new(STDIN) => self.stdin()?,
            None if unit.named => vec![self.disk(path, Role::Manifest)],
            None => vec![self.disk(path, Role::Candidate)],
            Some(Ok(output)) if unit.kind == UnitKind::Chart => self.chart(path, output),
            Some(Ok(output)) => {
                unit.built_from = self.all(&recipe.resources, Role::Manifest);
                unit.built_from.extend(self.all(&recipe.patches, Role::Patch));
                vec![self.memory(display(path), Origin::Kustomize, output)]
            }
            Some(Err(failure)) if !recipe.transforms && !recipe.resources.is_empty() => {
                let reason = format!("{failure} (its local files were checked)");
                // A mere list of files that are all here needs no kubectl.
                if matches!(failure, Failure::NoProgram(_)) && !recipe.has_absent {
                    self.found.skipped.push(Unchecked::path(path, reason));
                } else {
                    self.found.unreadable.push((path.clone(), reason));
                }
                self.all(&recipe.resources, Role::Manifest)
            }
            Some(Err(failure)) => {
                ensure!(!unit.named, "cannot render {}: {failure}", display(path));
                self.found.unreadable.push((unit.path, failure.to_string()));
                return Ok(());
            }
        };
        if let Some(chart) = self.args.chart.filter(|_| unit.named && unit.kind == UnitKind::File) {
            self.jobs[first_job..].iter_mut().for_each(|job| job.role = Role::Values(chart));
        }
        self.found.units.push(unit);
        Ok(())
    }

    fn stdin(&mut self) -> anyhow::Result<Vec<SourceId>> {
        let bytes = self.args.stdin.clone().map_or_else(read_stdin, Ok)?;
        ensure!(!bytes.is_empty(), "standard input is empty");
        let Some(templates) = helm::split(&bytes) else {
            return Ok(vec![self.memory("<stdin>".to_owned(), Origin::Stdin, bytes)]);
        };
        Ok(templates
            .into_iter()
            .map(|(name, text)| self.memory(name.to_owned(), Origin::Template(None), text.into()))
            .collect())
    }

    fn chart(&mut self, chart: &Path, output: Vec<u8>) -> Vec<SourceId> {
        let Some(templates) = helm::split(&output) else {
            return vec![self.memory(display(chart), Origin::Template(None), output)];
        };
        let rendered = templates.into_iter().map(|(name, text)| {
            let path = helm::template_path(chart, name);
            let template = path.is_file().then(|| self.disk(&path, Role::Text));
            self.memory(display(&path), Origin::Template(template), text.into())
        });
        rendered.collect()
    }

    fn all(&mut self, paths: &[PathBuf], role: Role) -> Vec<SourceId> {
        paths.iter().map(|path| self.disk(path, role)).collect()
    }

    fn disk(&mut self, path: &Path, role: Role) -> SourceId {
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        *self.on_disk.entry(real).or_insert_with(|| {
            let origin = Origin::Disk(path.to_owned());
            self.jobs.push(Job { name: display(path), origin, role, bytes: Vec::new() });
            source_id(self.jobs.len() - 1)
        })
    }

    fn memory(&mut self, name: String, origin: Origin, bytes: Vec<u8>) -> SourceId {
        self.jobs.push(Job { name, origin, role: Role::Manifest, bytes });
        source_id(self.jobs.len() - 1)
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
