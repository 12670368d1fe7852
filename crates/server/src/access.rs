//! Asks the API server whose a bearer token is, and whether they may get the path.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use axum::{
    Router,
    extract::{Request, State},
    http::{StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
};
use k8s_openapi::api::{
    authentication::v1::{TokenReview, TokenReviewSpec},
    authorization::v1::{NonResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec},
};
use kube::{Api, Client, api::PostParams};
use sha2::{Digest, Sha256};
use tokio::{sync::Semaphore, time::timeout};

const ALLOWED_FOR: Duration = Duration::from_mins(1);
const REFUSED_FOR: Duration = Duration::from_secs(10);
const REVIEW_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_CACHED: usize = 1024;
/// Bounds the load that made-up tokens can put on the API server.
const CONCURRENT_REVIEWS: usize = 4;

/// Lets through only those whom RBAC allows to `get` the request's path as a non-resource URL.
///
/// It covers the routes that `routes` has now, and none that are added later.
pub fn protect<S: Clone + Send + Sync + 'static>(routes: Router<S>, client: Client) -> Router<S> {
    let guard =
        Guard { client, cache: Mutex::default(), reviews: Semaphore::new(CONCURRENT_REVIEWS) };
    routes.route_layer(middleware::from_fn_with_state(Arc::new(guard), admit))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verdict {
    Allowed,
    Unauthenticated,
    Forbidden,
}

struct Guard {
    client: Client,
    cache: Mutex<Cache>,
    reviews: Semaphore,
}

async fn admit(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let credentials = request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    let verdict = match credentials {
        Some((scheme, token))
            if scheme.eq_ignore_ascii_case("bearer") && !token.trim().is_empty() =>
        {
            timeout(REVIEW_TIMEOUT, guard.verdict(token.trim(), request.uri().path()))
                .await
                .ok()
                .flatten()
        }
        _ => Some(Verdict::Unauthenticated),
    };
    match verdict {
        Some(Verdict::Allowed) => next.run(request).await,
        Some(Verdict::Unauthenticated) => {
            (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], "Unauthorized\n")
                .into_response()
        }
        Some(Verdict::Forbidden) => (StatusCode::FORBIDDEN, "Forbidden\n").into_response(),
        None => {
            (StatusCode::SERVICE_UNAVAILABLE, "the token could not be reviewed\n").into_response()
        }
    }
}

impl Guard {
    async fn verdict(&self, token: &str, path: &str) -> Option<Verdict> {
        // Only a hash of the token is kept.
        let key = (Sha256::digest(token).into(), path.to_owned());
        if let Some(verdict) = self.cache().get(&key, Instant::now()) {
            return Some(verdict);
        }
        let _permit = self.reviews.acquire().await.ok()?;
        let verdict = self
            .review(token, path)
            .await
            .inspect_err(|error| tracing::warn!(%error, "cannot review a token"))
            .ok()?;
        self.cache().insert(key, verdict, Instant::now());
        Some(verdict)
    }

    async fn review(&self, token: &str, path: &str) -> kube::Result<Verdict> {
        let review = TokenReview {
            spec: TokenReviewSpec { token: token.to_owned(), audiences: None },
            ..TokenReview::default()
        };
        let status =
            Api::all(self.client.clone()).create(&PostParams::default(), &review).await?.status;
        let Some(user) = status
            .filter(|status| status.authenticated == Some(true))
            .and_then(|status| status.user)
        else {
            return Ok(Verdict::Unauthenticated);
        };
        let spec = SubjectAccessReviewSpec {
            user: user.username,
            uid: user.uid,
            groups: user.groups,
            extra: user.extra,
            non_resource_attributes: Some(NonResourceAttributes {
                path: Some(path.to_owned()),
                verb: Some("get".to_owned()),
            }),
            resource_attributes: None,
        };
        let review = SubjectAccessReview { spec, ..SubjectAccessReview::default() };
        let status =
            Api::all(self.client.clone()).create(&PostParams::default(), &review).await?.status;
        Ok(if status.is_some_and(|status| status.allowed) {
            Verdict::Allowed
        } else {
            Verdict::Forbidden
        })
    }

    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A token's hash and a path.
type Key = ([u8; 32], String);

#[derive(Default)]
struct Cache(HashMap<Key, (Verdict, Instant)>);

impl Cache {
    fn get(&self, key: &Key, now: Instant) -> Option<Verdict> {
        self.0.get(key).filter(|(_, expiry)| now < *expiry).map(|(verdict, _)| *verdict)
    }

    fn insert(&mut self, key: Key, verdict: Verdict, now: Instant) {
        if self.0.len() >= MAX_CACHED {
            // Refusals go first, so that a flood of them cannot push the real scrapers out.
            self.0.retain(|_, (verdict, expiry)| *verdict == Verdict::Allowed && now < *expiry);
        }
        if self.0.len() < MAX_CACHED {
            let lifetime = if verdict == Verdict::Allowed { ALLOWED_FOR } else { REFUSED_FOR };
            self.0.insert(key, (verdict, now + lifetime));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(number: usize) -> Key {
        ([0; 32], number.to_string())
    }

    #[test]
    fn a_refusal_is_forgotten_sooner_than_a_permission() {
        let (mut cache, now) = (Cache::default(), Instant::now());
        cache.insert(key(1), Verdict::Allowed, now);
        cache.insert(key(2), Verdict::Forbidden, now);
        let after = |time| [1, 2].map(|number| cache.get(&key(number), now + time));
        assert_eq!(after(Duration::ZERO), [Some(Verdict::Allowed), Some(Verdict::Forbidden)]);
        assert_eq!(after(REFUSED_FOR), [Some(Verdict::Allowed), None]);
        assert_eq!(after(ALLOWED_FOR), [None, None]);
    }

    #[test]
    fn a_flood_of_tokens_neither_grows_the_cache_nor_evicts_a_scraper() {
        let (mut cache, now) = (Cache::default(), Instant::now());
        cache.insert(key(0), Verdict::Allowed, now);
        (1..3 * MAX_CACHED)
            .for_each(|number| cache.insert(key(number), Verdict::Unauthenticated, now));
        assert!(cache.0.len() <= MAX_CACHED);
        assert_eq!(cache.get(&key(0), now), Some(Verdict::Allowed));
    }
}
