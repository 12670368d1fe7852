//! An API server with one Secret or ConfigMap named `app`, which can be made to refuse.

use std::{convert::Infallible, fs, sync::Arc};

use axum::{
    Router,
    body::Body,
    extract::State,
    http::{StatusCode, Uri},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use futures::stream;
use k8s_openapi::ByteString;
use portwarden_reloader::report::{Report, SignedReport};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::watch};

use crate::pod::{KEY, Pod, report_key, until};

#[derive(Clone)]
pub struct ApiServer {
    kind: &'static str,
    world: Arc<watch::Sender<World>>,
    posted: Arc<watch::Sender<Vec<Report>>>,
}

#[derive(Clone, Default)]
struct World {
    content: Option<String>,
    forbidden: bool,
    watches: u32,
}

impl ApiServer {
    pub async fn start(pod: &Pod, kind: &'static str, content: &str) -> Self {
        let api = Self { kind, world: Arc::default(), posted: Arc::default() };
        api.set(Some(content));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let kubeconfig = json!({
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            "clusters": [{"name": "c", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
        });
        fs::write(pod.path("kubeconfig"), kubeconfig.to_string()).unwrap();
        let routes = Router::new()
            .route(&format!("/api/v1/namespaces/team/{}s", kind.to_lowercase()), get(list_or_watch))
            .route("/api/v1/namespaces/team/events", post(create_event));
        tokio::spawn(axum::serve(listener, routes.with_state(api.clone())).into_future());
        api
    }

    pub fn flags(&self) -> String {
        let object = if self.kind == "Secret" { "secret" } else { "config-map" };
        format!(
            "--{object}=app --kubeconfig=%/kubeconfig --noted-file=%/recorded \
             --pod-name=app-0 --pod-namespace=team --pod-uid=1"
        )
    }

    pub fn set(&self, content: Option<&str>) {
        self.world.send_modify(|world| world.content = content.map(str::to_owned));
    }

    pub fn forbid(&self, forbidden: bool) {
        self.world.send_modify(|world| world.forbidden = forbidden);
    }

    pub async fn is_watched(&self) {
        until(async || self.world.borrow().watches, |watches| *watches > 0).await;
    }

    /// Waits until the reports posted so far are `good`.
    pub async fn reports(&self, good: impl Fn(&[Report]) -> bool) -> Vec<Report> {
        until(async || self.posted.borrow().clone(), |posted| good(posted)).await
    }

    pub async fn last_report(&self, good: impl Fn(&Report) -> bool) -> Report {
        self.reports(|posted| posted.last().is_some_and(&good)).await.pop().unwrap()
    }

    fn object(&self, content: &str) -> Value {
        let value =
            if self.kind == "Secret" { json!(ByteString(content.into())) } else { json!(content) };
        json!({"metadata": {"name": "app", "resourceVersion": "1"}, "data": {KEY: value}})
    }
}

fn forbidden() -> Value {
    json!({"kind": "Status", "status": "Failure", "reason": "Forbidden", "message": "forbidden", "code": 403})
}

async fn list_or_watch(State(api): State<ApiServer>, uri: Uri) -> Response {
    let (query, world) = (uri.query().unwrap_or_default(), api.world.borrow().clone());
    if world.forbidden || !query.contains("fieldSelector=metadata.name%3Dapp") {
        return (StatusCode::FORBIDDEN, forbidden().to_string()).into_response();
    }
    if !query.contains("watch=true") {
        let items: Vec<_> = world.content.iter().map(|content| api.object(content)).collect();
        return json!({"metadata": {"resourceVersion": "1"}, "items": items})
            .to_string()
            .into_response();
    }
    api.world.send_modify(|world| world.watches += 1);
    let mut changes = api.world.subscribe();
    changes.mark_changed();
    let events = stream::unfold((api, changes), async |(api, mut changes)| {
        changes.changed().await.ok()?;
        let event = match &*changes.borrow() {
            World { forbidden: true, .. } => json!({"type": "ERROR", "object": forbidden()}),
            World { content: Some(content), .. } => {
                json!({"type": "MODIFIED", "object": api.object(content)})
            }
            World { content: None, .. } => json!({"type": "DELETED", "object": api.object("")}),
        };
        Some((Ok::<_, Infallible>(format!("{event}\n")), (api, changes)))
    });
    Body::from_stream(events).into_response()
}

async fn create_event(State(api): State<ApiServer>, body: String) -> (StatusCode, String) {
    if api.world.borrow().forbidden {
        return (StatusCode::FORBIDDEN, forbidden().to_string());
    }
    let signed = SignedReport::from_event(&serde_json::from_str(&body).unwrap()).unwrap();
    let (report, pod) = (signed.verify(&report_key()).unwrap().clone(), signed.pod);
    assert_eq!([pod.namespace, pod.name, pod.uid], ["team", "app-0", "1"]);
    api.posted.send_modify(|posted| posted.push(report));
    (StatusCode::CREATED, body)
}
