//! An admission webhook that allows everything: the baseline of `cargo xtask bench webhook`.
//!
//! It serves port 8443 under the name that its one argument gives, and prints its certificate.

use std::{error::Error, io::Write, time::Duration};

use axum::{Router, body::Bytes, http::header::CONTENT_TYPE, routing::post};
use portwarden_model::ListenAddress;
use portwarden_server::{Certificate, CertificateSlot, bind, serve};
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize)]
struct Review {
    request: Request,
}

#[derive(Deserialize)]
struct Request {
    uid: String,
}

fn allow(body: &[u8]) -> String {
    let uid = serde_json::from_slice::<Review>(body).map(|review| review.request.uid).ok();
    let response = json!({"uid": uid, "allowed": true});
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
        .to_string()
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let name = std::env::args().nth(1).ok_or("give the name to be served")?;
    let certificate = Certificate::self_signed(&name, Duration::from_hours(24))?;
    let slot = CertificateSlot::ephemeral()?;
    slot.set(&certificate)?;
    std::io::stdout().write_all(&certificate.chain)?;
    let routes = Router::new()
        .route("/", post(async |body: Bytes| ([(CONTENT_TYPE, "application/json")], allow(&body))));
    match serve(bind(&":8443".parse::<ListenAddress>()?, "port")?, routes, Some(slot.tls()?)).await {}
}
