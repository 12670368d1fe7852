//! Verdicts, the canary and the budget.

use portwarden_network::Address;

use crate::world::{FATAL, World, mtu};

fn address(selector: &str) -> String {
    format!(
        "{{nodeSelector: {selector}, interfaceConfig: [{{name: eth1, ipv4: {{address: [10.0.0.5/24]}}}}]}}"
    )
}

#[test]
fn a_canary_goes_first_and_then_the_budget_counts_with_the_control_plane_last() {
    let mut world = World::new(6);
    world
        .0
        .nodes
        .get_mut("a")
        .unwrap()
        .labels
        .insert("node-role.kubernetes.io/control-plane".to_owned(), String::new());
    world.apply_with("t", &mtu("eth0", 9000), "max-unavailable", "50%");
    assert_eq!(world.settle(), ["b", "cde", "fa"]);
    let holds =
        ["b", "c"].map(|node| world.network(node).assignment.as_ref().unwrap().hold_seconds);
    assert_eq!((holds, world.ready("t")), ([30, 0], "Current: 6 of 6 nodes have it".to_owned()));

    world.0.templates.clear();
    assert_eq!(world.settle(), ["b", "c", "d", "e", "f", "a"]);
    assert_eq!(world.mtus("eth0"), [1500; 6]);
}

#[test]
fn a_node_that_takes_no_step_is_no_canary() {
    let mut world = World::new(4);
    world.host("a").links.get_mut("eth0").unwrap().mtu = 9000;
    world.apply_with("t", &mtu("eth0", 9000), "max-unavailable", "100%");
    assert_eq!(world.settle(), ["ab", "cd"]);
}

#[test]
fn a_failure_stops_the_rollout_and_that_node_goes_first_with_the_next_version() {
    let mut world = World::new(3);
    world.apply_with("t", &mtu("eth0", FATAL), "max-unavailable", "3");
    assert_eq!(world.settle(), ["a"]);
    assert_eq!(world.ready("t"), "Failed: node a: the cause");
    world.network("a").retry = "1".to_owned();
    assert_eq!(world.settle(), ["a"]);
    world.apply_with("t", &mtu("eth0", 9000), "max-unavailable", "3");
    assert_eq!(world.settle(), ["a", "bc"]);
}

#[test]
fn a_node_that_is_down_or_unheard_of_uses_the_budget() {
    let mut world = World::new(3);
    world.0.nodes.get_mut("c").unwrap().is_ready = None;
    world.apply("t", &mtu("eth0", 9000));
    assert_eq!(
        (world.settle().len(), world.ready("t")),
        (0, "Waiting: node a: node c is unreachable".to_owned())
    );
    world.apply_with("t", &mtu("eth0", 9000), "max-unavailable", "2");
    assert_eq!(world.settle(), ["a", "b"]);

    let mut world = World::new(2);
    world.network("b").report = None;
    world.apply("t", &mtu("eth0", 9000));
    assert_eq!(world.settle(), [""; 0]);
}

#[test]
fn a_node_that_turns_unready_stops_the_rollout_and_one_that_was_does_not() {
    let mut world = World::new(3);
    world.apply("t", &mtu("eth0", 9000));
    world.give_turns();
    world.0.nodes.get_mut("a").unwrap().is_ready = Some(false);
    assert_eq!(world.settle(), [""; 0]);

    let mut world = World::new(3);
    world.0.nodes.values_mut().for_each(|node| node.is_ready = Some(false));
    world.apply("t", &mtu("eth0", 9000));
    assert_eq!(world.settle(), ["a", "b", "c"]);
}

#[test]
fn a_paused_or_invalid_template_leaves_the_nodes_as_they_are() {
    let mut world = World::new(2);
    world.apply("t", &mtu("eth0", 9000));
    world.settle();
    world.apply_with("t", &mtu("eth0", 4000), "paused", "true");
    assert_eq!(
        (world.settle().len(), world.ready("t")),
        (0, "Waiting: node a: the rollout is paused".to_owned())
    );
    world.apply("u", &mtu("eth1", 2000));
    world.settle();
    assert_eq!([world.mtus("eth0"), world.mtus("eth1")], [[9000; 2], [2000; 2]]);
    world.apply("t", &mtu("eth0", 12));
    world.apply("u", &mtu("eth1", 4000));
    world.settle();
    assert_eq!([world.mtus("eth0"), world.mtus("eth1")], [[9000; 2], [4000; 2]]);
}

#[test]
fn a_refusal_holds_back_only_that_template_on_that_node() {
    let mut world = World::new(3);
    world.apply("old", &format!("{{nodeSelector: {{name: b}}, {}}}", mtu("eth0", 4000)));
    world.settle();
    world.apply("new", &mtu("eth0", 9000));
    world.apply("other", &mtu("eth1", 2000));
    world.apply("absent", &mtu("eth9", 2000));
    world.settle();
    assert_eq!([world.mtus("eth0"), world.mtus("eth1")], [[9000, 4000, 9000], [2000; 3]]);
    assert!(world.ready("new").starts_with("Refused: node b: the MTU of eth0 cannot be both"));
    assert!(
        world.ready("old").starts_with("Current")
            && world.ready("absent").contains("there is no interface eth9")
    );
}

#[test]
fn templates_that_change_together_are_not_held_against_their_old_versions() {
    let mut world = World::new(2);
    for value in [4000, 9000] {
        world.apply("t", &mtu("eth0", value));
        world.apply("u", &mtu("eth0", value));
        world.settle();
        assert_eq!(world.mtus("eth0"), [value; 2]);
    }
}

#[test]
fn an_address_is_never_on_two_nodes() {
    let mut world = World::new(3);
    world.apply("t", &address("{}"));
    assert!(
        world.settle().is_empty() && world.ready("t").contains("10.0.0.5 would be on both a and b")
    );

    world.apply("t", &address("{name: b}"));
    assert_eq!(world.settle(), ["b"]);
    // It leaves the one before it comes to the other.
    world.apply("t", &address("{name: a}"));
    assert_eq!(world.settle(), ["b", "a"]);

    let mut world = World::new(2);
    world.host("b").addresses.push(Address::new("eth0", "10.0.0.5/8".parse().unwrap()));
    world.apply("t", &address("{name: a}"));
    assert_eq!(world.settle(), [""; 0]);
}

#[test]
fn the_address_by_which_the_cluster_knows_a_node_is_not_taken_away() {
    let mut world = World::new(1);
    world.apply("t", &address("{}"));
    world.settle();
    world.0.nodes.get_mut("a").unwrap().addresses.push("10.0.0.5".parse().unwrap());
    world.apply("t", &address("{name: b}"));
    assert!(
        world.settle().is_empty()
            && world.ready("t").contains("the cluster knows the node by that address")
    );
}

#[test]
fn a_node_that_has_changed_since_its_report_waits_for_a_real_turn() {
    let mut world = World::new(3);
    world.apply("t", &mtu("eth0", 1500));
    assert_eq!(world.give_turns(), "abc");
    for node in ["a", "b", "c"] {
        world.host(node).links.get_mut("eth0").unwrap().mtu = 1400;
    }
    assert_eq!(world.settle(), ["a", "b", "c"]);
}

#[test]
fn losing_a_node_network_changes_no_network() {
    let mut world = World::new(2);
    world.apply("t", &mtu("eth0", 9000));
    world.settle();
    world.network("a").assignment = None;
    assert_eq!((world.give_turns(), world.act("a")), ("a".to_owned(), vec![]));

    // As when the part is installed again, and the templates come later.
    world.network("a").assignment = None;
    world.0.templates.clear();
    world.apply("u", &mtu("eth1", 4000));
    world.settle();
    assert_eq!([world.mtus("eth0"), world.mtus("eth1")], [[9000, 1500], [4000; 2]]);
    world.apply("t", &mtu("eth0", 9000));
    world.settle();
    world.0.templates.clear();
    world.settle();
    assert_eq!(world.mtus("eth0"), [1500; 2]);
}

#[test]
fn a_change_that_has_failed_stays_behind_while_others_go_on() {
    let mut world = World::new(2);
    world.apply("bad", &mtu("eth0", FATAL));
    world.settle();
    for value in [4000, 2000] {
        world.apply("good", &mtu("eth1", value));
        world.settle();
        assert_eq!(
            (world.mtus("eth1")[0], world.ready("bad")),
            (value, "Failed: node a: the cause".to_owned())
        );
    }
    assert_eq!(
        (world.mtus("eth1"), world.ready("good")),
        (vec![2000; 2], "Current: 2 of 2 nodes have it".to_owned())
    );
}

#[test]
fn an_edit_ends_the_trial_of_the_last_version_at_once() {
    let mut world = World::new(2);
    world.apply("t", &mtu("eth0", 9000));
    world.give_turns();
    world.apply("t", &mtu("eth0", 4000));
    assert_eq!((world.give_turns(), world.act("a")), ("a".to_owned(), vec![]));
    assert_eq!(world.settle(), ["a", "b"]);
}

#[test]
fn a_node_that_dies_in_its_turn_is_called_stalled() {
    let mut world = World::new(2);
    world.apply("t", &mtu("eth0", 9000));
    world.give_turns();
    world.0.nodes.get_mut("a").unwrap().is_ready = None;
    assert_eq!(world.ready("t"), "Stalled: node a: it has its turn, and is unreachable");
}

#[test]
fn a_nic_that_has_gone_holds_up_only_its_own_template() {
    let mut world = World::new(1);
    world.apply("t", &mtu("eth1", 9000));
    world.settle();
    world.host("a").links.remove("eth1");
    world.apply("u", &mtu("eth0", 4000));
    assert_eq!((world.settle().len(), world.mtus("eth0")), (1, vec![4000]));
}

#[test]
fn a_node_that_a_change_has_harmed_holds_it_up_through_later_turns() {
    let mut world = World::new(2);
    world.apply("t", &mtu("eth0", 9000));
    world.give_turns();
    world.act("a");
    world.0.nodes.get_mut("a").unwrap().is_ready = Some(false);
    world.apply("u", &mtu("eth1", 1500));
    world.settle();
    assert_eq!(world.mtus("eth0"), [9000, 1500]);
    world.0.nodes.get_mut("a").unwrap().is_ready = Some(true);
    world.settle();
    assert_eq!(world.mtus("eth0"), [9000; 2]);
}

#[test]
fn a_silent_agent_holds_up_other_rollouts_only_if_it_may_be_taking_steps() {
    let on = |node, value| format!("{{nodeSelector: {{name: {node}}}, {}}}", mtu("eth0", value));
    for (value, turns) in [(1500, "b"), (9000, "")] {
        let mut world = World::new(2);
        world.apply("t", &on("a", value));
        world.give_turns();
        world.0.templates.clear();
        assert_eq!(world.give_turns(), "a");
        world.apply("u", &on("b", 9000));
        assert_eq!(world.give_turns(), turns);
    }
}

#[test]
fn a_removal_that_is_refused_holds_up_no_other_template() {
    let mut world = World::new(1);
    world.apply("t", &address("{}"));
    world.settle();
    world.0.nodes.get_mut("a").unwrap().addresses.push("10.0.0.5".parse().unwrap());
    world.0.templates.clear();
    world.apply("u", &mtu("eth0", 9000));
    assert_eq!((world.settle(), world.host("a").addresses.len()), (vec!["a".to_owned()], 1));
}
