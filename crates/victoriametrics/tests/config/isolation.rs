//! The search for the children that only the program refuses, against a model of a pod.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Read,
    sync::Arc,
};

use flate2::{
    Compression,
    bufread::{GzDecoder, GzEncoder},
};
use portwarden_victoriametrics::config::{Child, Generated, Ledger, Outcome, PodReport, Pods};
use proptest::prelude::*;
use sha2::{Digest, Sha256};

use crate::{ALL, Cluster, object};

/// The model's program refuses a config with this word in it.
const POISON: &str = "poison";

/// An operator that is killed after each reconcile, and one pod.
struct World {
    kind: &'static str,
    children: BTreeMap<String, Arc<Child>>,
    settings: String,
    /// The word that the program refuses.
    poison: &'static str,
    stored: Vec<u8>,
    published: Generated,
    pod: PodReport,
    /// The config that the pod runs.
    loaded: String,
    /// Whether another pod serves, whose reports cannot be read.
    has_silent_pod: bool,
    reloads: usize,
    crashes: usize,
    now: i64,
    published_at: i64,
}

fn config_of(generated: &Generated) -> String {
    generated.files().map(|(_, text)| text).collect()
}

fn hash_of(generated: &Generated) -> String {
    format!("{:?}", Sha256::digest(config_of(generated)))
}

fn files_of(generated: &Generated) -> BTreeMap<String, Vec<u8>> {
    let pack = |(name, text): (&str, &str)| {
        let mut packed = Vec::new();
        GzEncoder::new(text.as_bytes(), Compression::fast()).read_to_end(&mut packed).unwrap();
        (format!("{name}.gz"), packed)
    };
    generated.files().map(pack).collect()
}

impl World {
    /// Its pod has yet to start.
    fn new(kind: &'static str) -> Self {
        Self {
            kind,
            children: BTreeMap::new(),
            settings: ALL.to_owned(),
            poison: POISON,
            stored: Vec::new(),
            published: Generated::default(),
            pod: PodReport { name: "pod".into(), ..PodReport::default() },
            loaded: String::new(),
            has_silent_pod: false,
            reloads: 0,
            crashes: 0,
            now: 0,
            published_at: 0,
        }
    }

    fn running(kind: &'static str) -> Self {
        let mut world = Self::new(kind);
        world.settle();
        world
    }

    /// Creates or changes a child, so that its part holds `<NAME:WORD>`.
    fn set(&mut self, name: &str, word: &str) {
        self.set_with_password(name, word, "first-password");
    }

    fn set_with_password(&mut self, name: &str, word: &str, password: &str) {
        let mark = format!("'<{name}:{word}>'");
        let spec = match self.kind {
            "VMRule" => format!("groups: [{{name: same, rules: [{{alert: {mark}, expr: up}}]}}]"),
            "VMUser" => format!(
                "{{name: {mark}, password: {password}, targetRefs: [{{static: {{url: 'http://a'}}}}]}}"
            ),
            _ => format!("{{jobName: {mark}, targetEndpoints: [{{targets: ['a:1']}}]}}"),
        };
        let child = Child::from_json(&object(self.kind, &format!("team/{name}"), &spec));
        self.children.insert(name.into(), Arc::new(child.unwrap()));
    }

    fn generate(&self, ledger: &Ledger) -> Generated {
        let mut cluster = Cluster::with(&[]);
        cluster.observed.children = self.children.values().cloned().collect();
        cluster.observed.ledger = ledger.clone();
        match self.kind {
            "VMRule" => cluster.rules(&self.settings),
            "VMUser" => cluster.users(&self.settings),
            _ => cluster.scrapes(&self.settings),
        }
    }

    /// Returns whether it wrote anything.
    fn reconcile(&mut self) -> bool {
        self.now += 1;
        let mut ledger = Ledger::unpack(&self.stored);
        let pods = Pods {
            reports: vec![self.pod.clone()],
            is_serving: self.pod.is_ready || self.has_silent_pod,
        };
        ledger.learn(&pods);
        ledger.note_revisions(&BTreeSet::from([self.poison.to_owned()]), self.pod.is_ready);
        let generated = self.generate(&ledger);
        let proposal = generated.proposal.as_ref().unwrap();
        if ledger.is_blank() {
            let live = files_of(&self.published);
            ledger.inherit(proposal, hash_of(&self.published), &live);
            ledger.presume_accepted(&pods, &live, &files_of(&generated));
        }
        ledger.record(proposal, hash_of(&generated), self.now);
        if hash_of(&generated) != hash_of(&self.published) {
            self.published_at = self.now;
        }
        self.published = generated;
        std::mem::replace(&mut self.stored, ledger.pack()) != self.stored
    }

    /// The pod starts on the published config, or reloads it.
    fn load(&mut self) {
        let (config, pod) = (hash_of(&self.published), &mut self.pod);
        let is_rejected = pod.rejected.as_ref().is_some_and(|(rejected, _)| *rejected == config);
        if is_rejected
            || pod.failing.as_ref() == Some(&config) && pod.crashed_at >= Some(self.published_at)
        {
            return;
        }
        pod.rejected = None;
        if pod.is_ready && pod.running.as_ref() == Some(&config) {
            return;
        }
        self.reloads += 1;
        let text = config_of(&self.published);
        if !text.contains(self.poison) {
            self.loaded = text;
            (pod.running, pod.failing, pod.crashed_at) = (Some(config), None, None);
            pod.is_ready = true;
        } else if pod.is_ready {
            pod.rejected = Some((config, "no".into()));
        } else {
            (pod.failing, pod.crashed_at) = (Some(config), Some(self.now));
            self.crashes += 1;
        }
    }

    fn replace_pod(&mut self) {
        self.loaded.clear();
        self.pod = PodReport { name: "pod".into(), ..PodReport::default() };
    }

    /// Runs until nothing more is written, and returns each config that the pod ran on the way.
    fn settle(&mut self) -> Vec<String> {
        let mut ran = Vec::new();
        for _ in 0..500 {
            let (has_written, reloads) = (self.reconcile(), self.reloads);
            self.load();
            ran.push(self.loaded.clone());
            if !has_written && reloads == self.reloads {
                return ran;
            }
        }
        panic!("the search does not end");
    }

    fn runs(&self, text: &str) -> bool {
        self.loaded.contains(text)
    }

    fn blames_parent(&self) -> bool {
        Ledger::unpack(&self.stored).own_rejection().is_some()
    }

    fn blamed(&self) -> Vec<&str> {
        let verdicts = self.published.verdicts.iter();
        let blamed = verdicts.filter(|verdict| matches!(verdict.outcome, Outcome::Rejected { .. }));
        blamed.map(|verdict| verdict.child.name.as_str()).collect()
    }
}

#[test]
fn a_bad_edit_leaves_the_last_accepted_version_until_it_is_fixed() {
    for kind in ["VMRule", "VMUser", "VMStaticScrape"] {
        let mut world = World::running(kind);
        world.set("a", "old");
        world.settle();
        world.set("a", POISON);
        world.set("b", "new");
        assert!(world.settle().iter().all(|config| config.contains("<a:old>")), "{kind}");
        assert!(world.runs("<b:new>"));
        assert_eq!(
            world.published.verdicts[0].outcome.obstacle().unwrap(),
            "pod pod rejected it: no; its last accepted version stays in use"
        );
        world.set("a", "mended");
        world.settle();
        assert!(world.runs("<a:mended>") && world.blamed().is_empty());
    }
}

#[test]
fn an_old_password_is_never_published_again_nor_stored() {
    let mut world = World::running("VMUser");
    world.set("a", "old");
    world.settle();
    world.set_with_password("a", POISON, "second-password");
    world.reconcile();
    let stored = std::io::read_to_string(GzDecoder::new(&*world.stored)).unwrap();
    assert!(stored.contains("second-password") && !stored.contains("first-password"));
    world.settle();
    assert_eq!(world.blamed(), ["a"]);
    assert!(world.runs("nobody") && !world.runs("password"));
}

#[test]
fn an_old_scrape_does_not_outlive_its_permissions() {
    let mut world = World::running("VMStaticScrape");
    world.set("a", "old");
    world.settle();
    world.set("a", POISON);
    world.settle();
    assert!(world.runs("<a:old>"));
    world.settings += "\nignoreNamespaceSelectors: true";
    world.settle();
    assert!(!world.runs("<a:"));
}

#[test]
fn reloads_grow_with_the_logarithm_of_the_changes() {
    for bad in [0, 37, 127] {
        let mut world = World::running("VMUser");
        for index in 0..128 {
            world.set(&format!("c{index:03}"), if index == bad { POISON } else { "good" });
        }
        world.reloads = 0;
        world.settle();
        assert_eq!(world.blamed(), [format!("c{bad:03}")]);
        // Everything, seven halvings, the suspect alone, and the rest.
        assert!(world.reloads <= 10, "{} reloads", world.reloads);
    }
}

#[test]
fn a_fault_of_the_parent_blames_no_child() {
    for count in [1, 5] {
        let mut world = World::running("VMStaticScrape");
        (0..count).for_each(|index| world.set(&format!("c{index}"), "good"));
        world.settings = format!("{ALL}\nexternalLabels: {{a: {POISON}}}");
        world.settle();
        assert!(world.blamed().is_empty() && world.blames_parent() && world.runs("<c0:good>"));

        world.set("bad", POISON);
        world.settle();
        assert!(world.blamed() == ["bad"] && world.blames_parent());
        world.settings = ALL.to_owned();
        world.settle();
        assert!(world.blamed() == ["bad"] && !world.blames_parent() && world.runs("<c0:good>"));
    }
}

fn anonymous(host: &str) -> String {
    format!("{ALL}\nunauthorizedUserAccessSpec: {{url_prefix: 'http://{host}'}}")
}

#[test]
fn logins_are_revoked_on_top_of_the_parents_last_accepted_part() {
    for loses_ledger in [false, true] {
        let mut world = World::running("VMUser");
        world.settings = anonymous("accepted");
        world.set("a", "good");
        world.set("b", "good");
        world.settle();
        world.settings = anonymous(POISON);
        world.settle();
        if loses_ledger {
            world.stored.clear();
        }
        world.children.remove("b");
        world.set_with_password("a", "good", "second-password");
        assert!(world.settle().iter().all(|config| config.contains("http://accepted")));
        world.replace_pod();
        world.settle();
        assert!(world.runs("second-password") && !world.runs("first-password"));
        assert!(world.blames_parent() && world.blamed().is_empty() && world.crashes == 0);

        world.settings = anonymous("mended");
        world.settle();
        assert!(world.runs("http://mended") && !world.blames_parent());
    }
}

#[test]
fn a_new_pod_that_exits_on_the_parents_old_part_is_offered_the_new_one() {
    let mut world = World::running("VMUser");
    world.settings = anonymous(POISON);
    world.settle();
    let (failing, crashed_at) = (Some(hash_of(&world.published)), Some(world.now));
    let new_pod = PodReport { failing, crashed_at, ..PodReport::default() };
    let mut ledger = Ledger::unpack(&world.stored);
    ledger.learn(&Pods { reports: vec![world.pod.clone(), new_pod], is_serving: true });
    let offer = world.generate(&ledger);
    ledger.record(offer.proposal.as_ref().unwrap(), hash_of(&offer), world.now);
    world.stored = ledger.pack();
    world.settle();
    assert!(config_of(&world.published).contains(POISON));
    world.set("a", "good");
    world.settle();
    assert!(world.runs("<a:good>"));
}

#[test]
fn what_pods_once_accepted_outlasts_the_loss_of_both_ledger_and_pod() {
    let mut world = World::running("VMRule");
    world.set("a", "good");
    world.set("b", POISON);
    world.settle();
    let mut ledger = Ledger::default();
    let proposal = world.generate(&ledger).proposal.unwrap();
    ledger.inherit(&proposal, hash_of(&world.published), &files_of(&world.published));
    ledger.accept_inherited();
    world.stored = ledger.pack();
    world.replace_pod();
    assert!(world.settle().iter().all(|config| config.is_empty() || config.contains("<a:good>")));
    assert_eq!(world.blamed(), ["b"]);
}

#[test]
fn a_new_parent_crashes_once_and_then_runs_the_good_children() {
    let mut world = World::new("VMRule");
    for (name, word) in [("a", "good"), ("b", POISON), ("c", "good"), ("d", POISON)] {
        world.set(name, word);
    }
    world.settle();
    assert_eq!((world.crashes, world.blamed()), (1, vec!["b", "d"]));
    assert!(world.runs("<a:good>") && world.runs("<c:good>"));
}

#[test]
fn a_crash_that_no_child_causes_ends_with_everything_published() {
    let mut world = World::running("VMRule");
    world.set("a", "good");
    world.settle();
    world.set("b", "good");
    world.poison = "groups";
    world.replace_pod();
    world.settle();
    assert!(world.published.verdicts.iter().all(|verdict| verdict.outcome == Outcome::Applied));
}

#[test]
fn a_new_release_is_asked_again_and_may_refuse_what_the_old_one_ran() {
    let mut world = World::running("VMRule");
    for (name, word) in [("a", "good"), ("b", POISON), ("c", "outdated")] {
        world.set(name, word);
    }
    world.settle();
    assert_eq!(world.blamed(), ["b"]);
    world.poison = "outdated";
    world.replace_pod();
    world.settle();
    assert_eq!(world.blamed(), ["c"]);
    assert!(world.runs("<a:good>") && world.runs("<b:poison>"));
}

#[test]
fn a_config_from_before_the_ledger_keeps_running_through_the_search() {
    let mut world = World::running("VMUser");
    for name in ["b", "c", "d"] {
        world.set(name, "good");
    }
    world.settle();
    world.stored.clear();
    world.set("a", POISON);
    assert!(world.settle().iter().all(|config| config.matches(":good>").count() == 3));
    assert_eq!(world.blamed(), ["a"]);
}

#[test]
fn a_crash_beside_pods_that_do_not_report_takes_nothing_from_them() {
    for is_same_text in [true, false] {
        let mut world = World::running("VMUser");
        world.set("b", "good");
        world.settle();
        world.stored.clear();
        world.has_silent_pod = true;
        world.replace_pod();
        world.set("a", POISON);
        world.set("b", if is_same_text { "good" } else { "reworded" });
        for _ in 0..20 {
            world.reconcile();
            assert!(config_of(&world.published).contains("<b:"));
            world.load();
        }
        assert_eq!(world.blamed() == ["a"], is_same_text);
    }
}

#[test]
fn a_config_is_accepted_only_when_every_ready_pod_has_answered() {
    let mut world = World::running("VMRule");
    world.set("a", "disputed");
    world.reconcile();
    let (mut ledger, config) = (Ledger::unpack(&world.stored), hash_of(&world.published));
    let mut strict = world.pod.clone();
    world.load();
    let with = |strict| Pods { reports: vec![world.pod.clone(), strict], is_serving: true };
    ledger.learn(&with(strict.clone()));
    strict.rejected = Some((config, "no".into()));
    ledger.learn(&with(strict));
    assert!(!config_of(&world.generate(&ledger)).contains("disputed"));
}

#[test]
fn a_rejected_child_is_tried_again_once_the_pods_have_a_changed_mount() {
    let mut world = World::running("VMRule");
    world.set("a", POISON);
    world.settle();
    let mut ledger = Ledger::unpack(&world.stored);
    let mut note = |mount: &str, now| {
        let mut proposal = world.generate(&ledger).proposal.unwrap();
        proposal.add_mount(&[("templates".to_owned(), mount.into())].into());
        ledger.record(&proposal, hash_of(&world.published), now);
        (ledger.retry_in(now), config_of(&world.generate(&ledger)).contains(POISON))
    };
    assert_eq!(note("old", 0), (Some(120), false));
    assert_eq!(note("new", 100), (Some(120), false));
    assert_eq!(note("new", 219), (Some(1), false));
    assert_eq!(note("new", 220), (None, true));
}

#[derive(Clone, Copy, Debug)]
enum Event {
    Edit { child: u8, is_bad: bool },
    Delete(u8),
    Reconcile,
    Load,
    ReplacePod,
}

fn event() -> impl Strategy<Value = Event> {
    prop_oneof![
        8 => (0..6_u8, prop::bool::weighted(0.3)).prop_map(|(child, is_bad)| Event::Edit { child, is_bad }),
        1 => (0..6_u8).prop_map(Event::Delete),
        8 => Just(Event::Reconcile),
        6 => Just(Event::Load),
        1 => Just(Event::ReplacePod),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(100))]

    #[test]
    fn whatever_happens_good_children_run_and_only_bad_ones_are_blamed(
        kind in prop::sample::select(&["VMRule", "VMUser", "VMStaticScrape"][..]),
        events in prop::collection::vec(event(), 0..60),
    ) {
        let mut world = World::new(kind);
        // The word of each child, and the children that the operator could see running.
        let (mut words, mut seen) = (BTreeMap::new(), BTreeSet::new());
        let mut deleted = BTreeSet::new();
        for (index, event) in events.into_iter().enumerate() {
            match event {
                Event::Edit { child, is_bad } => {
                    let word = if is_bad { format!("{POISON}{index}") } else { format!("good{index}") };
                    world.set(&format!("c{child}"), &word);
                    words.insert(format!("c{child}"), word);
                }
                Event::Delete(child) => {
                    let name = format!("c{child}");
                    world.children.remove(&name);
                    words.remove(&name);
                    seen.remove(&name);
                    deleted.insert(name);
                }
                Event::Reconcile => {
                    let lasting = words.keys().filter(|name| !deleted.contains(*name));
                    seen.extend(lasting.filter(|name| world.runs(&format!("<{name}:"))).cloned());
                    world.reconcile();
                    let config = config_of(&world.published);
                    for name in &seen {
                        prop_assert!(config.contains(&format!("<{name}:")), "{name} was taken out");
                    }
                    for name in world.blamed() {
                        prop_assert!(words[name].contains(POISON), "{name} is blamed");
                    }
                }
                Event::Load => world.load(),
                Event::ReplacePod => world.replace_pod(),
            }
        }
        world.settle();
        prop_assert_eq!(&world.loaded, &config_of(&world.published));
        for (name, word) in &words {
            let is_bad = word.contains(POISON);
            let mark = format!("<{name}:{word}>");
            prop_assert_eq!(world.runs(&mark), !is_bad);
            prop_assert_eq!(world.blamed().contains(&name.as_str()), is_bad);
        }
    }
}
