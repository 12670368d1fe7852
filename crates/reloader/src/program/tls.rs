//! TLS towards the pod's own program, whose certificate is rarely issued for a loopback address.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Result, anyhow};
use kube::{Config, client::ConfigExt};
use rustls::{
    ClientConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::{CertifiedKey, SingleCertAndKey},
};

/// `identity` names the files of a client certificate and its key.
pub fn unverified(identity: Option<&(PathBuf, PathBuf)>) -> Result<ClientConfig> {
    // kube has a verifier that accepts any certificate. Without a list of roots it would load the system's.
    let mut settings = Config::new(http::Uri::default());
    (settings.accept_invalid_certs, settings.root_cert) = (true, Some(Vec::new()));
    let mut config = settings.rustls_client_config()?;
    let Some((certificate, key)) = identity else { return Ok(config) };
    // A parser's own error may quote the key.
    let unreadable = |file: &PathBuf| anyhow!("{} is not a readable PEM file", file.display());
    let chain = CertificateDer::pem_file_iter(certificate).and_then(Iterator::collect);
    let chain = chain.map_err(|_| unreadable(certificate))?;
    let key = PrivateKeyDer::from_pem_file(key).map_err(|_| unreadable(key))?;
    let identity = CertifiedKey::from_der(chain, key, config.crypto_provider())?;
    config.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
    Ok(config)
}
