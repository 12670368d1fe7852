//! Relays the operator's requests to the API server, with the faults that it is told to add.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{Request, State};
use axum::http::{StatusCode, header::CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use axum::{Router, serve::ListenerExt};
use futures::{AsyncBufReadExt, StreamExt, TryStreamExt, stream};
use kube::{Client, Config};
use portwarden_e2e::api::RUNTIME;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::Notify, time::sleep};

use crate::call::Call;
use crate::faults::{Fault, Faults};
use crate::oracle;

/// How often each thing happened.
pub type Counts = BTreeMap<String, usize>;

pub const WRITES: &str = "writes";
pub const KILLS: &str = "kills";
pub const TAKEDOWNS: &str = "pods taken down";

pub struct Proxy {
    pub namespace: String,
    pub client: Client,
    /// Shared with the operator's own log, so that one file covers the whole run.
    pub log: File,
    pub faults: Mutex<Faults>,
    pub counts: Mutex<Counts>,
    pub violations: Mutex<Vec<String>>,
    /// Kills the operator's current process.
    pub kill: Notify,
    /// The ordinals below this one exist throughout, in every StatefulSet that has pods.
    steady_replicas: usize,
    /// Writes pass one at a time, so that a kill comes after exactly one.
    writing: tokio::sync::Mutex<()>,
    lists: Mutex<HashMap<String, Bytes>>,
    /// How many requests and events are on their way, and when the last one ended.
    traffic: Mutex<(usize, Instant)>,
}

/// The proxy as one process of the operator sees it. Requests from a killed process are dropped.
pub struct Gateway {
    proxy: Arc<Proxy>,
    is_over: AtomicBool,
    pub ended: Notify,
}

/// Keeps the proxy from counting as idle.
pub struct Busy<'a>(&'a Proxy);

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        let mut traffic = self.0.traffic.lock().unwrap();
        *traffic = (traffic.0 - 1, Instant::now());
    }
}

impl Proxy {
    pub fn new(namespace: &str, faults: Faults, steady_replicas: usize, log: File) -> Arc<Self> {
        let client = RUNTIME.block_on(async {
            let mut config = Config::infer().await.unwrap();
            config.default_retry = false;
            Client::try_from(config).unwrap()
        });
        Arc::new(Self {
            namespace: namespace.to_owned(),
            client,
            log,
            faults: Mutex::new(faults),
            counts: Mutex::default(),
            violations: Mutex::default(),
            kill: Notify::new(),
            steady_replicas,
            writing: tokio::sync::Mutex::default(),
            lists: Mutex::default(),
            traffic: Mutex::new((0, Instant::now())),
        })
    }

    pub fn busy(&self) -> Busy<'_> {
        self.traffic.lock().unwrap().0 += 1;
        Busy(self)
    }

    pub fn is_idle_for(&self, time: Duration) -> bool {
        let (under_way, last) = *self.traffic.lock().unwrap();
        under_way == 0 && last.elapsed() >= time
    }

    pub fn count(&self, what: &str) {
        *self.counts.lock().unwrap().entry(what.to_owned()).or_default() += 1;
    }

    pub fn count_of(&self, what: &str) -> usize {
        self.counts.lock().unwrap().get(what).copied().unwrap_or_default()
    }

    pub fn note(&self, line: &str) {
        (&self.log).write_all(format!("--- {line}\n").as_bytes()).unwrap();
    }

    fn record(&self, fault: Fault, key: &str) {
        self.note(&format!("{fault:?}: {key}"));
        self.count(&match fault {
            Fault::Refuse(code) => format!("answers of {code}"),
            Fault::LoseAnswer => "lost answers".into(),
            Fault::Kill => KILLS.into(),
            Fault::Delay(_) => "late answers and events".into(),
            Fault::OldList => "old lists".into(),
            Fault::Expire => "watches expired".into(),
            Fault::Cut => "watches cut".into(),
        });
    }

    /// The whole response, or a 503 while the API server is down.
    async fn forward(&self, call: &Call) -> (StatusCode, Bytes) {
        let answer = async {
            let (head, body) = self.client.send(call.for_the_api_server()).await.ok()?.into_parts();
            Some((head.status, to_bytes(Body::new(body), usize::MAX).await.ok()?))
        };
        answer.await.unwrap_or_else(|| failure(503))
    }

    /// Forwards a write, and checks that an eviction or deletion keeps to the rollout budget.
    pub async fn write(&self, call: &Call, key: &str) -> (StatusCode, Bytes) {
        let violation = match call.takedown() {
            Some(pod) => {
                let Ok(pods) = oracle::pods(&self.client, &self.namespace).await else {
                    return failure(503);
                };
                oracle::budget_violation(pod, &pods, self.steady_replicas)
            }
            None => None,
        };
        let answer = self.forward(call).await;
        self.note(&format!("{} for {key}", answer.0.as_u16()));
        if answer.0.is_success() {
            self.count(WRITES);
            self.violations.lock().unwrap().extend(violation);
            if call.takedown().is_some() {
                self.count(TAKEDOWNS);
            }
        }
        answer
    }

    async fn list(&self, call: &Call, key: &str, wants_old: bool) -> (StatusCode, Bytes) {
        let variant = format!("{key} {:?}", call.head.headers.get("accept"));
        let old = self.lists.lock().unwrap().get(&variant).filter(|_| wants_old).cloned();
        if let Some(old) = old {
            self.record(Fault::OldList, key);
            return (StatusCode::OK, old);
        }
        let (status, body) = self.forward(call).await;
        if status.is_success() {
            self.lists.lock().unwrap().insert(variant, body.clone());
        }
        (status, body)
    }

    async fn watch(self: Arc<Self>, call: &Call, key: String) -> Response {
        let Ok(answer) = self.client.send(call.for_the_api_server()).await else {
            return failure(503).into_response();
        };
        let (head, body) = answer.into_parts();
        let lines =
            Body::new(body).into_data_stream().map_err(io::Error::other).into_async_read().lines();
        let events = stream::unfold(Some((lines, self, key)), |state| async {
            let (mut lines, proxy, key) = state?;
            let event = lines.next().await?.ok()?;
            let (event, goes_on) = match proxy.delay_event(&event, &key).await {
                Some(Fault::Cut) => return None,
                Some(Fault::Expire) => {
                    (json!({"type": "ERROR", "object": status(410)}).to_string(), false)
                }
                _ => (event, true),
            };
            Some((io::Result::Ok(event + "\n"), goes_on.then_some((lines, proxy, key))))
        });
        (head.status, Body::from_stream(events)).into_response()
    }

    /// Picks the event's fault, waits out its delay, and returns it.
    async fn delay_event(&self, event: &str, key: &str) -> Option<Fault> {
        // The events of other runs would make this one's faults depend on them.
        let mut after_the_name = event.split(&self.namespace).skip(1);
        if after_the_name.all(|rest| rest.starts_with(|c: char| c.is_ascii_digit())) {
            return None;
        }
        let _busy = self.busy();
        let fault = self.faults.lock().unwrap().for_event(key)?;
        self.record(fault, key);
        sleep(if let Fault::Delay(time) = fault { time } else { Duration::from_millis(500) }).await;
        Some(fault)
    }
}

impl Gateway {
    pub fn new(proxy: &Arc<Proxy>) -> Arc<Self> {
        let proxy = Arc::clone(proxy);
        Arc::new(Self { proxy, is_over: AtomicBool::new(false), ended: Notify::new() })
    }

    pub async fn serve(self: Arc<Self>, listener: TcpListener) {
        let relay = async |State(gateway): State<Arc<Self>>, request: Request| {
            let (head, body) = request.into_parts();
            let Ok(body) = to_bytes(body, usize::MAX).await else {
                return failure(400).into_response();
            };
            // In a task of its own, as a write goes on when its sender hangs up.
            let mut answer = tokio::spawn(gateway.answer(Call { head, body })).await.unwrap();
            answer.headers_mut().insert(CONTENT_TYPE, "application/json".parse().unwrap());
            answer
        };
        let listener = listener.tap_io(|connection| _ = connection.set_nodelay(true));
        axum::serve(listener, Router::new().fallback(relay).with_state(self)).await.unwrap();
    }

    /// Waits for the write that is under way, and lets no other through.
    pub async fn end(&self) {
        let _turn = self.proxy.writing.lock().await;
        self.is_over.store(true, Ordering::SeqCst);
    }

    async fn answer(self: Arc<Self>, call: Call) -> Response {
        let (proxy, key) = (&self.proxy, call.key(&self.proxy.namespace));
        let _busy = (!call.is_routine()).then(|| proxy.busy());
        let turn = if call.is_write() { Some(proxy.writing.lock().await) } else { None };
        if self.is_over.load(Ordering::SeqCst) {
            return failure(503).into_response();
        } else if call.is_routine() {
            return proxy.forward(&call).await.into_response();
        }
        let fault = proxy.faults.lock().unwrap().for_request(&call, &key);
        let answer = match fault {
            Some(Fault::Refuse(code)) => failure(code),
            _ if call.is_watch() => return Arc::clone(proxy).watch(&call, key).await,
            _ if call.is_write() => proxy.write(&call, &key).await,
            _ if call.fills_a_cache() => {
                proxy.list(&call, &key, fault == Some(Fault::OldList)).await
            }
            _ => proxy.forward(&call).await,
        };
        if let Some(fault) = fault.filter(|fault| *fault != Fault::OldList) {
            proxy.record(fault, &key);
        }
        match fault {
            Some(Fault::Kill) => {
                self.is_over.store(true, Ordering::SeqCst);
                self.ended.notify_one();
                failure(503).into_response()
            }
            Some(Fault::LoseAnswer) => failure(500).into_response(),
            Some(Fault::Delay(time)) => {
                drop(turn);
                sleep(time).await;
                answer.into_response()
            }
            _ => answer.into_response(),
        }
    }
}

fn failure(code: u16) -> (StatusCode, Bytes) {
    (StatusCode::from_u16(code).unwrap(), status(code).to_string().into())
}

fn status(code: u16) -> Value {
    let reason = match code {
        409 => "Conflict",
        410 => "Expired",
        429 => "TooManyRequests",
        503 => "ServiceUnavailable",
        _ => "InternalError",
    };
    json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "reason": reason, "message": "injected by the fault proxy"})
}
