//! What a command costs, as the kernel counts it.

use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::Result;
use wait4::Wait4;

use super::goals::median;
use crate::shell::succeeded;

#[derive(Clone, Copy)]
pub struct Cost {
    /// Seconds.
    pub wall: f64,
    /// Seconds of user and system time, on all threads.
    pub cpu: f64,
    /// The peak resident set, in MiB.
    pub memory: f64,
}

/// Interleaves the commands, so that a change in the machine's load affects them equally.
pub fn medians<const N: usize>(mut commands: [Command; N], runs: u16) -> Result<[Cost; N]> {
    let mut samples = [const { Vec::new() }; N];
    for _ in 0..runs {
        for (command, samples) in commands.iter_mut().zip(&mut samples) {
            samples.push(once(command)?);
        }
    }
    Ok(samples.map(|samples| {
        let median = |part: fn(&Cost) -> f64| median(&samples.iter().map(part).collect::<Vec<_>>());
        Cost {
            wall: median(|cost| cost.wall),
            cpu: median(|cost| cost.cpu),
            memory: median(|cost| cost.memory),
        }
    }))
}

pub fn once(command: &mut Command) -> Result<Cost> {
    let start = Instant::now();
    let used = command.stdout(Stdio::null()).spawn()?.wait4()?;
    let wall = start.elapsed().as_secs_f64();
    succeeded(command, used.status)?;
    let memory = f64::from(u32::try_from(used.rusage.maxrss >> 10)?) / 1024.0;
    Ok(Cost { wall, cpu: (used.rusage.utime + used.rusage.stime).as_secs_f64(), memory })
}
