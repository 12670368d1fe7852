//! `portwarden import`

use std::path::PathBuf;

use anyhow::bail;
use portwarden_engine::Assumptions;
use portwarden_manifest::Object;
use portwarden_model::{Finding, Severity};
use portwarden_product::ImportError;

use crate::{
    exit::Exit,
    input::{self, Input, chart},
    live::Judgement,
    output, project,
    report::text,
    yaml,
};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The chart whose values these are
    chart: chart::Chart,

    /// Values files, of which later ones override; or a resource or HelmRelease that holds them; `-` is standard input
    #[arg(required = true, value_name = "VALUES")]
    paths: Vec<PathBuf>,

    #[command(flatten)]
    release: chart::Release,

    /// Keep the chart's `default` external listeners
    #[arg(long)]
    with_defaults: bool,

    /// The configuration [default: the nearest portwarden.toml at or above the current directory]
    #[arg(long, value_name = "FILE", env = "PORTWARDEN_CONFIG")]
    config: Option<PathBuf>,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let config = project::config_here(args.config.as_deref())?;
    let input = Input::load(&input::Args::of_values(args.chart, args.paths.clone()), &|_| false)?;
    let report = |findings: &[Finding], exit| {
        output::stderr(&text::findings(findings, &input));
        Ok(exit)
    };
    let unreadable = input.unreadable();
    if !unreadable.is_empty() {
        return report(&unreadable, Exit::CouldNotRun);
    }
    let (objects, options) = (input.objects().collect::<Vec<_>>(), args.release.options());
    let import = match (args.chart.model.import)(&objects, &options, args.with_defaults) {
        Ok(import) => import,
        Err(ImportError::Releases(count)) => {
            bail!("the input holds {count} releases of the chart; give one")
        }
        Err(ImportError::Refused(refusals)) => return report(&refusals, Exit::Findings),
    };
    // What the operator would refuse.
    let objects: Vec<_> = import.objects.iter().map(Object::from_json).collect();
    let objects: Vec<_> = objects.iter().collect();
    let mut errors = Judgement::offline(&objects, &config, &Assumptions::default()).findings;
    errors.retain(|finding| finding.severity == Severity::Error);
    if !errors.is_empty() {
        return report(&errors, Exit::Findings);
    }
    for note in &import.notes {
        output::note(note);
    }
    output::data(&yaml::stream(&import.objects)?)?;
    Ok(Exit::Fine)
}
