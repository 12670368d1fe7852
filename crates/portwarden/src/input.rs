//! From the paths on the command line to parsed files.

pub mod chart;
mod discover;
mod file;
pub mod gap;
pub mod kustomize;
mod load;
mod path;
pub mod rendering;
mod texts;
pub mod unchecked;
mod unit;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use portwarden_manifest::Object;
use portwarden_model::{Finding, Page, SourceId};

pub use discover::has_manifest_extension;
pub use file::{File, Origin, read, read_source};
pub use path::{directory_of, display, normalize, relative_to};
pub use texts::Output;
pub use unchecked::Unchecked;
pub use unit::{Unit, UnitKind};

/// The manual pages of the rules about input that cannot be used.
pub const RULES: &[Page] = &[file::PAGE, unchecked::PAGE];

#[derive(Clone, Default, clap::Args)]
#[group(id = "input")]
pub struct Args {
    /// Files, directories, charts or kustomizations; `-` is standard input [default: `.`, or none with --cluster]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,

    /// A values file for the Helm charts; may be repeated
    #[arg(long, value_name = "FILE")]
    pub values: Vec<PathBuf>,

    /// Read the files as this chart's values; later ones override
    #[arg(long, value_enum)]
    chart: Option<chart::Chart>,

    #[command(flatten)]
    pub release: chart::Release,

    #[command(flatten)]
    pub rendering: rendering::Args,

    /// Standard input, if it has been read already.
    #[arg(skip)]
    stdin: Option<Vec<u8>>,
    #[arg(skip)]
    stdin_name: Option<&'static str>,
}

impl Args {
    pub fn of_values(chart: chart::Chart, paths: Vec<PathBuf>) -> Self {
        Self { paths, chart: Some(chart), ..Self::default() }
    }
}

/// Everything that was read.
#[derive(Default)]
pub struct Input {
    /// Indexed by [`SourceId`].
    pub files: Vec<File>,
    pub units: Vec<Unit>,
    /// The paths on the command line.
    pub paths: Vec<PathBuf>,
    /// What was skipped without being an error.
    pub skipped: Vec<Unchecked>,
    /// What could not be read or rendered.
    pub gaps: Vec<gap::Gap>,
    pub applications: Applications,
    /// The files that rendered text may be traced to, by their canonical paths.
    traced: HashMap<PathBuf, SourceId>,
}

/// How many of the objects of Flux and Argo CD were rendered in full.
#[derive(Clone, Copy, Default, serde::Serialize)]
pub struct Applications {
    pub rendered: usize,
    pub not_rendered: usize,
}

impl Input {
    pub fn file(&self, id: SourceId) -> Option<&File> {
        self.files.get(id.0 as usize)
    }

    pub fn objects_in<'a>(&'a self, files: &'a [SourceId]) -> impl Iterator<Item = &'a Object> {
        files.iter().filter_map(|&id| self.file(id)).flat_map(|file| &file.objects)
    }

    /// All objects, in the order given.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.units.iter().flat_map(|unit| self.objects_in(&unit.files))
    }

    /// The files of all units, each once.
    fn judged_files(&self) -> impl Iterator<Item = &File> {
        let mut seen = HashSet::new();
        let ids = self.units.iter().flat_map(|unit| &unit.files);
        ids.filter(move |id| seen.insert(**id)).filter_map(|&id| self.file(id))
    }

    /// A finding for all that could not be read or rendered, and for each document that kubectl could not read either.
    pub fn unreadable(&self) -> Vec<Finding> {
        let documents = self.judged_files().flat_map(|file| &file.unreadable).cloned();
        documents.chain(self.gaps.iter().filter_map(gap::Gap::finding)).collect()
    }

    /// The paths and documents that gave no objects although they may define some.
    pub fn unchecked(&self) -> impl Iterator<Item = Unchecked> {
        let documents = self.judged_files().flat_map(|file| &file.unchecked);
        let gaps = self.gaps.iter().map(|gap| gap.unchecked(&self.files));
        self.skipped.iter().chain(documents).cloned().chain(gaps)
    }
}
