//! Finding the program in the pod's shared process namespace, and signalling it.

use std::{fs, path::Path, time::Duration};

use rustix::process::{Pid, Signal, getpid, kill_process};
use tokio::time::{Instant, sleep_until};

/// Programs open their port first, and exit over a bad config just after.
pub const SETTLING_TIME: Duration = Duration::from_secs(1);
/// A signal kills a program that has no handler for it yet. One that waits in `sigwait` never shows a handler.
const HANDLER_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Process {
    name: String,
    signal: Signal,
    first_seen: Option<(Instance, Instant)>,
}

/// Ordered by age, the oldest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Instance {
    start_ticks: u64,
    pid: i32,
}

impl Process {
    pub fn new(name: String, signal: Signal) -> Self {
        Self { name, signal, first_seen: None }
    }

    pub async fn signal(&mut self) -> Result<(), String> {
        let pid = self.settled().await?;
        kill_process(pid, self.signal)
            .map_err(|error| format!("cannot signal {}: {error}", self.name))
    }

    /// Whether the signal asks the program to exit, so that it is restarted.
    pub fn exits_on_signal(&self) -> bool {
        [Signal::INT, Signal::QUIT, Signal::TERM].contains(&self.signal)
    }

    /// The program, once it has stayed up for a moment and can be signalled safely.
    pub async fn settled(&mut self) -> Result<Pid, String> {
        let name = &self.name;
        let instance = oldest(name).ok_or_else(|| format!("no process is named {name}"))?;
        self.first_seen.take_if(|(seen, _)| *seen != instance);
        let (_, since) = *self.first_seen.get_or_insert((instance, Instant::now()));
        sleep_until(since + SETTLING_TIME).await;

        let pid = Pid::from_raw(instance.pid).filter(|_| oldest(name) == Some(instance));
        let pid = pid.ok_or_else(|| format!("{name} exited just after it started"))?;
        let status =
            fs::read_to_string(format!("/proc/{}/status", instance.pid)).unwrap_or_default();
        if handles(&status, self.signal) || since.elapsed() >= HANDLER_TIMEOUT {
            Ok(pid)
        } else {
            Err(format!("{name} does not handle the signal yet"))
        }
    }
}

fn oldest(name: &str) -> Option<Instance> {
    let pids = fs::read_dir("/proc")
        .ok()?
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let read = |pid, file| {
        Some(String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/{file}")).ok()?).into_owned())
    };
    let named = |pid| instance_named(name, pid, &read(pid, "stat")?, &read(pid, "cmdline")?);
    pids.filter(|pid| *pid != getpid().as_raw_pid()).filter_map(named).min()
}

/// A live process counts if its `argv[0]` has that file name, or the kernel's name for it, cut at 15 bytes, matches.
fn instance_named(name: &str, pid: i32, stat: &str, cmdline: &str) -> Option<Instance> {
    const COMM_BYTES: usize = 15;
    const FIELDS_FROM_STATE_TO_START: usize = 18;
    let (comm, fields) = stat.split_once('(')?.1.rsplit_once(')')?;
    let program = Path::new(cmdline.split('\0').next()?).file_name();
    let is_named = name.bytes().take(COMM_BYTES).eq(comm.bytes())
        || program.is_some_and(|program| program == name);
    let mut fields = fields.split_whitespace();
    let is_alive = !matches!(fields.next()?, "Z" | "X");
    let start_ticks = fields.nth(FIELDS_FROM_STATE_TO_START)?.parse().ok()?;
    (is_named && is_alive).then_some(Instance { start_ticks, pid })
}

/// Whether `/proc/PID/status` shows the signal as caught, or as blocked, as it is for a `signalfd`.
fn handles(status: &str, signal: Signal) -> bool {
    let masks = status
        .lines()
        .filter_map(|line| line.strip_prefix("SigCgt:").or(line.strip_prefix("SigBlk:")));
    masks
        .filter_map(|mask| u128::from_str_radix(mask.trim(), 16).ok())
        .any(|mask| mask >> (signal.as_raw() - 1) & 1 == 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn start_ticks(name: &str, comm: &str, state: char, cmdline: &str) -> Option<u64> {
        let stat = format!(
            "7 ({comm}) {state} 1 7 7 0 -1 4194560 100 0 0 0 3 2 0 0 20 0 1 0 4242 5000 200"
        );
        instance_named(name, 7, &stat, cmdline).map(|instance| instance.start_ticks)
    }

    #[test]
    fn a_process_is_known_by_either_of_its_names() {
        assert_eq!(start_ticks("nginx", "nginx", 'S', "nginx: master process\0"), Some(4242));
        assert_eq!(start_ticks("app", "main) (thread", 'R', "/usr/bin/app\0-v\0"), Some(4242));
        assert_eq!(start_ticks("kube-state-metrics", "kube-state-metr", 'S', ""), Some(4242));
    }

    #[test]
    fn a_wrapper_or_a_zombie_is_not_the_program() {
        assert_eq!(start_ticks("nginx", "sh", 'S', "/bin/sh\0-c\0nginx\0"), None);
        assert_eq!(start_ticks("nginx", "nginx-exporter", 'S', "nginx-exporter\0"), None);
        assert_eq!(start_ticks("nginx", "nginx", 'Z', ""), None);
    }

    #[test]
    fn an_ignored_signal_is_not_handled() {
        let status =
            "SigBlk:\t0000000000000002\nSigIgn:\t0000000000000004\nSigCgt:\t0000000000000001\n";
        assert_eq!(
            [Signal::HUP, Signal::INT, Signal::QUIT].map(|signal| handles(status, signal)),
            [true, true, false]
        );
    }

    portwarden_fuzz::targets!(process_files);

    fn process_files() -> portwarden_fuzz::Target {
        let seeds = [
            "7 (app) S 1 7 7 0 -1 4194560 100 0 0 0 3 2 0 0 20 0 1 0 4242 5000 200",
            "/bin/app\0--flag\0",
            "Name:\tapp\nSigBlk:\t0000000000000000\nSigCgt:\t0000000180004002\n",
        ];
        portwarden_fuzz::Target::text(seeds, |text| {
            (instance_named("app", 7, text, text), handles(text, Signal::HUP))
        })
    }
}
