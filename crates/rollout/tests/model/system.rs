//! The user, the controller manager, the kubelets and the faults, all running beside the operator.

use portwarden_rollout::Policy;
use stateright::{Model, Property};

use crate::{
    cluster::{self, History, MAX_REPLICAS, Phase, Pod, Pods, Revision, Spec, StatefulSet},
    guards::Guard,
    operator::{Operator, Violation},
};

/// What one run of the checker explores.
#[derive(Clone, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "independent choices")]
pub struct Scenario {
    /// The first spec is running; the user applies each of the others, in order, at any moment.
    pub specs: Vec<Spec>,
    pub budget: usize,
    pub pod_order: &'static str,
    pub ordered: bool,
    pub min_ready: bool,
    /// Whether a pod becomes Ready only while most pods run a good revision.
    pub quorum: bool,
    /// Whether a member may object to a stop, and has to recover after it has become available.
    pub demanding: bool,
    /// The state of every pod at the start.
    pub start: (Phase, History),
    /// How often, in all, a pod may crash, be drained or object to a stop, or the operator's caches may fall behind.
    /// The controller manager may lag and the operator may crash without limit.
    pub faults: u8,
    pub without: Option<Guard>,
}

impl Scenario {
    pub fn spec(&self, generation: u8) -> Spec {
        self.specs[usize::from(generation)]
    }
}

pub struct System {
    pub scenario: Scenario,
    pub policy: Policy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct World {
    pub set: StatefulSet,
    pub pods: Pods,
    /// The generation in the controller manager's cache, from which it makes pods.
    manager_generation: u8,
    /// What the operator's caches are stuck at, if they are behind.
    pub stale_set: Option<StatefulSet>,
    pub stale_pods: Option<Pods>,
    pub operator: Operator,
    faults: u8,
    pub lost_to_bad_revision: u8,
    pub violation: Option<Violation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    // These happen sooner or later.
    Apply,
    ManagerSeesSpec,
    ManagerWritesStatus,
    ManagerScales(usize),
    PodMovesOn(usize),
    ObjectionEnds(usize),
    CachesCatchUp,
    Operator,
    // These may never happen.
    BrokenPodComesBack(usize),
    PodCrashes(usize),
    PodStaysUnready(usize),
    PodIsDrained(usize),
    PodObjects(usize),
    SetCacheSticks,
    PodCacheSticks,
    OperatorCrashes,
}

impl System {
    pub fn new(scenario: Scenario) -> Self {
        Self { policy: cluster::policy(&scenario), scenario }
    }

    fn certain_actions() -> impl Iterator<Item = Action> {
        let per_pod = (0..MAX_REPLICAS).flat_map(|i| {
            [Action::ManagerScales(i), Action::PodMovesOn(i), Action::ObjectionEnds(i)]
        });
        [Action::Apply, Action::ManagerSeesSpec, Action::ManagerWritesStatus, Action::CachesCatchUp]
            .into_iter()
            .chain(per_pod)
            .chain([Action::Operator])
    }

    fn is_complete(&self, world: &World) -> bool {
        let spec = *self.scenario.specs.last().unwrap();
        let wanted = |ordinal| {
            (ordinal < usize::from(spec.replicas)).then_some((spec.revision, Phase::Steady))
        };
        (0..MAX_REPLICAS).all(|i| world.pods.0[i].map(|pod| (pod.revision, pod.phase)) == wanted(i))
            && world.set.current_revision == spec.revision
            && world.set.reported_complete
    }

    /// The controller manager creates a missing pod, or deletes a surplus one.
    fn scale(&self, world: &World, ordinal: usize) -> Option<Pod> {
        let spec = self.scenario.spec(world.manager_generation);
        let replicas = usize::from(spec.replicas);
        let in_turn = !self.scenario.ordered
            || (0..ordinal.min(replicas)).all(|i| world.pods.is_available(i));
        match world.pods.0[ordinal] {
            None if in_turn && ordinal < replicas => Some(Pod {
                revision: spec.revision,
                phase: Phase::Starting,
                restarted: false,
                history: History::NeverReady,
                objects: false,
            }),
            Some(pod) if in_turn && ordinal >= replicas => Some(pod.terminating()),
            _ => None,
        }
    }

    /// What becomes of a pod whose containers are started.
    fn runs(&self, world: &World, pod: Pod) -> Pod {
        let replicas = usize::from(self.scenario.spec(world.set.generation).replicas);
        let members = world
            .pods
            .iter()
            .filter(|(_, pod)| pod.revision.is_good() && pod.phase > Phase::Crashed);
        let has_quorum = !self.scenario.quorum || members.count() > replicas / 2;
        match pod.revision {
            Revision::Absent => Pod { phase: Phase::Crashed, restarted: false, ..pod },
            revision if revision == Revision::Hanging || !has_quorum => {
                Pod { phase: Phase::Unready, restarted: false, ..pod }
            }
            _ => Pod {
                phase: match self.scenario {
                    Scenario { min_ready: true, .. } => Phase::Warming,
                    Scenario { demanding: true, .. } => Phase::Recovering,
                    _ => Phase::Available,
                },
                history: History::Ready,
                ..pod
            },
        }
    }

    /// Whether healing would take a second pod that has worked, for a revision that has run nowhere. The first pod
    /// cannot show more: `OrderedReady` does not make it, or it has no quorum.
    fn is_in_conflict(&self, world: &World) -> bool {
        let spec = *self.scenario.specs.last().unwrap();
        let is_missing = |ordinal: u8| world.pods.0[usize::from(ordinal)].is_none();
        let canary_is_blocked = self.scenario.ordered
            && world.set.canary.is_some_and(|(_, ordinal)| is_missing(ordinal));
        let pods = || world.pods.iter().map(|(_, pod)| pod);
        let might_recover = |pod: Pod| match (pod.phase, pod.history) {
            (Phase::Crashed, History::FailedBefore) => canary_is_blocked,
            (Phase::Crashed | Phase::Unready, History::Ready | History::FailedBefore) => true,
            _ => false,
        };
        (canary_is_blocked || self.scenario.quorum)
            && pods().all(|pod| pod.revision != spec.revision || pod.phase < Phase::Available)
            && pods().any(|pod| pod.revision != spec.revision && might_recover(pod))
    }

    /// Only a good pod of the last revision is sure to recover: completion must not rely on any other.
    fn will_recover(&self, pod: Pod) -> bool {
        pod.revision == self.scenario.specs.last().unwrap().revision
    }

    fn move_on(&self, world: &World, pod: Pod) -> Option<Pod> {
        Some(match pod.phase {
            Phase::Terminating => return None,
            Phase::Starting => self.runs(world, pod),
            Phase::JustUnready => Pod { phase: Phase::Crashed, ..pod },
            Phase::Crashed if self.will_recover(pod) => {
                self.runs(world, Pod { restarted: true, ..pod })
            }
            Phase::Unready if self.will_recover(pod) => self.runs(world, pod),
            Phase::Warming | Phase::Recovering => Pod { phase: Phase::Available, ..pod },
            Phase::Available if pod.revision == Revision::Bad => {
                Pod { phase: Phase::Crashed, ..pod }
            }
            Phase::Available => Pod { phase: Phase::Steady, restarted: false, ..pod },
            Phase::Crashed | Phase::Unready | Phase::Steady => pod,
        })
    }
}

impl Pod {
    pub fn terminating(self) -> Self {
        Self { phase: Phase::Terminating, restarted: false, history: History::Ready, ..self }
    }
}

impl World {
    pub fn put(&mut self, ordinal: usize, pod: Option<Pod>) {
        if self.pods.0[ordinal] != pod {
            self.pods.0[ordinal] = pod;
            self.operator.pod_changed(ordinal, pod.is_none());
        }
    }

    fn change_template(&mut self) {
        self.lost_to_bad_revision = 0;
        for pod in self.pods.0.iter_mut().flatten() {
            if (Phase::Crashed..=Phase::JustUnready).contains(&pod.phase)
                && pod.history == History::Ready
            {
                pod.history = History::FailedBefore;
            }
        }
    }

    fn spend_fault(&mut self) -> Option<&mut Self> {
        self.faults = self.faults.checked_sub(1)?;
        Some(self)
    }
}

impl Model for System {
    type State = World;
    type Action = Action;

    fn init_states(&self) -> Vec<World> {
        let Spec { revision, replicas } = self.scenario.spec(0);
        let (phase, history) = self.scenario.start;
        let pod = Pod { revision, phase, restarted: false, history, objects: false };
        vec![World {
            set: StatefulSet {
                generation: 0,
                observed_generation: 0,
                current_revision: revision,
                reported_complete: true,
                canary: None,
            },
            pods: Pods(std::array::from_fn(|i| (i < usize::from(replicas)).then_some(pod))),
            manager_generation: 0,
            stale_set: None,
            stale_pods: None,
            operator: Operator::Idle,
            faults: self.scenario.faults,
            lost_to_bad_revision: 0,
            violation: None,
        }]
    }

    fn actions(&self, world: &World, actions: &mut Vec<Action>) {
        if world.violation.is_some() || world.lost_to_bad_revision > 1 {
            return;
        }
        actions.extend(Self::certain_actions());
        actions.extend([Action::SetCacheSticks, Action::PodCacheSticks, Action::OperatorCrashes]);
        for i in 0..MAX_REPLICAS {
            actions.extend([
                Action::BrokenPodComesBack(i),
                Action::PodCrashes(i),
                Action::PodStaysUnready(i),
                Action::PodIsDrained(i),
                Action::PodObjects(i),
            ]);
        }
    }

    fn next_state(&self, before: &World, action: Action) -> Option<World> {
        let mut world = *before;
        match action {
            Action::Apply => {
                let next = self.scenario.specs.get(usize::from(world.set.generation) + 1)?;
                if next.revision != self.scenario.spec(world.set.generation).revision {
                    world.change_template();
                }
                world.set = StatefulSet {
                    generation: world.set.generation + 1,
                    reported_complete: false,
                    ..world.set
                };
            }
            Action::ManagerSeesSpec => world.manager_generation = world.set.generation,
            Action::ManagerWritesStatus => world.set.observed_generation = world.manager_generation,
            Action::ManagerScales(i) => world.put(i, Some(self.scale(before, i)?)),
            Action::PodMovesOn(i) => world.put(i, self.move_on(before, world.pods.0[i]?)),
            Action::CachesCatchUp => (world.stale_set, world.stale_pods) = (None, None),
            Action::Operator => self.operate(&mut world),
            Action::BrokenPodComesBack(i) => {
                let pod = world.pods.0[i].filter(|pod| {
                    matches!(pod.phase, Phase::Crashed | Phase::Unready | Phase::JustUnready)
                })?;
                world.put(i, Some(self.runs(before, Pod { restarted: true, ..pod })));
            }
            Action::PodStaysUnready(i) => {
                let pod = world.pods.0[i].filter(|pod| pod.phase == Phase::JustUnready)?;
                world.put(i, Some(Pod { phase: Phase::Unready, ..pod }));
            }
            Action::PodCrashes(i) => {
                let pod = world.pods.0[i].filter(|pod| pod.phase > Phase::Starting)?;
                world
                    .spend_fault()?
                    .put(i, Some(Pod { phase: Phase::JustUnready, restarted: false, ..pod }));
            }
            Action::PodIsDrained(i) => {
                let pod = world.pods.0[i].filter(|pod| pod.phase != Phase::Terminating)?;
                world.spend_fault()?.put(i, Some(pod.terminating()));
            }
            Action::PodObjects(i) => {
                let pod = world.pods.0[i].filter(|_| self.scenario.demanding)?;
                world.spend_fault()?.put(i, Some(Pod { objects: true, ..pod }));
            }
            Action::ObjectionEnds(i) => {
                let pod = world.pods.0[i].filter(|pod| pod.objects)?;
                world.put(i, Some(Pod { objects: false, ..pod }));
            }
            Action::SetCacheSticks => world.spend_fault()?.stale_set = Some(before.set),
            Action::PodCacheSticks => world.spend_fault()?.stale_pods = Some(before.pods),
            // A request that was on its way is either lost, as here, or lands first.
            Action::OperatorCrashes => world.operator = Operator::Idle,
        }
        (world != *before).then_some(world)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![
            Property::always("keeps the promise", |_, world: &World| {
                world.violation != Some(Violation::OverBudget)
            }),
            Property::always("spares up-to-date pods", |_, world: &World| {
                world.violation != Some(Violation::UpToDate)
            }),
            Property::always("distrusts a restart", |_, world: &World| {
                world.violation != Some(Violation::TrustedRestart)
            }),
            Property::always("waits for recovery", |_, world: &World| {
                world.violation != Some(Violation::Unrecovered)
            }),
            Property::always("respects an objection", |_, world: &World| {
                world.violation != Some(Violation::Overruled)
            }),
            Property::always("contains a bad revision", |_, world: &World| {
                world.lost_to_bad_revision <= 1
            }),
            // stateright's `eventually` misses cycles, so completion is shown in two halves: takedowns run out, as
            // up-to-date pods are spared, and nothing comes to rest short of the goal.
            Property::always("completes", |system: &Self, world| {
                system.is_complete(world)
                    || system.is_in_conflict(world)
                    || Self::certain_actions()
                        .any(|action| system.next_state(world, action).is_some())
            }),
        ]
    }
}
