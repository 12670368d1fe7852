//! The journal and the trial, on the model.

use std::{
    cell::{Cell, RefCell},
    net::SocketAddr,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    path::Path,
    time::Duration,
};

use anyhow::{Result, ensure};
use portwarden_network::{Assignment, Change, Ending, Host, Item, Report, Step};
use portwarden_network_agent::{Contact, Journal, Keeper, Lost, Machine};
use tempfile::TempDir;

use crate::{
    model::Model,
    support::{assert_same, templates},
};

const SPEC: &str = "
interfaceConfig: [{name: eth0, mtu: 9000, vlan: [{id: 7}]}, {name: eth0.7, ipv4: {address: [10.0.0.5/24]}}]
routes: {ipv4: [{dst: default, gw: 10.0.0.1, dev: eth0.7}]}
sriovConfig: [{pfName: eth2, numVfs: 1, vfDriver: vfio-pci}]
ovsConfig: [{bridgeName: br0, nodeInterface: eth1}]";

/// A node, which outlives its agents.
struct Node {
    model: RefCell<Model>,
    directory: TempDir,
    boot: Cell<u8>,
    /// The agent dies at this many more points. There is one before and one after each step.
    life: Cell<usize>,
    /// A step with this text fails.
    broken: Cell<&'static str>,
    taken: Cell<usize>,
}

impl Node {
    fn new() -> Self {
        let (model, directory) = (Model::new().into(), TempDir::new().unwrap());
        Self {
            model,
            directory,
            boot: 0.into(),
            life: usize::MAX.into(),
            broken: "nothing".into(),
            taken: 0.into(),
        }
    }

    fn agent(&self) -> Keeper<&Self> {
        Keeper::recover(
            self,
            Journal::open(self.directory.path()).unwrap(),
            &self.boot.get().to_string(),
        )
        .unwrap()
    }

    fn host(&self) -> Host {
        self.model.borrow().0.clone()
    }

    fn may_die(&self) {
        if self.life.replace(self.life.get().wrapping_sub(1)) == 0 {
            resume_unwind(Box::new(()));
        }
    }

    /// None if the agent dies.
    fn run(&self, life: usize, contact: &mut Link) -> Option<Report> {
        self.life.set(life);
        catch_unwind(AssertUnwindSafe(|| {
            self.agent().converge(Some(&turn(SPEC)), contact).unwrap()
        }))
        .ok()
    }
}

impl Machine for &Node {
    fn observe(&mut self) -> Result<Host> {
        Ok(self.host())
    }

    fn take(&mut self, step: &Step) -> Result<()> {
        self.may_die();
        self.taken.set(self.taken.get() + 1);
        ensure!(!step.to_string().contains(self.broken.get()), "the kernel says no");
        self.model.borrow_mut().take(step)?;
        self.may_die();
        Ok(())
    }
}

#[derive(Clone)]
struct Link {
    before: Result<(), String>,
    after: Result<(), Lost>,
}

const FINE: Link = Link { before: Ok(()), after: Ok(()) };

fn cut() -> Link {
    Link { before: Ok(()), after: Err(Lost::Failed("silence".to_owned())) }
}

impl Contact for Link {
    fn establish(&mut self, _: Option<&str>, _: &[SocketAddr]) -> Result<(), String> {
        self.before.clone()
    }

    fn hold(&mut self, _: Duration) -> Result<(), Lost> {
        self.after.clone()
    }
}

fn turn(spec: &str) -> Assignment {
    Assignment {
        id: spec.to_owned(),
        templates: templates(spec),
        changes: vec![Change::default()],
        ..Assignment::default()
    }
}

fn converge(agent: &mut Keeper<&Node>, spec: Option<&str>, mut contact: Link) -> Report {
    agent.converge(spec.map(turn).as_ref(), &mut contact).unwrap()
}

fn ending(report: &Report) -> (Ending, &str) {
    report.outcome.as_ref().map(|outcome| (outcome.result, &*outcome.message)).unwrap()
}

#[test]
fn a_change_that_cuts_the_node_off_is_undone_wherever_the_agent_dies() {
    let points = (0..usize::MAX).find(|life| Node::new().run(*life, &mut cut()).is_some()).unwrap();
    assert!(points > 40);
    for (first, second) in
        (0..points).flat_map(|first| [0, 1, 4, 7, first].map(|second| (first, second)))
    {
        let node = Node::new();
        let found = node.host();
        assert!(node.run(first, &mut cut()).is_none());
        // The next agent may die while it undoes, or while it tries again.
        node.run(second, &mut cut());
        let report = node.run(usize::MAX, &mut cut()).unwrap();
        assert_eq!((node.host(), ending(&report).0), (found, Ending::Undone), "{first} {second}");
        assert_eq!((report.templates, report.done, report.drift), (vec![], vec![], None));
    }
}

#[test]
fn an_agent_that_dies_once_tries_again_and_one_that_dies_twice_gives_up() {
    let node = Node::new();
    assert!(node.run(5, &mut FINE.clone()).is_none());
    assert_eq!(ending(&node.run(usize::MAX, &mut FINE.clone()).unwrap()).0, Ending::Kept);

    let node = Node::new();
    assert!(node.run(5, &mut FINE.clone()).is_none() && node.run(11, &mut FINE.clone()).is_none());
    let report = node.run(usize::MAX, &mut FINE.clone()).unwrap();
    assert!(
        ending(&report).1.contains("died twice") && node.host() == Model::new().0,
        "{report:#?}"
    );
}

#[test]
fn a_failure_names_its_step_and_its_cause_and_is_not_tried_again() {
    let node = Node::new();
    node.broken.set("add address");
    let report = converge(&mut node.agent(), Some(SPEC), FINE);
    assert_eq!(
        ending(&report),
        (Ending::Undone, "cannot add address 10.0.0.5/24 on eth0.7: the kernel says no")
    );
    assert_eq!(node.host(), Model::new().0);
    let taken = node.taken.get();
    assert_eq!((converge(&mut node.agent(), Some(SPEC), FINE), node.taken.get()), (report, taken));

    let report =
        converge(&mut node.agent(), Some("interfaceConfig: [{name: eth0, mtu: 600}]"), cut());
    assert_eq!(
        ending(&report),
        (Ending::Undone, "after set the MTU of eth0 from 1500 to 600: silence")
    );
}

#[test]
fn an_undo_that_fails_is_finished_by_a_later_repair() {
    let node = Node::new();
    node.broken.set("from 9000 to 1500");
    let report = converge(&mut node.agent(), Some(SPEC), cut());
    assert!(
        ending(&report).1.contains("the undo is incomplete") && report.drift.is_some(),
        "{report:#?}"
    );
    node.broken.set("nothing");
    converge(&mut node.agent(), Some(SPEC), FINE);
    assert_eq!(node.host(), Model::new().0);
}

#[test]
fn no_step_is_taken_without_contact_or_out_of_turn() {
    let node = Node::new();
    assert_eq!(
        converge(&mut node.agent(), Some(SPEC), Link { before: Err(String::new()), ..FINE })
            .outcome,
        None
    );
    let idle = Assignment { changes: Vec::new(), ..turn(SPEC) };
    assert_eq!(
        ending(&node.agent().converge(Some(&idle), &mut FINE.clone()).unwrap()).0,
        Ending::NeedsTurn
    );
    assert_eq!(node.taken.get(), 0);
}

#[test]
fn an_agent_that_is_stopped_undoes_its_trial_and_leaves_it_to_the_next() {
    let node = Node::new();
    assert_eq!(
        converge(&mut node.agent(), Some(SPEC), Link { after: Err(Lost::Stopped), ..FINE }).outcome,
        None
    );
    assert_eq!(node.host(), Model::new().0);
    assert_eq!(ending(&converge(&mut node.agent(), Some(SPEC), FINE)).0, Ending::Kept);
}

#[test]
fn drift_heals_and_a_repair_that_cuts_the_node_off_is_not_repeated_at_once() {
    let node = Node::new();
    let mut agent = node.agent();
    converge(&mut agent, Some(SPEC), FINE);
    let (configured, drift) = (node.host(), || {
        node.model.borrow_mut().take(&Step::SetUp { link: "eth0".to_owned(), to: false }).unwrap();
    });
    drift();
    // With no assignment, as when its object has been deleted.
    assert_eq!((converge(&mut agent, None, FINE).drift, node.host()), (None, configured));
    drift();
    assert!(converge(&mut agent, None, cut()).drift.unwrap().contains("silence"));
    let taken = node.taken.get();
    assert!(converge(&mut agent, None, FINE).drift.is_some() && node.taken.get() == taken);
}

#[test]
fn a_reboot_heals_without_the_api_server_and_what_is_found_then_is_what_comes_back() {
    let node = Node::new();
    converge(&mut node.agent(), Some(SPEC), FINE);
    let (configured, mut booted) = (node.host(), Model::new());
    booted.take(&Step::SetMtu { link: "eth0".to_owned(), from: 0, to: 1450 }).unwrap();
    let found = booted.0.clone();
    let bridge = configured.switch.as_ref().unwrap().bridges["br0"];
    booted
        .take(&Step::Add(Item::Bridge { name: "br0".to_owned(), bridge, mac: String::new() }))
        .unwrap();
    node.model.replace(booted);
    node.boot.set(1);

    converge(&mut node.agent(), None, Link { before: Err(String::new()), ..FINE });
    assert_same(&node.host(), &configured, &[]);
    converge(&mut node.agent(), Some(""), FINE);
    assert_same(&node.host(), &found, &[]);
}

#[test]
fn nothing_is_written_or_done_while_nothing_changes() {
    let node = Node::new();
    let mut agent = node.agent();
    let report = converge(&mut agent, Some(SPEC), FINE);
    let (journal, taken) = (node.directory.path().join("journal.json"), node.taken.get());
    std::fs::remove_file(&journal).unwrap();
    assert_eq!(
        (converge(&mut agent, Some(SPEC), FINE), node.taken.get(), journal.exists()),
        (report, taken, false)
    );
}

#[test]
fn a_journal_that_cannot_be_used_stops_the_agent() {
    let node = Node::new();
    let error = |directory: &Path| {
        format!(
            "{:#}",
            Journal::open(directory)
                .and_then(|journal| Keeper::recover(&node, journal, ""))
                .err()
                .unwrap()
        )
    };
    let agent = node.agent();
    assert!(error(node.directory.path()).contains("another agent uses"));
    drop(agent);
    for (text, words) in [("{", "EOF"), (r#"{"version": 2, "record": 7}"#, "it has version 2")] {
        std::fs::write(node.directory.path().join("journal.json"), text).unwrap();
        assert!(error(node.directory.path()).contains(words));
    }
}

#[test]
fn a_repair_is_proved_even_if_there_was_no_contact_before() {
    let node = Node::new();
    converge(&mut node.agent(), Some("interfaceConfig: [{name: eth0, mtu: 9000}]"), FINE);
    node.model.replace(Model::new());
    let report = converge(&mut node.agent(), None, Link { before: Err(String::new()), ..cut() });
    assert!(report.drift.is_some() && node.host() == Model::new().0);
}

#[test]
fn after_a_reboot_a_part_that_fails_does_not_keep_the_others_away() {
    for has_switch in [true, false] {
        let node = Node::new();
        converge(&mut node.agent(), Some(SPEC), FINE);
        let mut booted = Model::new();
        booted.0.switch.take_if(|_| !has_switch);
        node.model.replace(booted);
        node.boot.set(1);
        node.broken.set("to vfio-pci");
        let (report, host) = (converge(&mut node.agent(), None, FINE), node.host());
        assert!(
            report.drift.is_some() && host.addresses.len() == 1 && host.routes.len() == 1,
            "{report:#?}"
        );

        node.model.borrow_mut().0.switch.get_or_insert_default();
        converge(&mut node.agent(), Some(""), FINE);
        assert_same(&node.host(), &Model::new().0, &[]);
    }
}

#[test]
fn a_declined_change_asks_for_a_new_turn_once_its_cause_has_passed() {
    let node = Node::new();
    node.model.borrow_mut().0.switch = None;
    assert_eq!(ending(&converge(&mut node.agent(), Some(SPEC), FINE)).0, Ending::Declined);
    node.model.replace(Model::new());
    assert_eq!(
        (ending(&converge(&mut node.agent(), Some(SPEC), FINE)).0, node.taken.get()),
        (Ending::NeedsTurn, 0)
    );
}

#[test]
fn a_journal_of_version_1_is_undone_whole() {
    let node = Node::new();
    converge(&mut node.agent(), Some(SPEC), FINE);
    std::fs::write(node.directory.path().join("journal.json"), include_str!("journal-1.json"))
        .unwrap();
    let mut agent = node.agent();
    assert_eq!(converge(&mut agent, None, FINE).templates, templates(SPEC));
    converge(&mut agent, Some(""), FINE);
    assert_same(&node.host(), &Model::new().0, &[]);
}
