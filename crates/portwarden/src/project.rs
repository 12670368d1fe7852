//! The input together with its `portwarden.toml`, and which of it meets in one cluster.

mod applications;
mod assemble;
mod clusters;
mod config;
mod groups;
mod relocate;
mod renderer;
mod unchecked;
mod variants;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::ensure;
use portwarden_engine::{Assumptions, Config, products};
use portwarden_manifest::Object;
use portwarden_model::{ObjectRef, SourceId};
use portwarden_render::Values;

pub use clusters::Cluster;
pub use config::config_here;

use self::assemble::Assembly;
use self::config::{Root, read_config};
use self::groups::Group;
use crate::input::{self, Input, Origin};
use crate::live::{self, Live};
use crate::progress::Progress;

#[derive(Clone, clap::Args)]
#[group(id = "project")]
pub struct Args {
    #[command(flatten)]
    pub input: input::Args,

    /// The configuration [default: the nearest portwarden.toml at or above the first path]
    #[arg(long, value_name = "FILE", env = "PORTWARDEN_CONFIG")]
    pub config: Option<PathBuf>,

    /// The operator that runs VMAgent, VMCluster and the like [default: upstream; `render` always assumes portwarden]
    #[arg(long, value_enum, value_name = "OPERATOR", env = "PORTWARDEN_VM_OPERATOR")]
    vm_operator: Option<Operator>,

    /// Judge resources as Portwarden would run them after `install --with PART`, and not as their own operator would
    #[arg(long, value_delimiter = ',', value_name = "PART", value_parser = foreign_parts(), env = "PORTWARDEN_WITH")]
    with: Vec<String>,

    /// Read the live cluster too, as if the paths were applied to it
    #[arg(long, help_heading = "Cluster")]
    cluster: bool,

    #[command(flatten)]
    live: live::Args,

    /// The paths are an earlier revision's, which need not have every cluster of the configuration.
    #[arg(skip)]
    pub is_earlier: bool,
}

impl Args {
    /// `input` as it would be applied to the live cluster.
    pub fn over_cluster(input: input::Args, live: live::Args) -> Self {
        Self {
            input,
            config: None,
            vm_operator: None,
            with: Vec::new(),
            cluster: true,
            live,
            is_earlier: false,
        }
    }
}

fn foreign_parts() -> clap::builder::PossibleValuesParser {
    products::parts().filter(|(_, part)| !part.is_native).map(|(table, _)| table.name).into()
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Operator {
    Upstream,
    Portwarden,
}

pub struct Project {
    pub input: Input,
    /// With `--cluster`.
    pub live: Option<Live>,
    pub config: Config,
    pub assumptions: Assumptions,
    /// Those of `--values`.
    pub values: Values,
    /// The text of `portwarden.toml`, if there is one.
    pub config_source: Option<SourceId>,
    /// The input holds everything beside and below `portwarden.toml`.
    pub is_whole: bool,
    /// What Flux and Argo CD would apply has been rendered.
    follows_applications: bool,
    groups: Vec<Group>,
    root: Root,
    /// The canonical top of the repository.
    repository: PathBuf,
}

impl Project {
    /// With all that Flux and Argo CD would apply. What comes through standard input has been rendered already.
    pub fn load(args: &Args) -> anyhow::Result<Self> {
        let mut project = Self::read(args, !args.input.reads_stdin())?;
        project.read_cluster(args)?;
        Ok(project)
    }

    /// Does nothing without `--cluster`. What is read depends on the assumptions.
    pub fn read_cluster(&mut self, args: &Args) -> anyhow::Result<()> {
        if args.cluster {
            let files: Vec<_> = self.input.objects().collect();
            let files = (!args.input.paths.is_empty()).then_some(files.as_slice());
            let live = Live::read(&args.live, files, &self.config.settings, &self.assumptions)?;
            self.live = Some(live);
        }
        Ok(())
    }

    /// Only the files, charts and kustomizations themselves.
    pub fn from_files(args: &Args) -> anyhow::Result<Self> {
        Self::read(args, false)
    }

    fn read(args: &Args, follows_applications: bool) -> anyhow::Result<Self> {
        ensure!(
            args.cluster || !args.live.is_given(),
            "--namespace, --context and --kubeconfig need --cluster"
        );
        let mut wanted = args.input.clone();
        if wanted.paths.is_empty() && !args.cluster {
            wanted.paths.push(".".into());
        }
        let first = wanted.paths.first().map_or(Path::new("."), PathBuf::as_path);
        let (root, config_path) = Root::find(args.config.as_deref(), first)?;
        let (config, text) = config_path.as_deref().map(read_config).transpose()?.unzip();
        let config = config.unwrap_or_default();

        let excluded = |path: &Path| {
            config.exclude.iter().any(|pattern| pattern.matches(&root.relative(path)))
        };
        let mut input = Input::load(&wanted, &excluded)?;
        let config_source =
            config_path.zip(text).map(|(path, text)| input.attach(&path, text)).transpose()?;
        let holds_root = |path: &PathBuf| root.relative(path).iter().all(|part| part == "..");
        let is_whole = !args.cluster && input.paths.iter().any(holds_root);

        let progress = Arc::new(Progress::default());
        let renderer = renderer::new(&args.input.rendering, &config, &root, &progress)?;
        let values = input::rendering::values(&wanted.values, &renderer)?;
        let assembly = Assembly::new(&mut input, &config, &root, &renderer, values.clone());
        let (groups, repository) =
            assembly.run(follows_applications, is_whole && !args.is_earlier)?;
        drop(progress);

        let named = products::all()
            .map(|table| table.name)
            .filter(|name| args.with.iter().any(|part| part == name));
        let by_flag = (args.vm_operator == Some(Operator::Portwarden)).then_some("victoriametrics");
        let assumptions = Assumptions {
            taken_over: named.chain(by_flag).collect(),
            environment: products::defaults_among(std::env::vars_os()),
            chart: args.input.release.options(),
            ..Assumptions::default()
        };
        Ok(Self {
            input,
            live: None,
            config,
            assumptions,
            values,
            config_source,
            is_whole,
            follows_applications,
            groups,
            root,
            repository,
        })
    }

    /// With the cache and the sources that the project was loaded with. It shows no progress.
    pub fn renderer(&self, args: &Args) -> anyhow::Result<portwarden_render::Renderer> {
        renderer::new(&args.input.rendering, &self.config, &self.root, &Arc::default())
    }

    /// The name by which findings know an object of the input.
    pub fn reference_of(&self, object: &Object) -> ObjectRef {
        self.live.as_ref().map_or_else(|| object.reference().clone(), |live| live.place(object))
    }

    /// The path by which the configuration knows a file.
    pub fn path_of(&self, source: SourceId) -> Option<PathBuf> {
        let file = self.input.file(source).filter(|file| !matches!(file.origin, Origin::Stdin))?;
        Some(self.root.relative(Path::new(file.source.name())))
    }
}
