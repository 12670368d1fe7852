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
    link::{Address, Link},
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
    neighbours: Vec<SocketAddr>,
    patience: Duration,
    is_stopping: Arc<AtomicBool>,
}

impl Prober {
    pub fn new(link: &Link, patience: Duration, is_stopping: Arc<AtomicBool>) -> Self {
        Self {
            was_used: false,
            runtime: Handle::current(),
            address: link.address.clone(),

            neighbours: link.assignment().map(|own| own.neighbours.clone()).unwrap_or_default(),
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

    fn probe(&self) -> Result<(), String> {
        self.api_server()?;
        match self.neighbours.first() {
            Some(first) if !self.neighbours.iter().any(answers) => {
                Err(format!("no other node answers, such as {first}"))
            }
            _ => Ok(()),
        }
    }
}

/// A refusal is an answer too.
fn answers(address: &SocketAddr) -> bool {
    let error = TcpStream::connect_timeout(address, NEIGHBOUR_TIMEOUT).err();
    error.is_none_or(|error| error.kind() == ErrorKind::ConnectionRefused)
}

impl Contact for Prober {
    fn establish(&mut self, assignment: Option<&str>) -> Result<(), String> {
        self.was_used = true;
        let present = self.api_server()?;
        if assignment.is_some() && present.as_deref() != assignment {
            return Err("the assignment has been withdrawn".to_owned());
        }
        // A firewall may keep nodes from each other's kubelets.
        self.neighbours.retain(answers);
        Ok(())
    }

    fn hold(&mut self, time: Duration) -> Result<(), Lost> {
        let (start, mut last_contact) = (Instant::now(), Instant::now());
        loop {
            sleep(PERIOD);
            if self.is_stopping.load(Ordering::Relaxed) {
                return Err(Lost::Stopped);
            }
            match self.probe() {
                Ok(()) if start.elapsed() >= time => return Ok(()),
                Ok(()) => last_contact = Instant::now(),
                Err(cause) if last_contact.elapsed() >= self.patience => {
                    return Err(Lost::Failed(cause));
                }
                Err(_) => {}
            }
        }
    }
}
