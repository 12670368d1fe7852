//! Certificates that can be swapped while connections go on.

use std::{
    fmt,
    sync::{Arc, PoisonError, RwLock},
    time::{Duration, SystemTime},
};

use rustls::{
    ServerConfig,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};

/// Allows for clients whose clock is behind.
const BACKDATING: Duration = Duration::from_hours(1);

/// A certificate chain and its key, as PEM.
#[derive(Clone, PartialEq, Eq)]
pub struct Certificate {
    /// The chain, leaf first.
    pub chain: Vec<u8>,
    /// The private key.
    pub key: Vec<u8>,
}

/// Why a certificate cannot be made or used.
#[derive(Debug, thiserror::Error)]
pub enum CertificateError {
    /// Making one failed.
    #[error("cannot make a certificate: {0}")]
    Generate(#[from] rcgen::Error),
    /// The parser's own message is left out, as it may quote the key.
    #[error("the certificate or its key is not PEM")]
    NotPem,
    /// The two do not belong together, or are of an unknown type.
    #[error("cannot use the certificate: {0}")]
    Unusable(#[from] rustls::Error),
}

impl Certificate {
    /// A certificate for `name` that is its own authority.
    pub fn self_signed(name: &str, lifetime: Duration) -> Result<Self, CertificateError> {
        let key = rcgen::KeyPair::generate()?;
        let mut parameters = rcgen::CertificateParams::new([name.to_owned()])?;
        parameters.distinguished_name.push(rcgen::DnType::CommonName, "portwarden");
        parameters.extended_key_usages = vec![rcgen::ExtendedKeyUsagePurpose::ServerAuth];
        parameters.not_before = (SystemTime::now() - BACKDATING).into();
        parameters.not_after = (SystemTime::now() + lifetime).into();
        Ok(Self {
            chain: parameters.self_signed(&key)?.pem().into(),
            key: key.serialize_pem().into(),
        })
    }

    /// Checks that the chain and the key can be served.
    pub fn validate(&self) -> Result<(), CertificateError> {
        self.load().map(drop)
    }

    fn load(&self) -> Result<Arc<CertifiedKey>, CertificateError> {
        let chain = CertificateDer::pem_slice_iter(&self.chain).collect::<Result<_, _>>();
        let (Ok(chain), Ok(key)) = (chain, PrivateKeyDer::from_pem_slice(&self.key)) else {
            return Err(CertificateError::NotPem);
        };
        Ok(Arc::new(CertifiedKey::from_der(chain, key, &provider())?))
    }
}

/// The ciphers of all our TLS.
#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but kube uses it and it links statically"
)]
pub fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Leaves the key out.
impl fmt::Debug for Certificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Certificate").finish_non_exhaustive()
    }
}

/// The certificate that new connections get.
#[derive(Debug)]
pub struct CertificateSlot(RwLock<Arc<CertifiedKey>>);

impl CertificateSlot {
    /// Starts with a certificate that nobody else knows, which encrypts but proves nothing.
    pub fn ephemeral() -> Result<Arc<Self>, CertificateError> {
        let certificate = Certificate::self_signed("localhost", Duration::from_hours(24 * 3650))?;
        Ok(Arc::new(Self(RwLock::new(certificate.load()?))))
    }

    /// Serves `certificate` from now on, unless it cannot be used.
    pub fn set(&self, certificate: &Certificate) -> Result<(), CertificateError> {
        let loaded = certificate.load()?;
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = loaded;
        Ok(())
    }

    /// TLS settings that follow this slot.
    pub fn tls(self: &Arc<Self>) -> Result<Arc<ServerConfig>, CertificateError> {
        let builder = ServerConfig::builder_with_provider(provider().into());
        let builder = builder.with_safe_default_protocol_versions()?.with_no_client_auth();
        Ok(Arc::new(builder.with_cert_resolver(Arc::<Self>::clone(self))))
    }
}

impl ResolvesServerCert for CertificateSlot {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        Some(Arc::clone(&self.0.read().unwrap_or_else(PoisonError::into_inner)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_certificate_is_refused_with_another_key_or_with_none() {
        let [one, other] =
            [(); 2].map(|()| Certificate::self_signed("a.b.svc", BACKDATING).unwrap());
        one.validate().unwrap();
        let mismatched = Certificate { key: other.key, ..one.clone() };
        assert!(matches!(mismatched.validate(), Err(CertificateError::Unusable(_))));
        assert!(matches!(
            Certificate { key: Vec::new(), ..one }.validate(),
            Err(CertificateError::NotPem)
        ));
    }
}
