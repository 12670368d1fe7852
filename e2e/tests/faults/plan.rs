//! Which runs there are, and their names.

use std::{fmt, ops::Range, str::FromStr};

use anyhow::{Context, Error, Result};

use crate::scenarios::{self, Scenario};

/// What goes wrong in a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plan {
    Nothing,
    /// The operator is killed after every write, so each process makes one.
    KillEach,
    /// It is killed once, after the write with this number.
    KillAt(usize),
    /// [`Self::KillAt`] 1, 2 and so on, until a run has no such write.
    KillInTurn,
    /// Each write that names a resource version gets 409 the first time.
    Conflicts,
    /// The inventory lags behind the other watches.
    Lag,
    /// The operator is killed after each deletion, and reads the port's holder `db` late, so that its rival goes first.
    SlowHolder,
    /// The API server is killed while pods are being replaced.
    ApiServer,
    /// A node with one of those pods is stopped until Kubernetes has noticed.
    Node,
    /// Random steps, with faults of every kind at random.
    Seed(u64),
}

const NAMES: [(&str, Plan); 8] = [
    ("nothing", Plan::Nothing),
    ("kill-each", Plan::KillEach),
    ("kill-in-turn", Plan::KillInTurn),
    ("conflicts", Plan::Conflicts),
    ("lag", Plan::Lag),
    ("slow-holder", Plan::SlowHolder),
    ("api-server", Plan::ApiServer),
    ("node", Plan::Node),
];

impl Plan {
    pub fn disrupts_the_cluster(self) -> bool {
        matches!(self, Self::ApiServer | Self::Node)
    }
}

#[derive(Clone, Copy)]
pub struct Run {
    pub scenario: &'static Scenario,
    pub plan: Plan,
}

pub fn quick() -> Vec<Run> {
    let names = [
        "sets/kill-each",
        "database/kill-each",
        "alerting/seed-1",
        "scraping/seed-1",
        "workload/seed-1",
        "workload/kill-each",
        "sets/conflicts",
        "scraping/conflicts",
        "rivals/slow-holder",
        "sets/api-server",
    ];
    names.map(|name| name.parse().unwrap()).into()
}

pub fn scripted() -> Vec<Run> {
    let mut runs =
        for_every_scenario(&[Plan::KillEach, Plan::Conflicts, Plan::Lag, Plan::KillInTurn]);
    for name in [
        "rivals/slow-holder",
        "sets/api-server",
        "database/api-server",
        "sets/node",
        "database/node",
    ] {
        runs.push(name.parse().unwrap());
    }
    runs
}

pub fn seeded(seeds: Range<u64>) -> Vec<Run> {
    for_every_scenario(&seeds.map(Plan::Seed).collect::<Vec<_>>())
}

fn for_every_scenario(plans: &[Plan]) -> Vec<Run> {
    plans.iter().flat_map(|&plan| scenarios::ALL.map(|scenario| Run { scenario, plan })).collect()
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/", self.scenario.name)?;
        match self.plan {
            Plan::KillAt(write) => write!(f, "kill-at-{write}"),
            Plan::Seed(seed) => write!(f, "seed-{seed}"),
            plan => f.write_str(NAMES.iter().find(|(_, named)| *named == plan).unwrap().0),
        }
    }
}

impl FromStr for Run {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let run = name.split_once('/').and_then(|(scenario, plan)| {
            let plan = match plan.rsplit_once('-') {
                Some(("kill-at", write)) => Plan::KillAt(write.parse().ok()?),
                Some(("seed", seed)) => Plan::Seed(seed.parse().ok()?),
                _ => NAMES.iter().find(|(name, _)| *name == plan)?.1,
            };
            Some(Self {
                scenario: scenarios::ALL.into_iter().find(|known| known.name == scenario)?,
                plan,
            })
        });
        run.with_context(|| {
            format!(
                "{name:?} is not SCENARIO/PLAN; the scenarios are {}, and the plans {}, kill-at-N and seed-N",
                scenarios::ALL.map(|scenario| scenario.name).join(", "),
                NAMES.map(|(name, _)| name).join(", ")
            )
        })
    }
}

#[test]
fn the_name_that_a_failure_prints_gives_the_same_run() {
    let once = Run { scenario: scenarios::ALL[0], plan: Plan::KillAt(7) };
    for run in [quick(), scripted(), seeded(8..11), vec![once]].concat() {
        let again: Run = run.to_string().parse().unwrap();
        assert_eq!((again.scenario.name, again.plan), (run.scenario.name, run.plan));
    }
    assert!("workload/seed-x".parse::<Run>().is_err());
}
