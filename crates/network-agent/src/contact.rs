//! Whether the node can still reach its cluster.

use std::{
    io::ErrorKind,
    net::{SocketAddr, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread::sleep,
    time::{Duration, Instant},
};

use tokio::{runtime::Handle, time::timeout};

use crate::{
    keeper::{Contact, Lost},
    link::Address,
};

const PERIOD: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(5);
const NEIGHBOUR_TIMEOUT: Duration = Duration::from_secs(1);

/// Probes through new connections, from a thread that may block.
pub(crate) struct Prober {
    /// Whether a change was about to be made.
    pub was_used: bool,
    runtime: Handle,
    address: Address,
    assignment: Option<String>,
    neighbours: Vec<SocketAddr>,
    /// While it is down, the neighbours alone prove a repair.
    needs_api_server: bool,
    patience: Duration,
    is_stopping: Arc<AtomicBool>,
}

impl Prober {
    pub fn new(address: Address, patience: Duration, is_stopping: Arc<AtomicBool>) -> Self {
        Self {
            was_used: false,
            runtime: Handle::current(),
            address,

            assignment: None,
            neighbours: Vec::new(),
            needs_api_server: true,
            patience,
            is_stopping,
        }
    }

    fn api_server(&self) -> Result<Option<String>, String> {
        match self.runtime.block_on(async { timeout(TIMEOUT, self.address.prove()).await }) {
            Ok(answer) => {
                answer.map_err(|error| format!("the API server cannot be reached: {error:#}"))
            }
            Err(_) => Err("the API server does not answer".to_owned()),
        }
    }

    /// Returns whether the assignment on trial, if there is one, still stands.
    fn probe(&self) -> Result<bool, String> {
        let present = self.needs_api_server.then(|| self.api_server()).transpose()?.flatten();
        if self.assignment.is_some() && present != self.assignment {
            return Ok(false);
        }
        let silent = self.neighbours.iter().find(|neighbour| !answers(neighbour));
        silent.map_or(Ok(true), |silent| Err(format!("the node at {silent} no longer answers")))
    }
}

/// A refusal is an answer too.
fn answers(address: &SocketAddr) -> bool {
    let error = TcpStream::connect_timeout(address, NEIGHBOUR_TIMEOUT).err();
    error.is_none_or(|error| error.kind() == ErrorKind::ConnectionRefused)
}

impl Contact for Prober {
    fn establish(
        &mut self,
        assignment: Option<&str>,
        neighbours: &[SocketAddr],
    ) -> Result<(), String> {
        (self.was_used, self.assignment) = (true, assignment.map(str::to_owned));
        // A firewall may keep nodes from each other's kubelets.
        self.neighbours = neighbours.iter().copied().filter(answers).collect();
        let present = self.api_server();
        self.needs_api_server = present.is_ok() || self.neighbours.is_empty();
        let is_withdrawn = present?.as_deref() != assignment && assignment.is_some();
        if is_withdrawn { Err("the assignment has been withdrawn".to_owned()) } else { Ok(()) }
    }

    fn hold(&mut self, time: Duration) -> Result<(), Lost> {
        let (start, mut last_contact) = (Instant::now(), Instant::now());
        loop {
            sleep(PERIOD);
            if self.is_stopping.load(Ordering::Relaxed) {
                return Err(Lost::Stopped);
            }
            match self.probe() {
                Ok(false) => return Err(Lost::Stopped),
                Ok(true) if start.elapsed() >= time => return Ok(()),
                Ok(true) => last_contact = Instant::now(),
                Err(cause) if last_contact.elapsed() >= self.patience => {
                    return Err(Lost::Failed(cause));
                }
                Err(_) => {}
            }
        }
    }
}
