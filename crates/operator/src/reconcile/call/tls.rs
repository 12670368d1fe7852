//! The client's side of TLS to a pod.

use std::sync::Arc;

use portwarden_plan::{NoReply, PeerTls};
use rustls::{
    ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
};
use tokio::net::TcpStream;
use tokio_rustls::{TlsConnector, client::TlsStream};

use super::because;

pub(super) async fn connect(
    stream: TcpStream,
    host: &str,
    settings: &PeerTls,
) -> Result<TlsStream<TcpStream>, NoReply> {
    let name = ServerName::try_from(host.to_owned()).map_err(because(NoReply::Handshake))?;
    let connector = TlsConnector::from(Arc::new(config(settings).ok_or(NoReply::Credentials)?));
    connector.connect(name, stream).await.map_err(because(NoReply::Handshake))
}

/// The errors are dropped, as a parser's message may quote a key.
fn config(PeerTls { authorities, served, identity }: &PeerTls) -> Option<ClientConfig> {
    let certificates = |pem| CertificateDer::pem_slice_iter(pem).flatten().collect::<Vec<_>>();
    let (provider, served) = (Arc::new(portwarden_server::provider()), certificates(served));
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates(authorities).into_iter().chain(served.clone()));
    let by_authority =
        WebPkiServerVerifier::builder_with_provider(Arc::new(roots), Arc::clone(&provider));
    let verifier =
        Verifier { served: served.into_iter().next(), by_authority: by_authority.build().ok()? };
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .ok()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let Some([chain, key]) = identity else { return Some(config.with_no_client_auth()) };
    config.with_client_auth_cert(certificates(chain), PrivateKeyDer::from_pem_slice(key).ok()?).ok()
}

/// A bought certificate often lacks the pod's name, and its Secret the authority. Holding its key is proof enough.
#[derive(Debug)]
struct Verifier {
    served: Option<CertificateDer<'static>>,
    by_authority: Arc<WebPkiServerVerifier>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.served.as_ref() == Some(shown) {
            return Ok(ServerCertVerified::assertion());
        }
        self.by_authority.verify_server_cert(shown, intermediates, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.by_authority.verify_tls12_signature(message, shown, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.by_authority.verify_tls13_signature(message, shown, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.by_authority.supported_verify_schemes()
    }
}
