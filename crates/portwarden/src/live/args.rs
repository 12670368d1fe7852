//! The options that choose a cluster.

use portwarden_model::ObjectRef;

use crate::connection;

#[derive(Clone, clap::Args)]
#[group(id = "live")]
pub struct Args {
    /// The namespace to look at, and that of objects that name none; ports held in others still count
    #[arg(long, short, help_heading = "Cluster", overrides_with = "namespace")]
    pub(super) namespace: Option<String>,

    #[command(flatten)]
    pub(super) connection: connection::Args,

    /// How many objects to ask for at a time
    #[arg(long, default_value_t = 500, value_name = "NUMBER", help_heading = "Cluster", value_parser = clap::value_parser!(u32).range(1..))]
    pub(super) chunk_size: u32,

    /// Look at one namespace, even if none is named.
    #[arg(skip)]
    pub(super) is_focused: bool,
}

impl Args {
    /// The same, for the context's namespace if none is named.
    pub fn focused(&self) -> Self {
        Self { is_focused: true, ..self.clone() }
    }

    /// The same, with this namespace in place of `--namespace` if there is one.
    pub fn in_namespace(&self, namespace: Option<&str>) -> Self {
        Self { namespace: namespace.map(str::to_owned).or(self.namespace.clone()), ..self.clone() }
    }

    /// Whether an object is in the namespace asked for, if one is.
    pub fn covers(&self, object: &ObjectRef) -> bool {
        self.namespace.is_none() || object.namespace == self.namespace
    }

    pub fn is_given(&self) -> bool {
        self.namespace.is_some() || self.connection.is_given()
    }
}
