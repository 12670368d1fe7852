//! Which certificate each listener has, and where it comes from.

use k8s_openapi::jiff::SignedDuration;
use serde_json::{Value as Json, json};

use super::{
    context::{Context, Mount},
    host, is_plain_name,
};
use crate::{Version, key::Key, listener::Listener, values::Value};

const SYSTEM_TRUST_STORE: &str = "/etc/ssl/certs/ca-certificates.crt";
const DEFAULT_LIFETIME: SignedDuration = SignedDuration::from_hours(43_800);
/// Of cert-manager, and of X.509's dates with room to spare.
const LIFETIMES: std::ops::RangeInclusive<SignedDuration> =
    SignedDuration::from_hours(1)..=SignedDuration::from_hours(876_000);

/// A certificate that is to be issued.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Certificate {
    /// The start of the names of its authority's objects, such as `redpanda-default`.
    pub stem: String,
    pub subject: Subject,
    pub secret: String,
    pub lifetime: SignedDuration,
    /// An `issuerRef` of cert-manager. Without one it has an authority of its own.
    pub issuer: Option<Json>,
}

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub(crate) enum Subject {
    /// Its DNS names and IP addresses.
    Server(Vec<String>),
    /// Its common name.
    Client(String),
}

/// The files of a listener that has TLS.
pub(crate) struct Served {
    pub secret: String,
    directory: String,
    pub requires_client_auth: bool,
    /// The authority of its clients, and its file. Without one, the system's count.
    pub authority: Option<(Key, String)>,
    cert: String,
}

impl Certificate {
    /// The Secret with its own authority's key.
    pub fn root(&self) -> String {
        format!("{}-root-certificate", self.stem)
    }
}

impl Served {
    /// Its entry in `redpanda.yaml`.
    pub fn settings(&self) -> Json {
        json!({
            "enabled": true,
            "cert_file": format!("{}/tls.crt", self.directory),
            "key_file": format!("{}/tls.key", self.directory),
            "require_client_auth": self.requires_client_auth,
            "truststore_file": self.authority.as_ref().map_or(SYSTEM_TRUST_STORE, |(_, file)| file),
        })
    }

    /// The file by which a client in the pod trusts it.
    pub fn trusted_by(&self) -> String {
        let own = || format!("{}/tls.crt", self.directory);
        self.authority.as_ref().map_or_else(own, |(_, file)| file.clone())
    }

    /// The Secret and the directory of the certificate that clients in the pod show it, if it wants one.
    pub fn client(&self, context: &mut Context) -> Option<(String, String)> {
        if !self.requires_client_auth {
            return None;
        }
        let (cert, name) = (context.values.at("tls.certs").get(&self.cert), &self.cert);
        let given = cert.at("clientSecretRef.name").as_str().map(str::to_owned);
        if given.is_none() && cert.at("secretRef.name").as_str().is_some() {
            let why = "an internal listener wants client certificates, and none is given";
            context.refuse(&cert, why, "set its clientSecretRef");
        }
        let secret = given.unwrap_or_else(|| {
            let subject = Subject::Client(format!("{}--{name}-client", context.name));
            request(context, &cert, name, subject, "client-cert")
        });
        let directory = mount(context, &format!("{name}-client"), &secret);
        Some((secret, directory))
    }
}

/// Where the chart's versions differ: as the listener ran upstream, else as the version that is named, else the safer.
pub(super) fn version(context: &Context, ran_protected: Option<bool>) -> Version {
    let as_it_ran = ran_protected.map(|was| if was { Version::V5_7 } else { Version::Newest });
    as_it_ran.or(context.merged.release.version).unwrap_or(Version::V5_7)
}

/// Mounts what a listener needs for TLS, if it has TLS.
pub(crate) fn serve(context: &mut Context, listener: &Listener) -> Option<Served> {
    let merged = context.merged;
    let had_tls = context.options.running.inherited(listener).map(|was| was.has_tls);
    let tls = merged.tls(listener, version(context, had_tls));
    if merged.tls(listener, Version::V5_7).is_some()
        && merged.tls(listener, Version::Newest).is_none()
    {
        let outcome = if tls.is_some() { "has its API's certificate" } else { "is plaintext" };
        let path = &listener.value.path;
        context.note(format!("{path} has no tls block, and {outcome}; tls.enabled there decides"));
    }
    let (name, requires_client_auth) = tls.map(|tls| (tls.cert, tls.requires_client_auth))?;
    let cert = context.values.at("tls.certs").get(name);
    if !cert.is_mapping() || !is_plain_name(name) {
        let why = "tls.certs has no such certificate";
        context.refuse(&listener.value.at("tls.cert"), why, "define it there");
    }
    let given = cert.at("secretRef.name").as_str().map(str::to_owned);
    let has_authority = cert.get("caEnabled").as_bool().unwrap_or(is_own(&cert));
    let secret = given.unwrap_or_else(|| {
        let subject = Subject::Server(names(context, &cert));
        request(context, &cert, name, subject, "cert")
    });
    let directory = mount(context, name, &secret);
    let own = || (Key::secret(&secret, "ca.crt"), format!("{directory}/ca.crt"));
    let authority = trust_store(context, listener).or_else(|| has_authority.then(own));
    Some(Served { secret, directory, requires_client_auth, authority, cert: name.to_owned() })
}

fn is_own(cert: &Value) -> bool {
    ["secretRef", "issuerRef"].iter().all(|source| cert.get(source).is_empty())
}

fn mount(context: &mut Context, name: &str, secret: &str) -> String {
    let path = format!("/etc/tls/certs/{name}");
    context.mount(Mount {
        name: format!("redpanda-{}-cert", name.to_lowercase().replace('_', "-")),
        path: path.clone(),
        source: json!({"secret": {"secretName": secret, "defaultMode": 0o440}}),
    });
    path
}

/// Has a certificate issued, and returns its Secret.
fn request(
    context: &mut Context,
    cert: &Value,
    name: &str,
    subject: Subject,
    suffix: &str,
) -> String {
    let stated = cert.get("duration");
    let lifetime = stated.as_str().map_or(Some(DEFAULT_LIFETIME), |text| text.parse().ok());
    let lifetime = lifetime.filter(|lifetime| LIFETIMES.contains(lifetime)).unwrap_or_else(|| {
        context.refuse(&stated, "it is no lifetime", "give from 1h to 876000h");
        DEFAULT_LIFETIME
    });
    let stem = format!("{}-{name}", context.name);
    let secret = format!("{stem}-{suffix}");
    let issuer = super::unless_empty(cert.get("issuerRef").to_json());
    let certificate = Certificate { stem, subject, secret: secret.clone(), lifetime, issuer };
    if !context.certificates.contains(&certificate) {
        context.certificates.push(certificate);
    }
    secret
}

/// A public issuer signs no internal name, so a named issuer gets those only on request.
fn names(context: &mut Context, cert: &Value) -> Vec<String> {
    let mut domains = Vec::new();
    if is_own(cert) || cert.get("applyInternalDNSNames").is_true() {
        let (namespace, service) = (context.namespace(), context.merged.service_name());
        let short = format!("{service}.{namespace}");
        let own = [host::internal_domain(context, namespace), format!("{short}.svc"), short];
        domains.extend(own.iter().map(|domain| format!("{}-cluster.{domain}", context.name)));
        domains.extend(own);
    }
    let external = host::domain(context, &context.values.at("external.domain"));
    domains.extend(external.map(|domain| domain.trim_end_matches('.').to_owned()));
    let mut names: Vec<_> =
        domains.iter().flat_map(|domain| [domain.clone(), format!("*.{domain}")]).collect();
    if is_own(cert) && !context.values.at("external.addresses").is_empty() {
        for host in host::fixed(context).into_iter().flatten() {
            let parent = host.split_once('.').map(|(_, parent)| parent.to_owned());
            if !names.contains(&host) && parent.is_none_or(|parent| !domains.contains(&parent)) {
                names.push(host);
            }
        }
    }
    if names.is_empty() {
        let help = "set external.domain, or its applyInternalDNSNames";
        context.refuse(cert, "the certificate would have no name", help);
    }
    names
}

fn trust_store(context: &mut Context, listener: &Listener) -> Option<(Key, String)> {
    let store = Some(listener.value.at("tls.trustStore")).filter(|store| !store.is_empty())?;
    let Some(key) = Key::selected_by(&store) else {
        let why = "it names no key of a ConfigMap or Secret";
        context.refuse(&store, why, "set configMapKeyRef or secretKeyRef");
        return None;
    };
    let source = json!({"projected": {"sources": [key.projected("ca.crt", false)]}});
    let known = context.mounts.iter().position(|mount| mount.source == source);
    let name = format!("truststore-{}", known.unwrap_or(context.mounts.len()));
    let path = format!("/etc/truststores/{name}");
    context.mount(Mount { name, path: path.clone(), source });
    Some((key, format!("{path}/ca.crt")))
}
