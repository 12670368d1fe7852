//! `portwarden render`

use annotate_snippets::Level;
use portwarden_engine::{Assumptions, Expansion, VmOperator, expand, is_expanded};
use portwarden_model::{Finding, Severity};

use super::check;
use crate::{
    exit::Exit,
    output,
    project::{self, Project},
    report::text,
    yaml,
};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    project: project::Args,

    /// The image of the reloader
    #[arg(long, env = "PORTWARDEN_SIDECAR_IMAGE", value_name = "IMAGE", default_value = portwarden_operator::DEFAULT_IMAGE)]
    sidecar_image: String,

    /// Assume that the cluster has the PodMonitor CRD
    #[arg(long)]
    pod_monitors: bool,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let mut project = Project::load(&args.project)?;
    project.assumptions = Assumptions {
        sidecar_image: args.sidecar_image.clone(),
        pod_monitors: args.pod_monitors,
        vm_operator: VmOperator::Portwarden,
        ..project.assumptions
    };
    let expansion = expand(project.input.objects(), &project.assumptions);

    let unreadable = project.input.unreadable();
    if !unreadable.is_empty() {
        output::stderr(&text::findings(&unreadable, &project.input));
        return Ok(Exit::CouldNotRun);
    }
    let findings = findings(&project, &expansion)?;
    output::stderr(&text::findings(&findings, &project.input));
    for workload in &expansion.templated {
        remark(
            Level::ERROR,
            &format!("{} still holds a template or an encrypted value", workload.reference()),
        );
    }
    if !expansion.templated.is_empty()
        || findings.iter().any(|finding| finding.severity == Severity::Error)
    {
        return Ok(Exit::Findings);
    }

    for (workload, note) in &expansion.notes {
        remark(Level::NOTE, &format!("{workload}: {note}"));
    }
    match project.input.objects().filter(|object| !is_expanded(object)).count() {
        _ if expansion.rendered.is_empty() => {
            remark(Level::NOTE, "the input holds nothing to render");
        }
        0 => {}
        others => remark(
            Level::NOTE,
            &format!(
                "other objects in the input ({others}) are not printed; apply them as they are"
            ),
        ),
    }
    output::data(&yaml::stream(&expansion.rendered)?)?;
    Ok(Exit::Fine)
}

/// What `check` says about the `Workload`s. One that cannot be rendered at all is refused even if that is ignored.
fn findings(project: &Project, expansion: &Expansion) -> anyhow::Result<Vec<Finding>> {
    if !expansion.refusals.is_empty() {
        return Ok(expansion.refusals.clone());
    }
    let workloads: Vec<_> = project
        .input
        .objects()
        .filter(|object| is_expanded(object))
        .map(portwarden_manifest::Object::reference)
        .collect();
    let mut findings = check::findings(project)?;
    findings.retain(|finding| {
        finding.locations.iter().any(|location| workloads.contains(&&location.object))
    });
    Ok(findings)
}

fn remark(level: Level, message: &str) {
    output::stderr(&text::remark(level, message));
}
