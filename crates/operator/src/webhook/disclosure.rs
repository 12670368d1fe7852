//! Whether the sender of a request may be told of an object in another namespace.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Mutex,
    time::{Duration, Instant},
};

use futures::future::join_all;
use k8s_openapi::api::authentication::v1::UserInfo;
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec,
};
use kube::{
    Api, Client,
    api::{ApiResource, GroupVersionKind, PostParams},
    core::GroupVersion,
};
use portwarden_model::ObjectRef;

use crate::{context::Context, kinds, lock::lock};

/// Well within the webhook's own timeout, after which the API server would admit the request unjudged.
const REVIEW_TIMEOUT: Duration = Duration::from_secs(1);
const CACHED_FOR: Duration = Duration::from_secs(10);
const MOST_CACHED: usize = 1024;
/// Bounds the load that one request can put on the API server. Further objects stay unnamed.
const MOST_REVIEWS: usize = 16;

/// Recent answers of the API server by user and object, and when each was given.
type Answers = HashMap<(String, ObjectRef), (bool, Instant)>;

#[derive(Default)]
pub(super) struct Disclosure(Mutex<Answers>);

impl Disclosure {
    /// Those of `objects` that `user` may `get`. Without an answer in time, an object is not among them.
    pub async fn readable(
        &self,
        context: &Context,
        user: &UserInfo,
        objects: BTreeSet<ObjectRef>,
    ) -> BTreeSet<ObjectRef> {
        let reviews = objects.into_iter().take(MOST_REVIEWS).map(async |object| {
            let resource = resource_of(context, &object)?;
            self.may_read(&context.client, user, &resource, &object).await.then_some(object)
        });
        join_all(reviews).await.into_iter().flatten().collect()
    }

    async fn may_read(
        &self,
        client: &Client,
        user: &UserInfo,
        resource: &ApiResource,
        object: &ObjectRef,
    ) -> bool {
        let key = (format!("{user:?}"), object.clone());
        let cached = lock(&self.0).get(&key).copied();
        if let Some((allowed, _)) = cached.filter(|(_, given)| given.elapsed() < CACHED_FOR) {
            return allowed;
        }
        let Some(allowed) = ask(client, &question(user, resource, object)).await else {
            return false;
        };
        let mut answers = lock(&self.0);
        answers.retain(|_, (_, given)| given.elapsed() < CACHED_FOR);
        if answers.len() < MOST_CACHED {
            answers.insert(key, (allowed, Instant::now()));
        }
        allowed
    }
}

fn resource_of(context: &Context, object: &ObjectRef) -> Option<ApiResource> {
    if let Ok(resource) = kinds::named(&object.kind) {
        return Some(resource.clone());
    }
    let version: GroupVersion = context.cluster().known(object)?.api_version.parse().ok()?;
    let kind = GroupVersionKind::gvk(&version.group, &version.version, &object.kind);
    Some(ApiResource::from_gvk(&kind))
}

fn question(user: &UserInfo, resource: &ApiResource, object: &ObjectRef) -> SubjectAccessReview {
    let attributes = ResourceAttributes {
        verb: Some("get".to_owned()),
        group: Some(resource.group.clone()),
        resource: Some(resource.plural.clone()),
        namespace: object.namespace.clone(),
        name: Some(object.name.clone()),
        ..ResourceAttributes::default()
    };
    let spec = SubjectAccessReviewSpec {
        user: user.username.clone(),
        uid: user.uid.clone(),
        groups: user.groups.clone(),
        extra: user.extra.clone(),
        resource_attributes: Some(attributes),
        non_resource_attributes: None,
    };
    SubjectAccessReview { spec, ..SubjectAccessReview::default() }
}

async fn ask(client: &Client, question: &SubjectAccessReview) -> Option<bool> {
    let (api, options) = (Api::all(client.clone()), PostParams::default());
    let answer = tokio::time::timeout(REVIEW_TIMEOUT, api.create(&options, question))
        .await
        .inspect_err(|_| tracing::warn!("an access review timed out"))
        .ok()?
        .inspect_err(|error| tracing::warn!(%error, "cannot review access"))
        .ok()?;
    Some(answer.status?.allowed)
}

#[cfg(test)]
mod tests {
    use std::sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    };

    use axum::{Router, body::Bytes, http::StatusCode};
    use serde_json::{Value, json};

    use super::*;

    /// An API server at which `admin` may read, `broken` causes an error and `slow` gets no answer.
    fn api_server(calls: Arc<AtomicUsize>) -> Client {
        let review = move |body: Bytes| async move {
            calls.fetch_add(1, Ordering::Relaxed);
            let mut review: Value = serde_json::from_slice(&body).unwrap();
            let allowed = match review["spec"]["user"].as_str().unwrap() {
                "broken" => return (StatusCode::INTERNAL_SERVER_ERROR, String::new()),
                "slow" => std::future::pending().await,
                user => user == "admin",
            };
            review["status"] = json!({"allowed": allowed});
            (StatusCode::CREATED, review.to_string())
        };
        Client::new(Router::new().fallback(review), "default")
    }

    #[tokio::test]
    async fn only_a_yes_discloses_and_only_answers_are_cached() {
        let holder = ObjectRef::new("Workload", Some("theirs"), "holder");
        let (disclosure, calls) = (Disclosure::default(), Arc::new(AtomicUsize::new(0)));
        let client = api_server(Arc::clone(&calls));
        for (name, allowed, calls_so_far) in [
            ("admin", true, 1),
            ("tenant", false, 2),
            ("admin", true, 2),
            ("tenant", false, 2),
            ("broken", false, 3),
            ("broken", false, 4),
            ("slow", false, 5),
        ] {
            let user = UserInfo { username: Some(name.to_owned()), ..UserInfo::default() };
            let answer = disclosure
                .may_read(&client, &user, kinds::named("Workload").unwrap(), &holder)
                .await;
            assert_eq!((answer, calls.load(Ordering::Relaxed)), (allowed, calls_so_far), "{name}");
        }
    }
}
