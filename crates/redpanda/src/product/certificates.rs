//! Has cert-manager issue the certificates, or issues them where the cluster has none.
//!
//! Brokers reread their files, so a renewal restarts none. An authority keeps its key, so clients go on trusting it.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::{ResourceExt, api::DynamicObject};
use portwarden_model::{base64, hash::hex_prefix, names::KEEP_ANNOTATION};
use portwarden_plan::{Halt, Observed, Owner, Refusal, Snapshot, all};
use portwarden_workload::text_of;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose,
};
use serde_json::{Value, json};

use crate::lower::{
    Lowering, cert_manager,
    tls::{Certificate, Subject},
};

/// On a Secret that we issued: when to issue it again.
const RENEW_ANNOTATION: &str = "portwarden.dev/renew-at";
/// On the same: a hash of what it was issued for.
const REQUEST_ANNOTATION: &str = "portwarden.dev/issued-for";
/// Clients keep a copy of the authority, which ends when it does.
const AUTHORITY_LIFETIME: SignedDuration = SignedDuration::from_hours(20 * 365 * 24);
/// For clocks that are behind ours.
const BACKDATING: SignedDuration = SignedDuration::from_mins(5);

/// cert-manager's objects, and the Secrets that we issue ourselves.
pub(super) fn provide(
    observed: Observed,
    owner: &Owner,
    lowering: &Lowering,
) -> Result<Vec<Value>, Halt> {
    let (api, has_cert_manager) =
        (observed.api, observed.watched.defined_kinds.contains("Certificate"));
    let roots = all(lowering
        .certificates
        .iter()
        .map(|certificate| api.get(&owner.id.sibling("Secret", &certificate.root()))))?;
    let (mut own, mut requested) = (Vec::new(), Vec::new());
    for (certificate, root) in lowering.certificates.iter().zip(roots) {
        // An authority stays ours when cert-manager arrives, as no client would trust its own.
        let is_ours = root.is_some_and(|root| root.annotations().contains_key(RENEW_ANNOTATION));
        match &certificate.issuer {
            None if is_ours || !has_cert_manager => own.push(certificate),
            Some(_) if !has_cert_manager => {
                let message = format!(
                    "Secret {} is to come from an issuerRef, but cert-manager is not installed",
                    certificate.secret
                );
                return Err(Refusal::new("MissingInput", message).into());
            }
            _ => requested.push(certificate),
        }
    }
    let mut objects = cert_manager::objects(lowering, requested);
    own.sort_by_key(|certificate| &certificate.stem);
    for family in own.chunk_by(|one, next| one.stem == next.stem) {
        objects.extend(Mint { api, owner, lowering }.secrets(family)?);
    }
    Ok(objects)
}

struct Mint<'a> {
    api: &'a Snapshot,
    owner: &'a Owner<'a>,
    lowering: &'a Lowering,
}

/// A certificate and its key, as PEM.
struct Issued {
    certificate: String,
    key: String,
    renew_at: Timestamp,
}

impl Mint<'_> {
    /// The Secrets of certificates that share an authority, after its own.
    fn secrets(&self, family: &[&Certificate]) -> Result<Vec<Value>, Halt> {
        let Some(first) = family.first() else { return Ok(Vec::new()) };
        let (name, lifetime) = (first.root(), first.lifetime.max(AUTHORITY_LIFETIME));
        let leaves = all(family.iter().map(|certificate| self.live(&certificate.secret)));
        let (live_root, leaves) = (self.live(&name)?, leaves?);

        let key = match live_root {
            Some(root) => KeyPair::from_pem(&text(root, "tls.key")),
            None => KeyPair::generate(),
        };
        let (key, mut authority) =
            (key.map_err(|_| unusable(&name))?, CertificateParams::default());
        authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        authority.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let renew_at = self.complete(&mut authority, &name, lifetime);
        let root = if let Some(root) = live_root.and_then(|root| self.still_good(root, "")) {
            root
        } else {
            let certificate = authority.self_signed(&key).map_err(|_| unusable(&name))?.pem();
            Issued { certificate, key: key.serialize_pem(), renew_at }
        };
        let mut secrets = vec![self.secret(&name, &root, &root, "")];
        secrets[0]["metadata"]["annotations"][KEEP_ANNOTATION] = json!("true");

        let issuer = Issuer::new(authority, key);
        for (wanted, live) in family.iter().zip(leaves) {
            let request = json!([wanted.subject, wanted.lifetime.as_secs(), root.certificate]);
            let request = hex_prefix(request.to_string(), 16);
            let leaf = match live.and_then(|live| self.still_good(live, &request)) {
                Some(leaf) => leaf,
                None => self.issue(wanted, &issuer).map_err(|_| unusable(&wanted.secret))?,
            };
            secrets.push(self.secret(&wanted.secret, &leaf, &root, &request));
        }
        Ok(secrets)
    }

    fn live(&self, name: &str) -> Result<Option<&DynamicObject>, Halt> {
        let secret = self.owner.id.sibling("Secret", name);
        self.api.watch(&secret);
        self.api.get(&secret)
    }

    fn still_good(&self, live: &DynamicObject, request: &str) -> Option<Issued> {
        let renew_at = live.annotations().get(RENEW_ANNOTATION)?.parse().ok()?;
        let [certificate, key] = ["tls.crt", "tls.key"].map(|key| text(live, key));
        let fits = live.annotations().get(REQUEST_ANNOTATION).map_or("", String::as_str) == request;
        (fits && self.api.now < renew_at && !certificate.is_empty() && !key.is_empty())
            .then_some(Issued { certificate, key, renew_at })
    }

    fn issue(
        &self,
        wanted: &Certificate,
        issuer: &Issuer<KeyPair>,
    ) -> Result<Issued, rcgen::Error> {
        let (names, common_name) = match &wanted.subject {
            Subject::Server(names) => (names.clone(), &wanted.secret),
            Subject::Client(name) => (Vec::new(), name),
        };
        let (mut parameters, key) = (CertificateParams::new(names)?, KeyPair::generate()?);
        // Brokers show each other their server certificate.
        parameters.extended_key_usages =
            vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        parameters.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        parameters.use_authority_key_identifier_extension = true;
        let renew_at = self.complete(&mut parameters, common_name, wanted.lifetime);
        Ok(Issued {
            certificate: parameters.signed_by(&key, issuer)?.pem(),
            key: key.serialize_pem(),
            renew_at,
        })
    }

    /// Sets the name and the dates. Returns when to renew, which is as cert-manager would.
    fn complete(
        &self,
        parameters: &mut CertificateParams,
        name: &str,
        lifetime: SignedDuration,
    ) -> Timestamp {
        let after = |time| self.api.now.saturating_add(time).unwrap_or(self.api.now);
        parameters.distinguished_name = DistinguishedName::new();
        parameters.distinguished_name.push(DnType::CommonName, name);
        parameters.not_before = std::time::SystemTime::from(after(-BACKDATING)).into();
        parameters.not_after = std::time::SystemTime::from(after(lifetime)).into();
        after(lifetime / 3 * 2)
    }

    fn secret(&self, name: &str, own: &Issued, root: &Issued, request: &str) -> Value {
        let mut secret = self.lowering.object("v1", "Secret", name);
        let request = Some(request).filter(|request| !request.is_empty());
        secret["metadata"]["annotations"] =
            json!({RENEW_ANNOTATION: own.renew_at.to_string(), REQUEST_ANNOTATION: request});
        secret["type"] = json!("kubernetes.io/tls");
        let [certificate, key, authority] =
            [&own.certificate, &own.key, &root.certificate].map(base64::encode);
        secret["data"] = json!({"tls.crt": certificate, "tls.key": key, "ca.crt": authority});
        secret
    }
}

fn text(secret: &DynamicObject, key: &str) -> String {
    let bytes = base64::decode(text_of(&secret.data["data"][key])).unwrap_or_default();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The library's own message is left out, as it may quote a key.
fn unusable(secret: &str) -> Refusal {
    let message = format!(
        "no certificate can be issued for Secret {secret}; name it in a secretRef, or delete it for a new one"
    );
    Refusal::new("CertificateNotIssued", message)
}
