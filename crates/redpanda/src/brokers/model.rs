//! Checks the promises against every interleaving of the operator, its death, the user's edits, the cluster and faults.

mod operator;
mod world;

use stateright::{Checker, HasDiscoveries, Model, Property};

use self::{
    operator::{Blind, Operator, Write},
    world::{BAD, Event, Fault, Mode, Phase, Spec, World},
};
use crate::admin::NodeId;

const ONE_AT_A_TIME: &str = "takes no broker out while another is out";
const DRAINED_FIRST: &str = "evicts only a drained broker, and scales away only one that has left";
const SETTLES: &str = "ends with the last spec, and with nobody drained";
/// More than any run without faults takes.
const MOST_STEPS: usize = 400;

#[derive(Clone)]
struct Scenario {
    specs: Vec<Spec>,
    faults: u8,
    keeps_data: bool,
    blind: Option<Blind>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct State {
    world: World,
    /// The position of the spec that the resource has.
    spec: usize,
    /// What the operator has planned, and not yet written.
    pending: Vec<Write>,
    faults: u8,
    broken: Option<&'static str>,
}

#[derive(Clone, Debug, PartialEq)]
enum Action {
    Reconcile,
    Write,
    Kill,
    Edit,
    /// The user does as the status says, for a broker that has left and is wanted again.
    Clear(u32),
    World(Event),
    Fault(Fault),
}

impl Scenario {
    fn wanted(&self, state: &State) -> Spec {
        self.specs[state.spec]
    }

    /// The ordinals that are wanted, but have the disk of a broker that has left.
    fn blocked(&self, state: &State) -> impl Iterator<Item = u32> {
        (0..self.wanted(state).replicas)
            .filter(|ordinal| state.world.slots[*ordinal as usize].is_retired)
    }

    /// As the operator does: the writes for the spec first, and then a step.
    fn reconcile(&self, state: &mut State) {
        let wanted = Some(self.wanted(state)).filter(|_| self.blocked(state).next().is_none());
        if let Some(Spec { revision, replicas }) = wanted {
            state
                .world
                .set_spec(Spec { revision, replicas: replicas.max(state.world.set.replicas) });
        }
        state.pending = Operator { world: &state.world, blind: self.blind }
            .plan(wanted.map(|spec| spec.replicas));
        let broken = state.pending.iter().find_map(|write| breach(&state.world, write));
        state.broken = state.broken.or(broken);
    }

    /// What happens with no fault, no edit and no kill.
    fn progress(&self, state: &State) -> Vec<Action> {
        let operator = if state.pending.is_empty() { Action::Reconcile } else { Action::Write };
        let is_rejected = |ordinal: &u32| {
            let (world, slot) = (&state.world, state.world.slots[*ordinal as usize]);
            let has_left = slot.disk.is_some_and(|id| !world.members.contains_key(&id));
            has_left
                && (slot.is_retired || !world.keeps_data)
                && world.intent.leaver.is_none_or(|leaver| leaver.ordinal != *ordinal)
                && state.pending.is_empty()
        };
        let clear = (0..self.wanted(state).replicas).filter(is_rejected).map(Action::Clear);
        let own = self.next_state(state, operator.clone()).map(|_| operator);
        state
            .world
            .events()
            .map(|(event, _)| Action::World(event))
            .chain(own)
            .chain(clear)
            .collect()
    }

    fn is_settled(&self, state: &State) -> bool {
        let (world, spec) = (&state.world, self.wanted(state));
        let pods: Vec<_> = world.slots.iter().filter_map(|slot| slot.pod).collect();
        let is_at_work =
            |id: &NodeId| world.is_alive(*id) && world.members[id].mode == Mode::Working;
        world.set == spec
            && world.is_complete
            && world.intent == crate::brokers::Intent::default()
            && pods.len() == spec.replicas as usize
            && pods.iter().all(|pod| pod.revision == spec.revision && pod.phase == Phase::Steady)
            && world.members.len() == pods.len()
            && world.members.keys().all(is_at_work)
    }

    /// Follows the last spec from wherever a fault or an edit can leave the cluster, with each actor taking turns.
    fn settles(&self, state: &State) -> bool {
        if state.spec + 1 < self.specs.len() || !state.pending.is_empty() {
            return true;
        }
        // Every dead end is looked at. Only a sample of states is followed to its end, which shows a livelock.
        let mut state = state.clone();
        let is_sampled =
            portwarden_model::hash::of_parts([format!("{state:?}")]).is_multiple_of(32);
        for turn in 0..MOST_STEPS {
            let actions = self.progress(&state);
            let Some(action) = actions.get(turn % actions.len().max(1)) else {
                return self.is_settled(&state);
            };
            if !is_sampled {
                return true;
            }
            state = self.next_state(&state, action.clone()).unwrap();
        }
        false
    }
}

/// The promise that a write would break, judged by the truth at the time when it is planned.
fn breach(world: &World, write: &Write) -> Option<&'static str> {
    let at = |ordinal: &u32| {
        world.slots[*ordinal as usize].disk.filter(|id| world.members.contains_key(id))
    };
    let id = match write {
        Write::Drain(id) | Write::Decommission(id) => *id,
        Write::Evict(ordinal, _) | Write::Delete(ordinal, ..) => at(ordinal)?,
        Write::Scale(ordinal) => return at(ordinal).map(|_| DRAINED_FIRST),
        _ => return None,
    };
    // Taking one that is down takes nothing away.
    if !world.is_alive(id) {
        return None;
    }
    let is_out = |(other, member): (&NodeId, &world::Member)| {
        let is_recovering = member.is_restarting && !matches!(write, Write::Decommission(_));
        *other != id
            && (!world.is_alive(*other)
                || member.mode != Mode::Working
                || member.is_leaving
                || is_recovering)
    };
    let is_drained =
        matches!(world.members[&id].mode, Mode::Drained | Mode::Hooked) || world.members.len() == 1;
    match write {
        _ if world.members.iter().any(is_out) => Some(ONE_AT_A_TIME),
        Write::Evict(..) | Write::Delete(..) if !is_drained => Some(DRAINED_FIRST),
        _ => None,
    }
}

impl Model for Scenario {
    type State = State;
    type Action = Action;

    fn init_states(&self) -> Vec<State> {
        let world = World::new(self.specs[0], self.keeps_data);
        vec![State { world, spec: 0, pending: Vec::new(), faults: self.faults, broken: None }]
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        actions.extend(self.progress(state));
        actions.extend((!state.pending.is_empty()).then_some(Action::Kill));
        actions.extend((state.spec + 1 < self.specs.len()).then_some(Action::Edit));
        if state.faults > 0 {
            actions.extend(state.world.faults().into_iter().map(Action::Fault));
        }
    }

    fn next_state(&self, last: &State, action: Action) -> Option<State> {
        let mut state = last.clone();
        match action {
            Action::Reconcile => self.reconcile(&mut state),
            Action::Write => {
                if !state.pending.remove(0).make(&mut state.world) {
                    state.pending.clear();
                }
            }
            Action::Kill => state.pending.clear(),
            Action::Edit => state.spec += 1,
            Action::Clear(ordinal) => {
                let slot = &mut state.world.slots[ordinal as usize];
                (slot.pod, slot.disk, slot.is_retired) = (None, None, false);
            }
            Action::World(event) => state.world = state.world.after(event),
            Action::Fault(fault) => {
                state.faults -= 1;
                state.world.suffer(fault);
            }
        }
        (state != *last).then_some(state)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![
            Property::always(ONE_AT_A_TIME, |_, state: &State| state.broken != Some(ONE_AT_A_TIME)),
            Property::always(DRAINED_FIRST, |_, state: &State| state.broken != Some(DRAINED_FIRST)),
            Property::always(SETTLES, Self::settles),
        ]
    }
}

/// Each spec is a revision and a number of brokers.
fn scenario(specs: &[(u8, u32)], faults: u8) -> Scenario {
    let specs = specs.iter().map(|&(revision, replicas)| Spec { revision, replicas }).collect();
    Scenario { specs, faults, keeps_data: true, blind: None }
}

fn holds(scenario: &Scenario) {
    let checker =
        scenario.clone().checker().finish_when(HasDiscoveries::AnyFailures).spawn_bfs().join();
    if let Some((promise, path)) = checker.discoveries().into_iter().next() {
        let last = path.last_state().clone();
        let steps: Vec<_> =
            path.into_vec().into_iter().map(|(state, action)| (state.pending, action)).collect();
        panic!("{promise:?} fails for {:?} after {steps:?}, in {last:?}", scenario.specs);
    }
    println!("{} states for {:?}", checker.unique_state_count(), scenario.specs);
}

#[test]
fn an_update() {
    for replicas in 1..=3 {
        holds(&scenario(&[(1, replicas), (2, replicas)], 2));
    }
}

#[test]
fn an_update_that_is_abandoned_at_any_moment() {
    holds(&scenario(&[(1, 3), (2, 3), (1, 3)], 1));
}

#[test]
fn a_bad_revision_and_its_fix() {
    holds(&scenario(&[(1, 3), (BAD, 3), (2, 3)], 1));
}

#[test]
fn a_scale_down() {
    holds(&scenario(&[(1, 4), (1, 2)], 2));
}

#[test]
fn a_scale_down_that_is_taken_back_at_any_moment() {
    holds(&scenario(&[(1, 4), (1, 2), (1, 4)], 1));
}

#[test]
fn a_scale_up_that_is_taken_back_at_any_moment() {
    holds(&scenario(&[(1, 3), (1, 4), (1, 3)], 1));
}

#[test]
fn an_update_and_a_scale_down_in_either_order() {
    holds(&scenario(&[(1, 4), (2, 4), (2, 3)], 1));
    holds(&scenario(&[(1, 4), (1, 3), (2, 3)], 1));
}

#[test]
fn an_update_of_brokers_without_volumes() {
    holds(&Scenario { keeps_data: false, ..scenario(&[(1, 3), (2, 3)], 1) });
}

#[test]
fn each_promise_fails_without_the_fact_that_it_rests_on() {
    let (update, shrink) = (&[(1, 3), (2, 3)], &[(1, 4), (1, 2)]);
    for (blind, promise, specs) in [
        (Blind::EndOfDrain, DRAINED_FIRST, update),
        (Blind::Recovery, ONE_AT_A_TIME, update),
        (Blind::OwnIntent, SETTLES, update),
        (Blind::Membership, DRAINED_FIRST, shrink),
    ] {
        let checker = Scenario { blind: Some(blind), ..scenario(specs, 0) }.checker();
        let checker =
            checker.finish_when(HasDiscoveries::AnyOf([promise].into())).spawn_bfs().join();
        assert!(checker.discovery(promise).is_some(), "{promise:?} still holds without {blind:?}");
    }
}
