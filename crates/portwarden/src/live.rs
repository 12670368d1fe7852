//! The live cluster, read-only, and files laid over it.
//!
//! ```text
//! API server ─Reader─▶ Live ─┬─▶ Overlay (before, after) ─▶ Judgement: the findings that the change brings
//!                     files ─┘
//! ```

mod adopt;
pub mod controller;
mod edits;
mod inputs;
mod judge;
mod kinds;
mod overlay;
mod owner;
pub mod pods;
mod progress;
mod reader;
mod refusals;
mod release;
mod repair;
mod reports;
mod running_pods;
mod server;
pub mod template;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fmt;

use anyhow::ensure;
use futures::future::try_join_all;
use portwarden_check::Settings;
use portwarden_engine::{Assumptions, Expansion};
use portwarden_manifest::Object;
use portwarden_model::ObjectRef;

pub use self::inputs::read_by;
pub use self::judge::Judgement;
pub use self::kinds::Kind;
pub use self::overlay::Overlay;
pub use self::owner::workload_of;
pub use self::reader::Reader;
pub use self::reports::node_report;
use crate::input::Unchecked;
use crate::{connection, runtime};
pub use portwarden_engine::is_hook;

/// Stands in reports where a file's name would.
pub const PLACE: &str = "(cluster)";

/// What is rendered, or said about it, depends on whether these are installed.
const OPTIONAL_KINDS: [&str; 2] = ["PodMonitor", "Workload"];

#[derive(Clone, clap::Args)]
#[group(id = "live")]
pub struct Args {
    /// The namespace to look at, and that of objects that name none; ports held in others still count
    #[arg(long, short, help_heading = "Cluster", overrides_with = "namespace")]
    namespace: Option<String>,

    #[command(flatten)]
    connection: connection::Args,

    /// How many objects to ask for at a time
    #[arg(long, default_value_t = 500, value_name = "NUMBER", help_heading = "Cluster", value_parser = clap::value_parser!(u32).range(1..))]
    chunk_size: u32,
}

impl Args {
    pub fn is_given(&self) -> bool {
        self.namespace.is_some() || self.connection.is_given()
    }
}

/// What was read of a cluster.
#[derive(Default)]
pub struct Live {
    /// Of its ConfigMaps and Secrets, only those that may hold a port.
    pub objects: Vec<Object>,
    pub unchecked: Vec<Unchecked>,
    /// The question is what some files would change, and not how the cluster stands.
    pub is_under_files: bool,
    /// The Helm release that the files replace.
    pub upgraded_release: Option<String>,
    /// The ConfigMaps and Secrets that something reads, and that do not exist.
    absent: BTreeSet<ObjectRef>,
    /// Those that count only for their host ports.
    pods: Vec<Object>,
    /// The metadata of objects whose kind is not listed, and whose names a `Workload` wants.
    namesakes: Vec<Object>,
    server: String,
    /// Of objects that name none.
    namespace: String,
    /// The user named that namespace.
    is_focused: bool,
    /// Which of `OPTIONAL_KINDS` the cluster has.
    installed: Vec<&'static str>,
}

impl Live {
    pub fn read(
        args: &Args,
        files: Option<&[&Object]>,
        settings: &Settings,
        assumptions: &Assumptions,
    ) -> anyhow::Result<Self> {
        runtime::block_on(async {
            let mut reader = Reader::connect(args).await?;
            let configured = Some(&settings.default_namespace).filter(|name| *name != "default");
            let mut live = Self {
                is_under_files: files.is_some(),
                server: reader.server().to_owned(),
                namespace: args
                    .namespace
                    .as_ref()
                    .or(configured)
                    .map_or(reader.namespace(), String::as_str)
                    .to_owned(),
                is_focused: args.namespace.is_some(),
                ..Self::default()
            };
            let files = files.unwrap_or_default();
            let likely = files.iter().filter_map(|object| live.place(object).namespace.clone());
            live.objects = reader.namespaces(likely.chain([live.namespace.clone()])).await?;
            // Files may bring their namespace with them.
            ensure!(
                live.is_under_files || !live.is_focused || reader.may_exist(&live.namespace),
                "{} has no namespace {}",
                live.server,
                live.namespace
            );
            let kinds = Kind::all(assumptions);
            let lists = try_join_all(kinds.iter().map(|kind| reader.list(kind))).await?;
            live.objects.extend(lists.into_iter().flatten());
            reports::drop_stale(&mut live.objects, &reader);
            live.pods = running_pods::set_aside(&mut live.objects);
            live.installed =
                OPTIONAL_KINDS.into_iter().filter(|it| reader.has_listed(it)).collect();
            live.read_inputs(&reader, files, settings, assumptions).await?;
            live.unchecked = reader.finish();
            Ok(live)
        })
    }

    /// One may name the next, as a user's Secret does once the user renders.
    async fn read_inputs(
        &mut self,
        reader: &Reader,
        files: &[&Object],
        settings: &Settings,
        assumptions: &Assumptions,
    ) -> anyhow::Result<()> {
        let mut asked = BTreeSet::new();
        loop {
            let (expansion, overlay) = Overlay::of(files, self, assumptions);
            let mut wanted = expansion.wanted.clone();
            for objects in [&overlay.before, &overlay.after] {
                wanted.extend(read_by(objects, |object| overlay.bears_on(object), settings));
            }
            let inputs = self.objects.iter().filter(|it| inputs::is_input(it));
            let pods: Vec<_> = inputs.chain(&self.pods).cloned().collect();
            wanted.extend(read_by(&pods, |_| true, settings));
            wanted.retain(|input| asked.insert(input.clone()));
            if wanted.is_empty() {
                let children = refusals::children(&overlay.changed, &expansion);
                let unlisted: Vec<_> =
                    children.filter(|it| !reader.has_listed(it.kind())).collect();
                self.namesakes = reader.namesakes(&unlisted).await?;
                return Ok(());
            }
            let (found, absent) = reader.inputs(wanted).await?;
            self.objects.extend(found);
            self.absent.extend(absent);
        }
    }

    /// The name that an object of a file would have in the cluster.
    pub fn place(&self, object: &Object) -> ObjectRef {
        let reference = object.reference();
        let namespace = reference.namespace.as_ref().unwrap_or(&self.namespace);
        let namespace = kinds::is_namespaced(&reference.kind).then_some(namespace.as_str());
        ObjectRef::new(&reference.kind, namespace, &reference.name)
    }

    pub fn is_in_focus(&self, object: &ObjectRef) -> bool {
        !self.is_focused || object.namespace.as_ref() == Some(&self.namespace)
    }

    /// How many objects are checked, unless that is up to files.
    pub fn objects_in_focus(&self) -> Option<usize> {
        let objects = self.objects.iter().filter(|object| self.is_in_focus(object.reference()));
        (!self.is_under_files).then(|| objects.count())
    }

    /// Renders the resources in `files` with what they read from the cluster. No Secret is rendered, since it could
    /// repeat one of the cluster's.
    pub fn render(&self, files: &[&Object], assumptions: &Assumptions) -> Expansion {
        let (mut expansion, _) = Overlay::of(files, self, assumptions);
        let own: BTreeSet<_> = files.iter().map(|object| self.place(object)).collect();
        expansion.notes.retain(|(resource, _)| own.contains(resource));
        for json in std::mem::take(&mut expansion.rendered) {
            let object = Object::from_json(&json);
            let owner = expansion.owner(object.reference()).clone();
            if own.contains(&owner) && object.kind() == "Secret" {
                let note = format!("{} is not printed with --cluster", object.reference());
                expansion.notes.push((owner, note));
            } else if own.contains(&owner) {
                expansion.rendered.push(json);
            }
        }
        expansion
    }
}

/// Names the server and the namespace, which are easy to get wrong without noticing.
impl fmt::Display for Live {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_focused || self.is_under_files {
            write!(f, "namespace {} of ", self.namespace)?;
        }
        f.write_str(&self.server)
    }
}
