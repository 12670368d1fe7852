//! The operator's pass around the real `decide`, one request at a time, and the judge of its takedowns.

use portwarden_rollout::{Member, Observed, Source, Step, Wait, decide};

use crate::{
    cluster::{self, History, NOW, Phase, Pods, StatefulSet},
    guards::{self, Guard, Liar},
    system::{System, World},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Idle,
    /// It has listed the pods, and reads the set next. Bit `i` is set once pod `i` has changed, or has gone.
    ListedPods {
        pods: Pods,
        changed: u8,
        gone: u8,
    },
    /// The other way round, which only happens without [`Guard::PodsBeforeSet`].
    ReadSet(StatefulSet),
    /// A takedown is on its way to the API server.
    Requested(Request),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts about one request")]
pub struct Request {
    ordinal: u8,
    evict: bool,
    /// Whether the budget had room for this pod, by the truth at the time of the list.
    had_room: bool,
    /// Whether the pod is lost to a bad revision.
    is_cost: bool,
    version_changed: bool,
    uid_changed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Violation {
    /// An available pod went although the budget had no room.
    OverBudget,
    /// A pod went that was not the outdated one seen.
    UpToDate,
    /// The room came from a pod that had just restarted.
    TrustedRestart,
    /// The room came from a new pod that had not yet recovered.
    Unrecovered,
    /// A pod was evicted although a member objected.
    Overruled,
}

impl Operator {
    /// Stands in for UIDs and resource versions, whose only use is to be compared.
    pub fn pod_changed(&mut self, ordinal: usize, is_gone: bool) {
        match self {
            Self::ListedPods { changed, gone, .. } => {
                *changed |= 1 << ordinal;
                *gone |= u8::from(is_gone) << ordinal;
            }
            Self::Requested(request) if usize::from(request.ordinal) == ordinal => {
                request.version_changed = true;
                request.uid_changed |= is_gone;
            }
            _ => {}
        }
    }
}

/// With the quorum lost, a pod costs nothing if it has never been Ready, or has crashed since before the change.
fn has_nothing_to_lose(pods: Pods, ordinal: u8, replicas: u8) -> bool {
    let up = (0..replicas.into()).filter(|i| pods.is_available(*i)).count();
    up <= usize::from(replicas / 2)
        && pods.0[usize::from(ordinal)].is_some_and(|pod| {
            matches!(
                (pod.phase, pod.history),
                (_, History::NeverReady) | (Phase::Crashed, History::FailedBefore)
            )
        })
}

impl System {
    fn lacks(&self, guard: Guard) -> bool {
        self.scenario.without == Some(guard)
    }

    fn decide(&self, source: Source, set: StatefulSet, pods: Pods) -> Step {
        let mut member = cluster::observe(&self.scenario, &self.policy, set, pods);
        let Some(guard) = self.scenario.without else {
            return decide(&Observed { now: NOW, source, member: &member, group: &[] });
        };
        guards::hide_fact(guard, &mut member);
        let pods = member.pods.into_iter().map(|pod| Liar(pod, guard)).collect();
        decide(&Observed {
            now: NOW,
            source,
            member: &Member { set: member.set, pods },
            group: &[],
        })
    }

    pub fn operate(&self, world: &mut World) {
        match std::mem::replace(&mut world.operator, Operator::Idle) {
            Operator::Idle => {
                let source =
                    if self.lacks(Guard::UncachedRead) { Source::Fresh } else { Source::Cache };
                let (set, pods) =
                    (world.stale_set.unwrap_or(world.set), world.stale_pods.unwrap_or(world.pods));
                self.act(world, &self.decide(source, set, pods), world.pods);
            }
            Operator::ReadSet(set) => {
                self.act(world, &self.decide(Source::Fresh, set, world.pods), world.pods);
            }
            Operator::ListedPods { pods, changed, gone } => {
                self.act(world, &self.decide(Source::Fresh, world.set, pods), pods);
                if let Operator::Requested(request) = &mut world.operator {
                    request.version_changed = changed & (1 << request.ordinal) != 0;
                    request.uid_changed = gone & (1 << request.ordinal) != 0;
                }
            }
            Operator::Requested(request) => self.serve(world, request),
        }
    }

    /// `truth` is how the pods really were when the list was made, or should have been.
    fn act(&self, world: &mut World, step: &Step, truth: Pods) {
        let spec = self.scenario.spec(world.set.generation);
        match step {
            Step::Wait(Wait::Starting { ordinal, .. }) => {
                world.set.canary = Some((spec.revision, (*ordinal).try_into().unwrap()));
            }
            Step::Wait(_) | Step::Done => {}
            Step::Confirm if self.lacks(Guard::PodsBeforeSet) => {
                world.operator = Operator::ReadSet(world.set);
            }
            Step::Confirm => {
                world.operator = Operator::ListedPods { pods: world.pods, changed: 0, gone: 0 }
            }
            Step::Finish => {
                (world.set.current_revision, world.set.reported_complete) = (spec.revision, true);
                world.set.canary = None;
            }
            Step::Evict(target) | Step::Delete(target) => {
                let ordinal: u8 = target.name.parse().unwrap();
                let evict = matches!(step, Step::Evict(_));
                let had_room = self.has_room(world, ordinal, |i| truth.is_available(i));
                let trusted = |i: usize| {
                    truth.is_available(i) && truth.0[i].is_some_and(|pod| !pod.restarted)
                };
                let recovered = |i: usize| {
                    truth.0[i].is_some_and(|pod| {
                        (pod.revision, pod.phase) != (spec.revision, Phase::Recovering)
                    })
                };
                if truth.0[usize::from(ordinal)].is_some_and(|pod| {
                    pod.revision == spec.revision && pod.phase > Phase::Terminating
                }) {
                    world.violation = Some(Violation::UpToDate);
                } else if evict && had_room && !self.has_room(world, ordinal, trusted) {
                    world.violation = Some(Violation::TrustedRestart);
                } else if evict && had_room && !self.has_room(world, ordinal, recovered) {
                    world.violation = Some(Violation::Unrecovered);
                } else if evict && truth.iter().any(|(_, pod)| pod.objects) {
                    world.violation = Some(Violation::Overruled);
                }
                let is_cost = !spec.revision.is_good()
                    && ordinal < spec.replicas
                    && !has_nothing_to_lose(truth, ordinal, spec.replicas);
                world.operator = Operator::Requested(Request {
                    ordinal,
                    evict,
                    had_room,
                    is_cost,
                    version_changed: false,
                    uid_changed: false,
                });
            }
        }
    }

    fn has_room(&self, world: &World, ordinal: u8, is_up: impl Fn(usize) -> bool) -> bool {
        let replicas = self.scenario.spec(world.set.generation).replicas;
        (0..replicas).filter(|&other| other != ordinal && !is_up(other.into())).count()
            < self.scenario.budget
    }

    /// The API server checks the preconditions and takes the pod down.
    fn serve(&self, world: &mut World, request: Request) {
        let ordinal = usize::from(request.ordinal);
        let Some(pod) = world.pods.0[ordinal].filter(|pod| pod.phase != Phase::Terminating) else {
            return;
        };
        if (request.uid_changed && !self.lacks(Guard::UidPrecondition))
            || (request.version_changed
                && !request.evict
                && !self.lacks(Guard::VersionPrecondition))
        {
            return;
        }
        // A retry is sent long after the list, so it answers for how things are now.
        let retried_blindly = request.evict
            && self.lacks(Guard::NoRetry)
            && !self.has_room(world, request.ordinal, |i| world.pods.is_available(i));
        if request.uid_changed {
            world.violation = Some(Violation::UpToDate);
        } else if world.pods.is_available(ordinal) && (!request.had_room || retried_blindly) {
            world.violation = Some(Violation::OverBudget);
        }
        world.lost_to_bad_revision += u8::from(request.is_cost);
        world.put(ordinal, Some(pod.terminating()));
    }
}
