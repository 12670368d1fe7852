//! The truth about a cluster's brokers, and the oracle that judges each step against it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Map, Value};

use crate::{items, text};

pub(super) type Id = i64;

const BOOT: Duration = Duration::from_secs(1);
const DRAIN: Duration = Duration::from_secs(3);
/// Longer than the operator takes to see a Ready pod, so that only the probe tells it to wait.
const RECOVERY: Duration = Duration::from_secs(16);
const DECOMMISSION: Duration = Duration::from_secs(4);
/// How long the others take to report that a broker is down.
const LAG: Duration = Duration::from_secs(5);

/// A cluster. A test may change its public fields.
#[derive(Default)]
pub struct Cluster {
    /// The cluster properties that are set.
    pub properties: Map<String, Value>,
    /// Passwords by name.
    pub users: BTreeMap<String, String>,
    /// The license that was last loaded.
    pub license: String,
    /// The replication factor of its one topic, if it has one.
    pub topic_replicas: Option<usize>,
    /// Whether the operator gets 503 for every request.
    pub is_silent: bool,
    /// Whether a drain or a decommission never finishes.
    pub is_stuck: bool,
    /// Called when the operator has changed something. It then gets no answer.
    pub after_a_change: Option<Box<dyn Fn() + Send>>,
    pub(super) config_version: i64,
    pub(super) members: BTreeMap<Id, Member>,
    /// By the id of their disk.
    pub(super) running: BTreeMap<String, (Launch, Instant)>,
    pub(super) history: Vec<String>,
    pub(super) violations: Vec<String>,
    decommissioned: BTreeSet<String>,
    last_id: Id,
}

/// What a broker was started with.
pub(super) struct Launch {
    pub config: Value,
    pub bootstrap: Value,
    pub version: String,
    /// `NAME:PASSWORD:MECHANISM`, or nothing.
    pub user: String,
}

#[derive(Default)]
pub(super) struct Member {
    pub disk: String,
    pub address: String,
    pub needs_restart: bool,
    pub maintenance: Option<Instant>,
    pub leaving: Option<Instant>,
    stopped: Option<Instant>,
}

impl Launch {
    fn address(&self) -> &str {
        text(&self.config["redpanda"]["advertised_rpc_api"]["address"])
    }

    fn seeds(&self) -> &[Value] {
        items(&self.config["redpanda"]["seed_servers"])
    }
}

impl Member {
    pub fn pod(&self) -> &str {
        self.address.split('.').next().unwrap_or_default()
    }
}

impl Cluster {
    /// The pods of its members, in order.
    pub fn pods(&self) -> Vec<String> {
        let pods: BTreeSet<_> =
            self.members.values().map(|member| member.pod().to_owned()).collect();
        pods.into_iter().collect()
    }

    /// Whether any broker is in maintenance mode.
    pub fn has_maintenance(&self) -> bool {
        self.members.values().any(|member| member.maintenance.is_some())
    }

    /// The `redpanda.yaml` that the broker in this pod runs with, or null.
    pub fn config_of(&self, pod: &str) -> Value {
        let mut launches = self.running.values().map(|(launch, _)| launch);
        let own = launches.find(|launch| launch.address().starts_with(&format!("{pod}.")));
        own.map(|launch| launch.config.clone()).unwrap_or_default()
    }

    pub(super) fn start(&mut self, disk: &str, launch: Launch) -> Result<()> {
        if self.decommissioned.contains(disk) {
            self.violations.push(format!(
                "{} started on the disk of a broker that has left",
                launch.address()
            ));
        }
        ensure!(!self.decommissioned.contains(disk), "bad_rejoin");
        self.running.insert(disk.to_owned(), (launch, Instant::now()));
        if let Some(member) = self.members.values_mut().find(|member| member.disk == disk) {
            member.needs_restart = false;
        }
        self.advance();
        Ok(())
    }

    pub(super) fn stop(&mut self, disk: &str) {
        self.running.remove(disk);
        let Some(id) = self.id_of(disk) else { return };
        self.take_out(id, "stop");
        if self.members.len() > 1 && !self.is_drained(id) {
            self.violations
                .push(format!("{} stopped, and was not drained", self.members[&id].pod()));
        }
        self.members.entry(id).or_default().stopped = Some(Instant::now());
    }

    /// Records a step that takes a broker out of work, and judges it.
    pub(super) fn take_out(&mut self, id: Id, step: &str) {
        let is_out = |(other, member): &(&Id, &Member)| {
            **other != id
                && (self.reclaimed(**other) < 100
                    || member.maintenance.or(member.leaving).is_some())
        };
        let step = format!("{step} {}", self.members[&id].pod());
        let other = self.members.iter().find(is_out);
        self.violations
            .extend(other.map(|(_, other)| format!("{step}, while {} was out", other.pod())));
        self.history.push(step);
    }

    /// What happens by itself: a cluster forms, a broker joins, a decommission ends.
    pub(super) fn advance(&mut self) {
        if self.members.is_empty() {
            self.form();
        }
        let is_new =
            |disk: &&String| self.id_of(disk).is_none() && !self.decommissioned.contains(*disk);
        let joining: Vec<_> = self.running.keys().filter(is_new).cloned().collect();
        if self.controller().is_some() {
            for disk in joining {
                self.admit(disk);
            }
        }
        let may_finish = !self.is_stuck && !self.is_too_small();
        let has_left = |_: &Id, member: &mut Member| {
            may_finish && member.leaving.is_some_and(|since| since.elapsed() > DECOMMISSION)
        };
        for (_, member) in self.members.extract_if(.., has_left) {
            self.history.push(format!("remove {}", member.pod()));
            self.decommissioned.insert(member.disk);
        }
    }

    /// Every seed must run, with the same list of seeds.
    fn form(&mut self) {
        let Some((first, _)) = self.running.values().next() else { return };
        let founder = |seed: &Value| {
            let is_it = |launch: &Launch| {
                seed["host"]["address"] == launch.address() && launch.seeds() == first.seeds()
            };
            self.running.iter().find(|(_, (launch, _))| is_it(launch)).map(|(disk, _)| disk.clone())
        };
        let Some(founders) = first.seeds().iter().map(founder).collect::<Option<Vec<_>>>() else {
            return;
        };
        self.properties = first.bootstrap.as_object().cloned().unwrap_or_default();
        if let [name, password, _] = first.user.split(':').collect::<Vec<_>>()[..] {
            self.users.insert(name.to_owned(), password.to_owned());
        }
        self.config_version = 1;
        // So that no id is its pod's ordinal by chance.
        self.last_id = 10;
        founders.into_iter().rev().for_each(|disk| self.admit(disk));
    }

    fn admit(&mut self, disk: String) {
        self.last_id += 1;
        let address = self.running[&disk].0.address().to_owned();
        self.members.insert(self.last_id, Member { disk, address, ..Member::default() });
    }

    pub(super) fn id_of(&self, disk: &str) -> Option<Id> {
        self.members.iter().find(|(_, member)| member.disk == disk).map(|(id, _)| *id)
    }

    fn uptime(&self, id: Id) -> Option<Duration> {
        self.running.get(&self.members.get(&id)?.disk).map(|(_, since)| since.elapsed())
    }

    pub(super) fn has_booted(&self, id: Id) -> bool {
        self.uptime(id) > Some(BOOT)
    }

    /// As the other brokers report it.
    pub(super) fn seems_alive(&self, id: Id) -> bool {
        self.uptime(id).is_some()
            || self.members[&id].stopped.is_some_and(|since| since.elapsed() < LAG)
    }

    /// The percentage of its load that it has taken back.
    pub(super) fn reclaimed(&self, id: Id) -> u128 {
        match self.uptime(id) {
            None => 0,
            Some(_) if self.members[&id].stopped.is_none() => 100,
            Some(uptime) => (uptime.as_millis() * 100 / RECOVERY.as_millis()).min(100),
        }
    }

    pub(super) fn is_drained(&self, id: Id) -> bool {
        !self.is_stuck && self.members[&id].maintenance.is_some_and(|since| since.elapsed() > DRAIN)
    }

    pub(super) fn is_too_small(&self) -> bool {
        Some(self.members.values().filter(|member| member.leaving.is_none()).count())
            < self.topic_replicas
    }

    /// It needs a majority, and moves away from a broker in maintenance mode.
    pub(super) fn controller(&self) -> Option<Id> {
        let alive: Vec<_> =
            self.members.keys().copied().filter(|id| self.uptime(*id).is_some()).collect();
        let leader = alive.iter().min_by_key(|id| self.members[id].maintenance.is_some());
        leader.copied().filter(|_| alive.len() * 2 > self.members.len())
    }
}
