//! A program that rejects any config with the word `bad` in it.

use std::{
    fs,
    net::SocketAddr,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use axum::{
    Router,
    extract::State,
    http::{Method, StatusCode},
    routing::{any, get},
};
use tokio::net::TcpListener;

use crate::pod::{KEY, Pod, until};

/// How long `/later` and the metrics lag behind the call; several of the reloader's polls.
const LAG: Duration = Duration::from_millis(900);

#[derive(Clone)]
pub struct Program {
    pub address: SocketAddr,
    /// The config, and a copied volume if there is one.
    files: [PathBuf; 2],
    memory: Arc<Mutex<Memory>>,
    /// Held during a reload by `/later`, so that they run one at a time.
    turn: Arc<tokio::sync::Mutex<()>>,
    /// Hold this to make such a reload hang once it has begun.
    pub brake: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Default)]
pub struct Memory {
    /// What it read at each reload.
    pub read: Vec<String>,
    pub method: Method,
    /// Answer every call with this, without reading.
    pub status: Option<StatusCode>,
    begun: u32,
    successes: u32,
    rejected_last: bool,
}

impl Program {
    pub async fn start(pod: &Pod) -> Self {
        Self::start_at(pod, "127.0.0.1:0".parse().unwrap()).await
    }

    pub async fn start_at(pod: &Pod, address: SocketAddr) -> Self {
        let listener = TcpListener::bind(address).await.unwrap();
        let address = listener.local_addr().unwrap();
        let program = Self {
            address,
            files: ["output", "copy"].map(|dir| pod.path(dir).join(KEY)),
            memory: Arc::default(),
            turn: Arc::default(),
            brake: Arc::default(),
        };
        let routes = Router::new()
            .route("/now", any(now))
            .route("/later", any(later))
            .route("/metrics", get(metrics));
        tokio::spawn(axum::serve(listener, routes.with_state(program.clone())).into_future());
        program
    }

    /// Flags for a reload that answers with its verdict, as Prometheus does.
    pub fn direct(&self) -> String {
        format!("--reload-url=http://{}/now", self.address)
    }

    /// Flags for a reload that answers 200 before it begins, as vmalert does.
    pub fn confirmed_by(&self, metric: &str) -> String {
        format!(
            "--reload-url=http://{0}/later --confirm-url=http://{0}/metrics --confirm-metric={metric}",
            self.address
        )
    }

    pub fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap()
    }

    pub async fn has_read(&self, expected: &[&str]) {
        until(async || self.memory().read.clone(), |read| read == expected).await;
    }

    fn load(&self) -> (StatusCode, String) {
        let contents: Vec<_> = self.files.iter().flat_map(fs::read_to_string).collect();
        let content = contents.join("+");
        let mut memory = self.memory();
        memory.read.push(content.clone());
        memory.rejected_last = content.contains("bad");
        if memory.rejected_last {
            return (StatusCode::INTERNAL_SERVER_ERROR, format!("cannot parse\n{content}"));
        }
        memory.successes += 1;
        (StatusCode::OK, String::new())
    }
}

async fn now(State(program): State<Program>, method: Method) -> (StatusCode, String) {
    program.memory().method = method;
    let status = program.memory().status;
    status.map_or_else(|| program.load(), |status| (status, String::new()))
}

async fn later(State(program): State<Program>) {
    tokio::spawn(async move {
        let _turn = program.turn.lock().await;
        program.memory().begun += 1;
        drop(program.brake.lock().await);
        tokio::time::sleep(LAG).await;
        program.load();
    });
}

async fn metrics(State(program): State<Program>) -> String {
    let memory = program.memory();
    let (flag, time, begun) = (u8::from(!memory.rejected_last), memory.successes, memory.begun);
    format!(
        "reload_successful {flag}\nreload_success_timestamp_seconds {time}\n\
         counted_successful {flag}\ncounted_total {begun}\n\
         flag_alone {flag}\n"
    )
}
