//! `portwarden render`

pub mod diff;

use portwarden_engine::{Assumptions, Expansion, expand, is_expanded, products};
use portwarden_model::{Finding, Severity, names::CREDENTIALS_ANNOTATION};
use serde_json::Value;

use crate::{
    exit::Exit,
    output,
    project::{self, Project},
    report::text,
    review::Review,
    yaml,
};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    project: project::Args,

    /// Show which ports the change moves and how many pods it restarts
    #[arg(long, requires = "cluster")]
    diff: bool,

    /// The image of the reloader
    #[arg(long, env = "PORTWARDEN_SIDECAR_IMAGE", value_name = "IMAGE", default_value = portwarden_operator::DEFAULT_IMAGE)]
    sidecar_image: String,

    /// A long random salt for the hashes of Secrets, so that a changed Secret rolls its pods
    #[arg(long, env = "PORTWARDEN_SALT", hide_env_values = true, value_name = "TEXT")]
    salt: Option<String>,

    /// Assume that the cluster has the PodMonitor CRD
    #[arg(long)]
    pod_monitors: bool,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let mut project = Project::from_files(&args.project)?;
    project.assumptions = Assumptions {
        sidecar_image: args.sidecar_image.clone(),
        salt: args.salt.clone(),
        pod_monitors: args.pod_monitors,
        // As the operator does. The diff is the check before a switch, and must fail on what would be lost.
        skips_bad_children: !args.diff,
        taken_over: products::all().map(|table| table.name).collect(),
        ..project.assumptions
    };
    project.read_cluster(&args.project)?;

    let unreadable = project.input.unreadable();
    if !unreadable.is_empty() {
        output::stderr(&text::findings(&unreadable, &project.input));
        return Ok(Exit::CouldNotRun);
    }
    if args.diff {
        return diff::run(&project, diff::Remarks::default());
    }
    let expansion = match &project.live {
        Some(live) => {
            live.render(&project.input.objects().collect::<Vec<_>>(), &project.assumptions)
        }
        None => expand(project.input.objects(), &project.assumptions),
    };
    let findings = findings(&project, &expansion);
    output::stderr(&text::findings(&findings, &project.input));
    for workload in &expansion.templated {
        let name = workload.reference();
        output::error(&format!("{name} still holds a template or an encrypted value"));
    }
    if !expansion.templated.is_empty()
        || findings.iter().any(|finding| finding.severity == Severity::Error)
    {
        return Ok(Exit::Findings);
    }

    for (workload, note) in &expansion.notes {
        output::note(&format!("{workload}: {note}"));
    }
    let others = project.input.objects().filter(|object| !is_expanded(object)).count();
    if expansion.rendered.is_empty() {
        output::note("the input holds nothing to render");
    } else if others > 0 {
        output::note(&format!(
            "other objects in the input ({others}) are not printed; apply them as they are"
        ));
    }
    let mut objects = expansion.rendered;
    withhold_credentials(&mut objects);
    output::data(&yaml::stream(&objects)?)?;
    Ok(Exit::Fine)
}

/// Leaves out whole Secrets, since applying one without some of its keys would delete those keys.
fn withhold_credentials(objects: &mut Vec<Value>) {
    let holds_credentials =
        |object: &mut Value| object["metadata"]["annotations"][CREDENTIALS_ANNOTATION] == "true";
    for secret in objects.extract_if(.., holds_credentials) {
        let name = secret["metadata"]["name"].as_str().unwrap_or_default();
        let note = format!("Secret/{name} holds credentials, so only the operator writes it");
        output::note(&note);
    }
}

/// What `check` says about the `Workload`s. One that cannot be rendered at all is refused even if that is ignored.
fn findings(project: &Project, expansion: &Expansion) -> Vec<Finding> {
    if expansion.refusals.iter().any(|refusal| refusal.severity == Severity::Error) {
        return expansion.refusals.clone();
    }
    let workloads: Vec<_> = project
        .input
        .objects()
        .filter(|object| is_expanded(object))
        .map(|object| project.reference_of(object))
        .collect();
    let mut findings = Review::of(project, &project.clusters()).into_faults();
    findings.retain(|finding| {
        finding.locations.iter().any(|location| workloads.contains(&location.object))
    });
    findings
}
