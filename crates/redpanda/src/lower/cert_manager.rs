//! The objects by which cert-manager issues certificates. They have upstream's names, so an adopted authority stays.

use std::net::IpAddr;

use serde_json::{Value as Json, json};

use super::{
    Lowering,
    tls::{Certificate, Subject},
};

pub(crate) const GROUP: &str = "cert-manager.io";

/// Each authority's objects come before those of its certificates.
pub(crate) fn objects<'a>(
    lowering: &Lowering,
    certificates: impl IntoIterator<Item = &'a Certificate>,
) -> Vec<Json> {
    let mut objects = Vec::new();
    for (kind, name, spec) in certificates.into_iter().flat_map(parts) {
        let mut object = lowering.object(&format!("{GROUP}/v1"), kind, &name);
        object["spec"] = spec;
        portwarden_workload::drop_nulls(&mut object);
        if !objects.contains(&object) {
            objects.push(object);
        }
    }
    objects
}

fn parts(certificate: &Certificate) -> Vec<(&'static str, String, Json)> {
    let (Certificate { stem, secret, .. }, root) = (certificate, certificate.root());
    let [first_issuer, own_issuer] =
        ["selfsigned", "root"].map(|role| format!("{stem}-{role}-issuer"));
    let issuer = |name| json!({"group": GROUP, "kind": "Issuer", "name": name});
    let spec = |secret, issuer| {
        json!({
            "secretName": secret,
            "issuerRef": issuer,
            "duration": go_duration(certificate.lifetime.as_secs()),
            "privateKey": {"algorithm": "ECDSA", "size": 256},
        })
    };
    let mut parts = Vec::new();
    if certificate.issuer.is_none() {
        let mut authority = spec(&root, issuer(&first_issuer));
        (authority["isCA"], authority["commonName"]) = (json!(true), json!(root));
        parts.extend([
            ("Issuer", first_issuer.clone(), json!({"selfSigned": {}})),
            ("Certificate", root.clone(), authority),
            ("Issuer", own_issuer.clone(), json!({"ca": {"secretName": root}})),
        ]);
    }
    let mut own = spec(secret, certificate.issuer.clone().unwrap_or_else(|| issuer(&own_issuer)));
    let name = match &certificate.subject {
        Subject::Server(names) => {
            let (addresses, names): (Vec<_>, Vec<_>) =
                names.iter().partition(|name| name.parse::<IpAddr>().is_ok());
            own["dnsNames"] = json!(names);
            own["ipAddresses"] = json!(super::unless_empty(json!(addresses)));
            secret.clone()
        }
        Subject::Client(name) => {
            own["commonName"] = json!(name);
            format!("{stem}-client")
        }
    };
    parts.push(("Certificate", name, own));
    parts
}

/// As cert-manager writes it back, so that it never looks changed.
fn go_duration(seconds: i64) -> String {
    format!("{}h{}m{}s", seconds / 3600, seconds / 60 % 60, seconds % 60)
}
