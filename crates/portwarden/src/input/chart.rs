//! Values files, for the charts whose listeners Portwarden knows.

use portwarden_manifest::{Contents, Document, Object};
use portwarden_redpanda::{Options, VALUES_TYPE, Version};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Chart {
    Redpanda,
}

/// What values files cannot say about their release.
#[derive(Clone, Default, clap::Args)]
#[group(id = "chart-release")]
pub struct Release {
    /// The version of the Redpanda chart, where the input names none [default: the newest]
    #[arg(long, value_name = "VERSION")]
    chart_version: Option<Version>,

    /// The Helm release that the values files are for [default: redpanda]
    #[arg(long, value_name = "[NAMESPACE/]NAME")]
    release: Option<String>,
}

impl Release {
    pub fn options(&self) -> Options {
        let (namespace, name) = match self.release.as_deref().and_then(|it| it.split_once('/')) {
            Some((namespace, name)) => (Some(namespace.to_owned()), Some(name.to_owned())),
            None => (None, self.release.clone()),
        };
        Options { version: self.chart_version, name, namespace, disable_defaults: false }
    }
}

/// Makes values of the documents that are no Kubernetes objects. An empty file asks for the chart's defaults.
pub(super) fn adopt(contents: &mut Contents) {
    if contents.objects.is_empty() && contents.others.is_empty() && contents.errors.is_empty() {
        contents.others.extend(Document::parse(""));
    }
    let values = contents.others.drain(..).map(|it| Object::typed(&it, VALUES_TYPE, "redpanda"));
    contents.objects.extend(values);
    contents.objects.sort_by_key(|object| object.root().span());
}
