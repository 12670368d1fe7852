//! kubectl's options for choosing a cluster.

use std::path::PathBuf;

use kube::{Client, Config};
use portwarden_connection::ConnectionError;

#[derive(Clone, clap::Args)]
#[group(id = "connection")]
pub struct Args {
    /// The kubeconfig file to use [default: `$KUBECONFIG`, then ~/.kube/config]
    #[arg(
        long,
        global = true,
        value_name = "FILE",
        help_heading = "Cluster",
        overrides_with = "kubeconfig"
    )]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig context to use
    #[arg(
        long,
        global = true,
        value_name = "NAME",
        help_heading = "Cluster",
        overrides_with = "context"
    )]
    context: Option<String>,
}

impl Args {
    pub fn is_given(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some()
    }

    /// `namespace` replaces that of the context.
    pub async fn config(&self, namespace: Option<&str>) -> Result<Config, ConnectionError> {
        let mut config =
            portwarden_connection::find(self.kubeconfig.as_deref(), self.context.as_deref())
                .await?;
        config.default_namespace = namespace.map_or(config.default_namespace, str::to_owned);
        Ok(config)
    }
}

pub fn client(config: Config) -> Result<Client, ConnectionError> {
    Ok(Client::try_from(config)?)
}
