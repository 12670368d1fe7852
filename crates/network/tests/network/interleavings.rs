//! The promises of a rollout, however edits, the operator and the agents interleave.

use std::collections::{BTreeSet, HashMap};

use portwarden_network::Step;
use proptest::{collection::vec, prelude::*, sample::select};

use crate::world::{FATAL, World, mtu};

const NODES: [&str; 4] = ["a", "b", "c", "d"];
const LINKS: [&str; 2] = ["eth0", "eth1"];

#[derive(Clone, Debug)]
enum Event {
    /// Each link has a template of its name, and each edit a value of its own.
    Edit {
        link: &'static str,
        is_fatal: bool,
    },
    Delete(&'static str),
    Operator,
    Agent(&'static str),
}

fn event() -> impl Strategy<Value = Event> {
    prop_oneof![
        2 => (select(&LINKS[..]), any::<bool>()).prop_map(|(link, is_fatal)| Event::Edit { link, is_fatal }),
        1 => select(&LINKS[..]).prop_map(Event::Delete),
        6 => Just(Event::Operator),
        10 => select(&NODES[..]).prop_map(Event::Agent),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_budget_holds_a_bad_version_costs_one_node_and_a_good_one_heals(budget in 1..4_usize, events in vec(event(), 0..40)) {
        let (mut world, mut victims) = (World::new(NODES.len()), HashMap::<_, BTreeSet<_>>::new());
        let edit = |world: &mut World, link, value| world.apply_with(link, &mtu(link, value), "max-unavailable", &budget.to_string());
        for (event, serial) in events.into_iter().zip(0..) {
            match event {
                Event::Edit { link, is_fatal } => edit(&mut world, link, serial + if is_fatal { FATAL } else { 2000 }),
                Event::Delete(link) => _ = world.0.templates.remove(link),
                Event::Operator => _ = world.give_turns(),
                Event::Agent(node) => {
                    for step in world.act(node) {
                        if let Step::SetMtu { to: to @ FATAL.., .. } = step {
                            victims.entry(to).or_default().insert(node);
                        }
                    }
                }
            }
            let changing = world.0.networks.values().filter(|network| {
                let answered = network.report.as_ref().unwrap().outcome.as_ref().map(|outcome| &outcome.assignment);
                network.assignment.as_ref().is_some_and(|own| !own.changes.is_empty() && Some(&own.id) != answered)
            });
            prop_assert!(changing.count() <= budget);
            prop_assert!(victims.values().all(|nodes| nodes.len() == 1), "{victims:?}");
        }
        edit(&mut world, "eth0", 9000);
        world.0.templates.remove("eth1");
        world.settle();
        prop_assert_eq!([world.mtus("eth0"), world.mtus("eth1")], [[9000; 4], [1500; 4]]);
    }
}
