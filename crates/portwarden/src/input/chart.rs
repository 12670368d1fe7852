//! Values files, for the charts whose listeners Portwarden knows.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use portwarden_engine::products;
use portwarden_manifest::{Contents, Document, Object};
use portwarden_product::ChartOptions;

/// A chart whose values files are read.
#[derive(Clone, Copy)]
pub struct Chart {
    name: &'static str,
    pub model: &'static portwarden_product::Chart,
}

impl PartialEq for Chart {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Chart {}

impl clap::builder::ValueParserFactory for Chart {
    type Parser = clap::builder::ValueParser;

    fn value_parser() -> Self::Parser {
        let find = |name: String| {
            let found = products::charts().find(|(table, _)| table.name == name);
            let (table, chart) = found.ok_or("no such chart")?;
            Ok::<_, &str>(Self { name: table.name, model: chart })
        };
        let names = products::charts().map(|(table, _)| table.name);
        PossibleValuesParser::new(names).try_map(find).into()
    }
}

/// What values files cannot say about their release.
#[derive(Clone, Default, clap::Args)]
#[group(id = "chart-release")]
pub struct Release {
    /// The version of the chart, where the input names none [default: the newest]
    #[arg(long, value_name = "VERSION", value_parser = version)]
    chart_version: Option<String>,

    /// The Helm release that the values files are for [default: the chart's name]
    #[arg(long, value_name = "[NAMESPACE/]NAME")]
    release: Option<String>,
}

impl Release {
    pub fn options(&self) -> ChartOptions {
        let release = self.release.as_deref();
        let (namespace, name) = release.and_then(|text| text.split_once('/')).unzip();
        ChartOptions {
            version: self.chart_version.clone(),
            name: name.or(release).map(str::to_owned),
            namespace: namespace.map(str::to_owned),
            disable_defaults: false,
        }
    }
}

fn version(text: &str) -> Result<String, String> {
    products::charts().try_for_each(|(_, chart)| (chart.check_version)(text))?;
    Ok(text.to_owned())
}

/// Makes values of the documents that are no Kubernetes objects. An empty file asks for the chart's defaults.
pub(super) fn adopt(chart: Chart, contents: &mut Contents) {
    if contents.objects.is_empty() && contents.others.is_empty() && contents.errors.is_empty() {
        contents.others.extend(Document::parse(""));
    }
    let values = contents
        .others
        .drain(..)
        .map(|values| Object::typed(&values, chart.model.values_type, chart.name));
    contents.objects.extend(values);
    contents.objects.sort_by_key(|object| object.root().span());
}
