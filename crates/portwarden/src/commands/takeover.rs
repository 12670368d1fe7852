//! `portwarden takeover`. It only reads.

mod adoption;
mod back;

use anyhow::{bail, ensure};
use portwarden_engine::products;
use portwarden_manifest::Object;
use portwarden_plan::Predecessor;
use portwarden_product::{Role, Table};
use serde_json::Value;

use super::render::diff;
use crate::{
    exit::Exit,
    input,
    live::{self, Kind, PLACE, Reader},
    output,
    project::{self, Project},
    report::{self, text},
    runtime, yaml,
};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Print the commands that hand the resources back to their own operator
    #[arg(long)]
    back: bool,
    #[command(flatten)]
    live: live::Args,
}

/// An object of another operator's API.
struct Found {
    object: Object,
    role: Role,
    predecessor: &'static Predecessor,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let found = runtime::block_on(list(&args.live))?;
    let resources: Vec<_> = found.iter().filter(|each| each.role == Role::Resource).collect();
    ensure!(
        !resources.is_empty(),
        "found no resource that Portwarden can run in another operator's place"
    );
    if args.back {
        let controllers = runtime::block_on(back::controllers(&args.live))?;
        output::data(&back::script(&resources, &controllers))?;
        return Ok(Exit::Fine);
    }

    let documents: Vec<_> = found.iter().map(|each| as_written(&each.object)).collect();
    let input = input::Args::of_text(PLACE, yaml::stream(&documents)?);
    let project_args = project::Args::over_cluster(input, args.live.clone());
    let mut project = Project::from_files(&project_args)?;
    project.assumptions.taken_over = products::all().map(|table| table.name).collect();
    portwarden_operator::DEFAULT_IMAGE.clone_into(&mut project.assumptions.sidecar_image);
    // For the Secrets that are yet to be created. No hash is printed.
    project.assumptions.salt = Some(PLACE.to_owned());
    project.read_cluster(&project_args)?;
    let unreadable = project.input.unreadable();
    if !unreadable.is_empty() {
        output::stderr(&text::findings(&unreadable, &project.input));
        return Ok(Exit::CouldNotRun);
    }
    let remarks = runtime::block_on(adoption::preview(&project, &resources, &args.live))?;
    diff::run(&project, remarks)
}

/// The resources of the products that replace an operator, and all that those may select.
async fn list(args: &live::Args) -> anyhow::Result<Vec<Found>> {
    let mut reader = Reader::connect(args).await?;
    reader.namespaces(vec![reader.namespace().to_owned()]).await?;
    let mut found = Vec::new();
    for (Table { kinds, .. }, predecessor) in
        products::parts().filter_map(|(table, part)| Some((table, part.predecessor?)))
    {
        for kind in kinds.iter().filter(|kind| kind.role == Role::Resource || kind.is_selected()) {
            let objects = reader.list(&Kind::of(kind.api.clone())).await?.into_iter();
            let objects = objects.filter(|object| args.covers(object.reference()));
            found.extend(objects.map(|object| Found { object, role: kind.role, predecessor }));
        }
    }
    finish(reader).map(|()| found)
}

/// An answer from a part of the cluster would read as safe.
fn finish(reader: Reader) -> anyhow::Result<()> {
    let unchecked = reader.finish();
    if !unchecked.is_empty() {
        output::stderr(&report::unchecked_list(&unchecked));
        bail!("cannot read all that the switch would touch");
    }
    Ok(())
}

/// Without what operators and kubectl have added, which would only lengthen the excerpts in findings.
fn as_written(object: &Object) -> Value {
    let mut json = object.root().to_json();
    for (parent, field) in [
        ("", "status"),
        ("/metadata", "managedFields"),
        ("/metadata/annotations", "kubectl.kubernetes.io/last-applied-configuration"),
    ] {
        json.pointer_mut(parent).and_then(Value::as_object_mut).map(|fields| fields.remove(field));
    }
    json
}
