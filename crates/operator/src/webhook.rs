//! The admission webhooks. They judge from the inventory, and call the API server only to ask who may be told a name.

pub(crate) mod certificate;
pub(crate) mod conflicts;
mod disclosure;
mod lean;
mod review;
pub(crate) mod unrepaired;
mod verdict;

use std::{collections::BTreeSet, sync::Arc, time::Instant};

use axum::{
    Router,
    body::Bytes,
    extract::{DefaultBodyLimit, State},
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
    routing::post,
};
use portwarden_model::Finding;
use serde_json::json;

use self::{
    disclosure::Disclosure,
    review::{Answer, Request},
};
use crate::{
    context::Context,
    names::{REPAIR_PATH, VALIDATE_PATH},
};

/// The API server takes objects of up to 3 MiB, and a review holds two.
const LARGEST_REVIEW: usize = 7 << 20;
const REPAIRED_ANNOTATION: &str = "portwarden.dev/repaired";

#[derive(Clone, Copy)]
enum Webhook {
    Validate,
    Repair,
}

impl Webhook {
    fn name(self) -> &'static str {
        match self {
            Self::Validate => "validate",
            Self::Repair => "repair",
        }
    }
}

pub(crate) fn routes(context: Arc<Context>) -> Router {
    Router::new()
        .route(
            VALIDATE_PATH,
            post(async |State(state), body| respond(state, body, Webhook::Validate).await),
        )
        .route(
            REPAIR_PATH,
            post(async |State(state), body| respond(state, body, Webhook::Repair).await),
        )
        .layer(DefaultBodyLimit::max(LARGEST_REVIEW))
        .with_state((context, Arc::default()))
}

async fn respond(
    (context, disclosure): (Arc<Context>, Arc<Disclosure>),
    body: Bytes,
    webhook: Webhook,
) -> Response {
    let start = Instant::now();
    let Some(request) = Request::parse(&body) else {
        context.metrics.count_admission(webhook.name(), "malformed", start);
        return (StatusCode::BAD_REQUEST, "this is not an AdmissionReview with a request\n")
            .into_response();
    };
    // Half an inventory could give a wrong verdict, so until it is whole there is none.
    let judged = context.args.gates(&request.namespace)
        && context.watches.have_listed()
        && request.is_worth_judging()
        // It has judged its own writes already.
        && !request.is_from_operator_in(&context.args.namespace);
    let answer = match webhook {
        _ if !judged => Answer::default(),
        Webhook::Validate => validate(&context, &disclosure, &request).await,
        Webhook::Repair => repair(&context, &request),
    };
    context.metrics.count_admission(webhook.name(), answer.outcome(), start);
    ([(CONTENT_TYPE, "application/json")], answer.review(&request.uid).to_string()).into_response()
}

async fn validate(context: &Context, disclosure: &Disclosure, request: &Request) -> Answer {
    let (findings, enforce) = judge(context, request);
    let mut foreign = BTreeSet::new();
    if !context.args.hide_other_namespaces && !request.is_from_a_controller() {
        let objects =
            findings.iter().flat_map(|finding| verdict::foreign(finding, &request.namespace));
        foreign.extend(objects.cloned());
    }
    let readable = disclosure.readable(context, &request.user_info, foreign).await;
    verdict::answer(&findings, enforce, &request.namespace, &readable)
}

/// What the request makes worse, and whether its namespace has errors denied.
fn judge(context: &Context, request: &Request) -> (Vec<Finding>, bool) {
    let (inventory, config) = (context.inventory(), context.config());
    let mut findings = inventory.brought_by(&request.object, &config);
    // The inventory may lag behind the old object, or not hold its kind at all.
    if !findings.is_empty() && !request.old_object.is_null() {
        verdict::keep_worse(&mut findings, &inventory.brought_by(&request.old_object, &config));
    }
    (findings, inventory.policy(&request.namespace).enforce)
}

fn repair(context: &Context, request: &Request) -> Answer {
    let Some(mut repair) = context.inventory().repaired(&request.object, &context.config()) else {
        return Answer::default();
    };
    repair.json["metadata"]["annotations"][REPAIRED_ANNOTATION] = json!(repair.changes.join("; "));
    Answer { patch: Some(json_patch::diff(&request.object, &repair.json)), ..Answer::default() }
}
