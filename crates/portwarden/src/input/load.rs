//! Renders what was found, then parses it all.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use portwarden_model::SourceId;
use rayon::prelude::*;

use super::discover::{Entry, Found, STDIN, discover};
use super::file::{self, File, Origin, Role};
use super::kustomize::Recipe;
use super::tool::Failure;
use super::{Args, Input, Unchecked, Unit, UnitKind, display, helm};

/// An entry, after any program has run on it.
enum Prepared {
    File,
    Chart(Result<Vec<u8>, Failure>),
    Kustomization(Result<Vec<u8>, Failure>, Recipe),
}

/// A file to parse.
struct Job {
    name: String,
    origin: Origin,
    role: Role,
    /// `None` for a file that is yet to be read from disk.
    bytes: Option<Vec<u8>>,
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
        let input = load(args, discover(&args.paths, excluded)?)?;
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

fn load(args: &Args, found: Found) -> anyhow::Result<Input> {
    for file in &args.values {
        std::fs::metadata(file).with_context(|| format!("cannot read {}", display(file)))?;
    }
    let prepare = |(entry, recipe): (Entry, Option<Recipe>)| {
        let prepared = match recipe {
            Some(recipe) => {
                Prepared::Kustomization(recipe.build(&entry.path, args.remote_bases), recipe)
            }
            None if entry.kind == UnitKind::Chart => {
                Prepared::Chart(helm::render(&entry.path, &args.values))
            }
            None => Prepared::File,
        };
        (entry, prepared)
    };
    let prepared: Vec<_> = without_bases(found.entries).into_par_iter().map(prepare).collect();

    let mut plan = Plan {
        skipped: found.skipped,
        unread: found.unreadable,
        stdin: args.stdin.clone(),
        ..Plan::default()
    };
    for (entry, prepared) in prepared {
        let chart = args.chart.filter(|_| entry.named && entry.kind == UnitKind::File);
        let first = plan.jobs.len();
        plan.add(entry, prepared)?;
        if let Some(chart) = chart {
            plan.jobs.iter_mut().skip(first).for_each(|job| job.role = Role::Values(chart));
        }
    }
    let files = plan.jobs.into_par_iter().enumerate().map(|(index, job)| job.run(source_id(index)));
    let mut files: Vec<_> = files.collect::<anyhow::Result<_>>()?;
    for (path, reason) in plan.unread {
        let (id, name) = (source_id(files.len()), display(&path));
        files.push(File::unread(id, &name, Origin::Disk(path), reason)?);
    }
    Ok(Input { files, units: plan.units, paths: args.paths.clone(), skipped: plan.skipped })
}

fn read_stdin() -> anyhow::Result<Vec<u8>> {
    file::read_limited(io::stdin().lock(), 0).context("cannot read standard input")
}

fn source_id(index: usize) -> SourceId {
    SourceId(u32::try_from(index).unwrap_or(u32::MAX))
}

/// Bases, patches and the like are checked through the kustomizations that use them.
fn without_bases(entries: Vec<Entry>) -> Vec<(Entry, Option<Recipe>)> {
    let with_recipe = |entry: Entry| {
        let recipe = (entry.kind == UnitKind::Kustomization).then(|| Recipe::read(&entry.path));
        (entry, recipe)
    };
    let mut entries: Vec<_> = entries.into_iter().map(with_recipe).collect();
    let recipes = entries
        .iter()
        .filter_map(|(entry, recipe)| Some((entry.path.canonicalize().ok()?, recipe.as_ref()?)));
    let recipes: HashMap<PathBuf, &Recipe> = recipes.collect();
    // Kustomizations that include each other stay, so that their failure is seen.
    let used: HashSet<PathBuf> = (recipes.iter())
        .flat_map(|(user, recipe)| {
            recipe
                .used
                .iter()
                .filter(|&used| recipes.get(used).is_none_or(|other| !other.used.contains(user)))
        })
        .cloned()
        .collect();
    entries.retain(|(entry, recipe)| {
        let is_used =
            !used.is_empty() && entry.path.canonicalize().is_ok_and(|real| used.contains(&real));
        !is_used && (entry.named || !recipe.as_ref().is_some_and(|recipe| recipe.is_component))
    });
    entries
}

#[derive(Default)]
struct Plan {
    jobs: Vec<Job>,
    /// A file is parsed once, however many links and overlays lead to it.
    on_disk: HashMap<PathBuf, SourceId>,
    units: Vec<Unit>,
    skipped: Vec<Unchecked>,
    /// The paths that could not be read or rendered, and why.
    unread: Vec<(PathBuf, String)>,
    stdin: Option<Vec<u8>>,
}

impl Plan {
    fn add(&mut self, entry: Entry, prepared: Prepared) -> anyhow::Result<()> {
        let path = &entry.path;
        let (files, built_from) = match prepared {
            Prepared::File if path == Path::new(STDIN) => (self.stdin()?, Vec::new()),
            Prepared::File => (
                vec![self.disk(path, if entry.named { Role::Manifest } else { Role::Candidate })],
                Vec::new(),
            ),
            Prepared::Chart(Ok(output)) => self.chart(path, output),
            Prepared::Kustomization(Ok(output), recipe) => {
                let mut built_from = self.all(&recipe.resources, Role::Manifest);
                built_from.extend(self.all(&recipe.patches, Role::Patch));
                (vec![self.memory(display(path), Origin::Kustomize, output)], built_from)
            }
            Prepared::Kustomization(Err(failure), recipe)
                if !recipe.transforms && !recipe.resources.is_empty() =>
            {
                let reason = format!("{failure} (its local files were checked)");
                // A mere list of files that are all here needs no kubectl.
                if matches!(failure, Failure::NoProgram(_)) && !recipe.has_absent {
                    self.skipped.push(Unchecked::path(path, reason));
                } else {
                    self.unread.push((path.clone(), reason));
                }
                (self.all(&recipe.resources, Role::Manifest), Vec::new())
            }
            Prepared::Chart(Err(reason)) | Prepared::Kustomization(Err(reason), _) => {
                if entry.named {
                    bail!("cannot render {}: {reason}", display(path));
                }
                self.unread.push((path.clone(), reason.to_string()));
                return Ok(());
            }
        };
        let Entry { path, kind, named } = entry;
        self.units.push(Unit { path, kind, named, files, built_from });
        Ok(())
    }

    fn stdin(&mut self) -> anyhow::Result<Vec<SourceId>> {
        let bytes = self.stdin.take().map_or_else(read_stdin, Ok)?;
        ensure!(!bytes.is_empty(), "standard input is empty");
        let Some(templates) = helm::split(&bytes) else {
            return Ok(vec![self.memory("<stdin>".to_owned(), Origin::Stdin, bytes)]);
        };
        Ok(templates
            .into_iter()
            .map(|(name, text)| self.memory(name.to_owned(), Origin::Template(None), text.into()))
            .collect())
    }

    fn chart(&mut self, chart: &Path, output: Vec<u8>) -> (Vec<SourceId>, Vec<SourceId>) {
        let Some(templates) = helm::split(&output) else {
            return (vec![self.memory(display(chart), Origin::Template(None), output)], Vec::new());
        };
        let rendered = templates.into_iter().map(|(name, text)| {
            let path = helm::template_path(chart, name);
            let template = path.is_file().then(|| self.disk(&path, Role::Text));
            self.memory(display(&path), Origin::Template(template), text.into())
        });
        (rendered.collect(), Vec::new())
    }

    fn all(&mut self, paths: &[PathBuf], role: Role) -> Vec<SourceId> {
        paths.iter().map(|path| self.disk(path, role)).collect()
    }

    fn disk(&mut self, path: &Path, role: Role) -> SourceId {
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        *self.on_disk.entry(real).or_insert_with(|| {
            let origin = Origin::Disk(path.to_owned());
            self.jobs.push(Job { name: display(path), origin, role, bytes: None });
            source_id(self.jobs.len() - 1)
        })
    }

    fn memory(&mut self, name: String, origin: Origin, bytes: Vec<u8>) -> SourceId {
        self.jobs.push(Job { name, origin, role: Role::Manifest, bytes: Some(bytes) });
        source_id(self.jobs.len() - 1)
    }
}

impl Job {
    fn run(self, id: SourceId) -> anyhow::Result<File> {
        let bytes = match &self.origin {
            Origin::Disk(path) => file::read(path),
            _ => Ok(self.bytes.unwrap_or_default()),
        };
        File::new(id, &self.name, self.origin, self.role, bytes)
    }
}
