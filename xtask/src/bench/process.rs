//! A program that a benchmark has started, as `/proc` shows it.

use std::fmt;
use std::fs;
use std::process::Child;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::cluster;

/// Longer than the operator lets a burst of changes settle.
const QUIET_PERIOD: Duration = Duration::from_millis(1500);
/// Allows for renewing the Lease.
const QUIET_CPU: Duration = Duration::from_millis(4);
const PATIENCE: Duration = Duration::from_mins(10);

/// It is killed when dropped.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

impl Process {
    pub fn memory(&self) -> Result<Memory> {
        memory_of(self.0.id())
    }

    pub fn cpu_time(&self) -> Result<Duration> {
        cpu_time_of(self.0.id())
    }

    /// Waits until it has nothing left to do.
    pub fn settle(&self) -> Result<()> {
        eventually("the operator to come to rest", || {
            let before = self.cpu_time()?;
            sleep(QUIET_PERIOD);
            Ok(self.cpu_time()?.saturating_sub(before) < QUIET_CPU)
        })
    }
}

pub fn memory_of(pid: u32) -> Result<Memory> {
    Memory::from_status(&fs::read_to_string(format!("/proc/{pid}/status"))?)
}

/// That of its current threads.
pub fn cpu_time_of(pid: u32) -> Result<Duration> {
    let threads = fs::read_dir(format!("/proc/{pid}/task"))?.flatten();
    let times =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("schedstat")).ok());
    Ok(Duration::from_nanos(
        times.filter_map(|stats| stats.split(' ').next()?.parse::<u64>().ok()).sum(),
    ))
}

/// With that of threads that have ended, in steps of 10 ms.
pub fn total_cpu_time_of(pid: u32) -> Result<Duration> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let after_name = stat.rsplit_once(')').context("a process has a name")?.1;
    let ticks = after_name.split_whitespace().skip(11).take(2).map(str::parse::<u64>);
    Ok(Duration::from_millis(10 * ticks.sum::<Result<u64, _>>()?))
}

/// In MiB: all that counts against its container's limit, with the kernel's memory for the files that it reads.
pub fn container_memory(pid: u32) -> Result<f64> {
    let cgroups = fs::read_to_string(format!("/proc/{pid}/cgroup"))?;
    let path = |marker| cgroups.lines().find_map(|line| Some(line.split_once(marker)?.1));
    let file = match (path(":memory:"), path("0::")) {
        (Some(path), _) => format!("/sys/fs/cgroup/memory{path}/memory.usage_in_bytes"),
        (None, path) => format!("/sys/fs/cgroup{}/memory.current", path.unwrap_or_default()),
    };
    Ok(fs::read_to_string(file)?.trim().parse::<f64>()? / 1024.0 / 1024.0)
}

/// The id, as this machine sees it, of the process on a node that has this argument.
pub fn agent_on(node: &str, argument: &str) -> Result<u32> {
    let of_node = format!("/{}-{node}/", cluster::prefix()?);
    let is_agent = |pid: &u32| {
        let read = |file| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
        read("cmdline").split('\0').any(|own| own == argument) && read("cgroup").contains(&of_node)
    };
    let pids = fs::read_dir("/proc")?.flatten();
    let mut pids = pids.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.find(is_agent).with_context(|| format!("no agent runs on {node}"))
}

pub fn eventually(what: &str, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    while !holds()? {
        ensure!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        sleep(Duration::from_millis(100));
    }
    Ok(())
}

/// In MiB.
#[derive(Clone, Copy)]
pub struct Memory {
    pub resident: f64,
    /// `RssAnon`: the part that is not the binary's own pages, which processes share and the kernel can drop.
    pub private: f64,
    pub peak: f64,
}

impl Memory {
    /// Reads `/proc/PID/status`.
    pub fn from_status(status: &str) -> Result<Self> {
        let field = |name: &str| -> Result<f64> {
            let line = status.lines().find_map(|line| line.strip_prefix(name));
            let kib = line.and_then(|line| line.split_whitespace().next());
            Ok(kib.context("the process has ended")?.parse::<f64>()? / 1024.0)
        };
        Ok(Self { resident: field("VmRSS:")?, private: field("RssAnon:")?, peak: field("VmHWM:")? })
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { resident, private, peak } = self;
        write!(f, "{resident:6.1} MiB resident, {private:6.1} private, {peak:6.1} at its peak")
    }
}
