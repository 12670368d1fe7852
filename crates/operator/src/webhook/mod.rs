//! The admission webhooks. They answer from the inventory, and never call the API server.

pub(crate) mod certificate;
pub(crate) mod conflicts;
mod lean;
mod review;
pub(crate) mod unrepaired;
mod verdict;

use std::{sync::Arc, time::Instant};

use axum::{
    Router,
    body::Bytes,
    extract::{DefaultBodyLimit, State},
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
    routing::post,
};
use serde_json::json;

use self::review::{Answer, Request};
use crate::{
    context::Context,
    names::{REPAIR_PATH, VALIDATE_PATH},
};

/// The API server takes objects of up to 3 MiB, and a review holds two.
const LARGEST_REVIEW: usize = 7 << 20;
const REPAIRED_ANNOTATION: &str = "portwarden.dev/repaired";

pub(crate) fn routes(context: Arc<Context>) -> Router {
    Router::new()
        .route(
            VALIDATE_PATH,
            post(async |State(context), body| respond(&context, &body, "validate", validate)),
        )
        .route(
            REPAIR_PATH,
            post(async |State(context), body| respond(&context, &body, "repair", repair)),
        )
        .layer(DefaultBodyLimit::max(LARGEST_REVIEW))
        .with_state(context)
}

fn respond(
    context: &Arc<Context>,
    body: &Bytes,
    webhook: &'static str,
    decide: fn(&Context, &Request) -> Answer,
) -> Response {
    let start = Instant::now();
    let Some(request) = Request::parse(body) else {
        context.metrics.count_admission(webhook, "malformed", start);
        return (StatusCode::BAD_REQUEST, "this is not an AdmissionReview with a request\n")
            .into_response();
    };
    // Half an inventory could give a wrong verdict, so until it is whole there is none.
    let judged = context.args.gates(&request.namespace)
        && context.watches.have_listed()
        && request.is_worth_judging()
        // It has judged its own writes already.
        && !request.is_from_operator_in(&context.args.namespace);
    let answer = if judged { decide(context, &request) } else { Answer::default() };
    context.metrics.count_admission(webhook, answer.outcome(), start);
    ([(CONTENT_TYPE, "application/json")], answer.review(&request.uid).to_string()).into_response()
}

fn validate(context: &Context, request: &Request) -> Answer {
    let (inventory, config) = (context.inventory(), context.config());
    let mut findings = inventory.brought_by(&request.object, &config);
    // The inventory may lag behind the old object, or not hold its kind at all.
    if !findings.is_empty() && !request.old_object.is_null() {
        verdict::keep_worse(&mut findings, &inventory.brought_by(&request.old_object, &config));
    }
    let audience = context.args.audience(&request.namespace);
    verdict::answer(&findings, inventory.policy(&request.namespace).enforce, audience)
}

fn repair(context: &Context, request: &Request) -> Answer {
    let Some(mut repair) = context.inventory().repaired(&request.object, &context.config()) else {
        return Answer::default();
    };
    repair.json["metadata"]["annotations"][REPAIRED_ANNOTATION] = json!(repair.changes.join("; "));
    Answer { patch: Some(json_patch::diff(&request.object, &repair.json)), ..Answer::default() }
}
