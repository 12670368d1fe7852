//! The webhook's certificate. Every replica serves what a Secret holds, and the leader keeps that Secret fresh.
//!
//! The certificate is its own authority. A new one is trusted beside the old one before any replica serves it.

use std::{convert::Infallible, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD};
use futures::StreamExt;
use k8s_openapi::{
    ByteString,
    api::{
        admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration},
        core::v1::Secret,
    },
    jiff::Timestamp,
};
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DynamicObject, Patch, PatchParams, PostParams},
};
use portwarden_server::{Certificate, CertificateSlot};
use portwarden_workload::items_of;
use serde_json::json;
use tokio::time::sleep;

use crate::{
    context::Context,
    names::{CERTIFICATE_SECRET, OPERATOR, WEBHOOK_SERVICE},
    watch::{Watch, Watches},
};

const LIFETIME: Duration = Duration::from_hours(365 * 24);
const RENEWAL_AGE: Duration = Duration::from_hours(180 * 24);
/// When to replace the certificate. Setting it to a past time forces that.
const RENEW_AFTER_ANNOTATION: &str = "portwarden.dev/renew-after";
/// API servers learn of a new authority through a watch, and nothing tells us when they have.
const TRUST_DELAY: Duration = Duration::from_secs(3);
const RECHECK: Duration = Duration::from_hours(1);
const RETRY: Duration = Duration::from_secs(2);

/// Serves whatever the Secret holds. If it goes or breaks, the last good certificate stays.
pub(crate) async fn follow(context: &Context, slot: &CertificateSlot) {
    let handle = &mut |_, secret: Option<Secret>| {
        let Some(certificate) = secret.as_ref().and_then(certificate_in) else { return };
        match slot.set(&certificate) {
            Ok(()) => drop(context.certificate.send_replace(Some(certificate.chain))),
            Err(error) => tracing::warn!(%error, "Secret {CERTIFICATE_SECRET} is not used"),
        }
    };
    let secret =
        Watch::typed(&context.client, "the certificate").within([&*context.args.namespace]);
    context.watches.follow(secret.named(CERTIFICATE_SECRET), handle).await;
}

/// Runs on the leader only.
pub(crate) async fn manage(context: &Context) -> Infallible {
    let (client, namespace) = (&context.client, context.args.namespace.as_str());
    let (watches, secrets) =
        (Watches::new(&context.metrics), Api::namespaced(client.clone(), namespace));
    let secret =
        Watch::plain::<Secret>(client, "own Secret").within([namespace]).named(CERTIFICATE_SECRET);
    let trust = configurations()
        .map(|kind| Watch::new(client, "webhook configurations", &kind).named(OPERATOR));
    let all = trust.iter().chain([&secret]).map(|watch| watches.events::<DynamicObject>(watch));
    let mut changes = futures::stream::select_all(all).ready_chunks(16);
    loop {
        let result = reconcile(context, &secrets).await;
        let pause = result
            .inspect_err(|error| tracing::warn!(%error, "cannot keep the certificate up"))
            .map_or(RETRY, |()| RECHECK);
        tokio::select! {
            () = sleep(pause) => {}
            _ = changes.next() => {}
        }
    }
}

async fn reconcile(context: &Context, secrets: &Api<Secret>) -> anyhow::Result<()> {
    let secret = secrets.get_opt(CERTIFICATE_SECRET).await?;
    if let Some(bundle) =
        secret.as_ref().and_then(|secret| bundle_if_fresh(secret, Timestamp::now()))
    {
        return Ok(trust(context, bundle).await?);
    }
    let name = format!("{WEBHOOK_SERVICE}.{}.svc", context.args.namespace);
    let new = Certificate::self_signed(&name, LIFETIME)?;
    let served = context.certificate.borrow().clone();
    let old = served.or_else(|| Some(certificate_in(secret.as_ref()?)?.chain));
    let bundle = [new.chain.as_slice(), old.as_deref().unwrap_or_default()].concat();
    trust(context, &bundle).await?;
    if old.is_some() {
        sleep(TRUST_DELAY).await;
    }

    let mut next = secret
        .clone()
        .unwrap_or_else(|| Secret { type_: Some("kubernetes.io/tls".into()), ..Secret::default() });
    next.metadata.name = Some(CERTIFICATE_SECRET.to_owned());
    next.annotations_mut()
        .insert(RENEW_AFTER_ANNOTATION.to_owned(), (Timestamp::now() + RENEWAL_AGE).to_string());
    let data = [("tls.crt", new.chain), ("tls.key", new.key), ("ca.crt", bundle)];
    next.data = Some(data.map(|(key, value)| (key.to_owned(), ByteString(value))).into());
    match secret {
        Some(_) => secrets.replace(CERTIFICATE_SECRET, &PostParams::default(), &next).await?,
        None => secrets.create(&PostParams::default(), &next).await?,
    };
    tracing::info!("made a new certificate for the webhook");
    Ok(())
}

/// Puts `bundle` in every webhook that lacks it.
async fn trust(context: &Context, bundle: &[u8]) -> kube::Result<()> {
    let bundle = STANDARD.encode(bundle);
    for kind in configurations() {
        let api = Api::<DynamicObject>::all_with(context.client.clone(), &kind);
        let Some(configuration) = api.get_opt(OPERATOR).await? else { continue };
        let webhooks = items_of(&configuration.data["webhooks"]);
        let outdated = webhooks.filter(|webhook| webhook["clientConfig"]["caBundle"] != bundle);
        let patches: Vec<_> = outdated
            .map(|webhook| json!({"name": webhook["name"], "clientConfig": {"caBundle": bundle}}))
            .collect();
        if !patches.is_empty() {
            let patch = Patch::Strategic(json!({"webhooks": patches}));
            api.patch(OPERATOR, &PatchParams::default(), &patch).await?;
        }
    }
    Ok(())
}

fn configurations() -> [ApiResource; 2] {
    [
        ApiResource::erase::<ValidatingWebhookConfiguration>(&()),
        ApiResource::erase::<MutatingWebhookConfiguration>(&()),
    ]
}

fn value<'a>(secret: &'a Secret, key: &str) -> Option<&'a [u8]> {
    Some(&secret.data.as_ref()?.get(key)?.0)
}

fn certificate_in(secret: &Secret) -> Option<Certificate> {
    Some(Certificate {
        chain: value(secret, "tls.crt")?.to_vec(),
        key: value(secret, "tls.key")?.to_vec(),
    })
}

/// The authorities to trust, unless the Secret is due for a new certificate.
fn bundle_if_fresh(secret: &Secret, now: Timestamp) -> Option<&[u8]> {
    certificate_in(secret)?.validate().ok()?;
    let renew_after: Timestamp = secret.annotations().get(RENEW_AFTER_ANNOTATION)?.parse().ok()?;
    value(secret, "ca.crt").filter(|_| now < renew_after)
}
