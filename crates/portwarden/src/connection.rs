//! Finds the cluster as kubectl does.

use std::path::PathBuf;

use anyhow::Context;
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};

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

    pub async fn config(&self) -> anyhow::Result<Config> {
        let options =
            KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let config = match (&self.kubeconfig, &self.context) {
            (Some(path), _) => {
                Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await
            }
            (None, Some(_)) => Config::from_kubeconfig(&options).await,
            (None, None) => return Config::infer().await.context("cannot find a cluster"),
        };
        config.context("cannot use the kubeconfig")
    }
}
