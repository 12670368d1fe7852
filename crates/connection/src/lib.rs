//! Finds the API server as kubectl does.
//!
//! kube's errors quote the text that they could not use, which is often a credential. Those of this crate do not.

mod cause;

use std::env;
use std::path::{Path, PathBuf};

use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

pub use crate::cause::cause;

/// Why there is no client. It has no source, so that nothing can print the original.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConnectionError(String);

impl From<kube::Error> for ConnectionError {
    fn from(error: kube::Error) -> Self {
        Self(format!("cannot set up a client for the API server: {}", cause(&error)))
    }
}

/// Reads `kubeconfig`, or else `$KUBECONFIG` or `~/.kube/config`. If those name no context, a pod's service account is used.
pub async fn find(
    kubeconfig: Option<&Path>,
    context: Option<&str>,
) -> Result<Config, ConnectionError> {
    let paths = kubeconfig.map_or_else(default_paths, |path| vec![path.to_owned()]);
    // As in kubectl, only a file that the command line names must exist.
    let files: Vec<_> = paths.iter().filter(|path| kubeconfig.is_some() || path.exists()).collect();
    let mut merged = Kubeconfig::default();
    for &file in &files {
        merged = Kubeconfig::read_from(file)
            .and_then(|next| merged.merge(next))
            .map_err(|error| unusable([file], &error))?;
    }
    let has_context = merged.current_context.as_ref().is_some_and(|name| !name.is_empty());
    if kubeconfig.is_none()
        && context.is_none()
        && !has_context
        && let Ok(config) = Config::incluster()
    {
        return Ok(config);
    }
    if files.is_empty() {
        let tried = names(&paths);
        return Err(ConnectionError(format!(
            "found no cluster to connect to: there is no kubeconfig at {tried}; set KUBECONFIG"
        )));
    }
    let options =
        KubeConfigOptions { context: context.map(str::to_owned), ..KubeConfigOptions::default() };
    let config = Config::from_custom_kubeconfig(merged, &options).await;
    let mut config = config.map_err(|error| unusable(files, &error))?;
    // kubectl takes a bare `host:port` for an HTTP proxy.
    if let Some(bare) = config.proxy_url.as_ref().filter(|url| url.scheme().is_none())
        && let Ok(url) = format!("http://{bare}").parse()
    {
        config.proxy_url = Some(url);
    }
    Ok(config)
}

fn default_paths() -> Vec<PathBuf> {
    match env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect(),
        None => vec![env::home_dir().unwrap_or_default().join(".kube/config")],
    }
}

fn unusable<'a>(
    files: impl IntoIterator<Item = &'a PathBuf>,
    error: &KubeconfigError,
) -> ConnectionError {
    ConnectionError(format!("cannot use the kubeconfig {}: {}", names(files), cause(error)))
}

fn names<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> String {
    paths.into_iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ")
}
