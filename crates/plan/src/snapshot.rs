//! What one reconcile has read from the API server, and what it still wants to read.

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap, HashSet},
};

use k8s_openapi::jiff::Timestamp;
use kube::{ResourceExt, api::DynamicObject, core::Status};
use portwarden_manifest::Object;
use portwarden_model::ObjectRef;
use portwarden_workload::{Contents, Namespace, decode};
use serde_json::{Value, json};

use crate::{
    call::{Call, NoReply, Reply},
    contents::contents,
    refusal::{Halt, Refusal, all},
    write::Write,
};

/// What a plan can ask of the API server.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Request {
    /// One object.
    Get(ObjectRef),
    /// The objects of a kind, in a namespace, that match a label selector.
    List(&'static str, String, String),
    /// A dry run of a write, against the object at this `resourceVersion`.
    DryRun(Write, Option<String>),
    /// A dry run of creating an object.
    DryCreate(ObjectRef, Value),
    /// A real write that only moves fields to our manager. It changes nothing that runs, and until it is made a dry
    /// run would test our fields mixed with the old ones.
    TakeFields(Write),
}

/// The objects that came back, or the API server's refusal of a write.
pub type Answer = Result<Vec<DynamicObject>, Box<Status>>;

/// The answers that a reconcile has had. Reading one that is missing notes its request.
#[derive(Default)]
pub struct Snapshot {
    /// When the reconcile began.
    pub now: Timestamp,
    /// Random bytes, from which it derives new keys and passwords.
    pub entropy: Option<[u8; 32]>,
    /// Whether the last reconciles of the resource failed.
    pub keeps_failing: bool,
    /// The ConfigMaps and Secrets that the previous reconcile read.
    pub previous_inputs: BTreeSet<ObjectRef>,
    answers: HashMap<Request, Answer>,
    unanswered: RefCell<HashSet<Request>>,
    replies: HashMap<Call, Result<Reply, NoReply>>,
    uncalled: RefCell<HashSet<Call>>,
    inputs: RefCell<BTreeSet<ObjectRef>>,
}

impl Snapshot {
    /// The requests that were noted since the last call.
    pub fn take_requests(&mut self) -> HashSet<Request> {
        self.unanswered.take()
    }

    /// Stores an answer.
    pub fn answer(&mut self, request: Request, answer: Answer) {
        self.answers.insert(request, answer);
    }

    /// The calls to pods that were noted since the last time.
    pub fn take_calls(&mut self) -> HashSet<Call> {
        self.uncalled.take()
    }

    /// Stores what came of a call.
    pub fn replied(&mut self, call: Call, reply: Result<Reply, NoReply>) {
        self.replies.insert(call, reply);
    }

    /// What came of a call to a pod.
    pub fn call(&self, call: Call) -> Result<Result<&Reply, NoReply>, Halt> {
        if let Some(reply) = self.replies.get(&call) {
            return Ok(reply.as_ref().map_err(|why| *why));
        }
        self.uncalled.borrow_mut().insert(call);
        Err(Halt::Pending)
    }

    /// Notes what a write made of an object. If it did not say, the object is read again. Lists of its kind always are.
    pub fn written(&mut self, object: &ObjectRef, result: Option<DynamicObject>) {
        let lists_it =
            |request: &Request| matches!(request, Request::List(kind, ..) if *kind == object.kind);
        self.answers.retain(|request, _| !lists_it(request));
        let request = Request::Get(object.clone());
        match result {
            Some(result) => self.answers.insert(request, Ok(vec![result])),
            None => self.answers.remove(&request),
        };
    }

    /// The ConfigMaps and Secrets whose change must bring on another reconcile.
    pub fn inputs(&self) -> BTreeSet<ObjectRef> {
        self.inputs.borrow().clone()
    }

    /// The answer to any request.
    pub fn ask(&self, request: Request) -> Result<Result<&[DynamicObject], &Status>, Halt> {
        if let Some(answer) = self.answers.get(&request) {
            return Ok(answer.as_deref().map_err(Box::as_ref));
        }
        self.unanswered.borrow_mut().insert(request);
        Err(Halt::Pending)
    }

    fn read(&self, request: Request) -> Result<&[DynamicObject], Halt> {
        self.ask(request)?.map_err(failure)
    }

    /// An object, if it exists.
    pub fn get(&self, object: &ObjectRef) -> Result<Option<&DynamicObject>, Halt> {
        Ok(self.read(Request::Get(object.clone()))?.first())
    }

    /// The objects that match a label selector.
    pub fn list(
        &self,
        kind: &'static str,
        namespace: &str,
        labels: &str,
    ) -> Result<&[DynamicObject], Halt> {
        self.read(Request::List(kind, namespace.to_owned(), labels.to_owned()))
    }

    /// Has a change to this ConfigMap or Secret bring on another reconcile.
    pub fn watch(&self, input: &ObjectRef) {
        self.inputs.borrow_mut().insert(input.clone());
    }

    /// Reads and watches a ConfigMap or Secret.
    pub fn input(&self, input: &ObjectRef) -> Result<Option<Object>, Halt> {
        self.watch(input);
        self.object(input)
    }

    /// The data of a ConfigMap or Secret, without watching it.
    pub fn contents(&self, input: &ObjectRef) -> Result<Option<Contents>, Halt> {
        Ok(self.object(input)?.as_ref().map(contents))
    }

    fn object(&self, input: &ObjectRef) -> Result<Option<Object>, Halt> {
        let found = if can_be_a_name(&input.name) { self.get(input)? } else { None };
        Ok(found.map(|object| Object::from_json(&json!(object))))
    }

    /// The inputs that were read before, in this reconcile or the last. They are likely all that it will need.
    pub fn likely_inputs(&self) -> Result<Vec<(ObjectRef, Option<Contents>)>, Halt> {
        let inputs = &self.inputs() | &self.previous_inputs;
        all(inputs.into_iter().map(|input| self.contents(&input).map(|found| (input, found))))
    }

    /// No watch is needed: a LimitRange matters once it refuses a pod, and the controller's status then changes.
    pub fn namespace(&self, name: &str) -> Result<Namespace, Halt> {
        let ranges = self.list("LimitRange", name, "")?.iter();
        let limit_ranges = ranges.filter_map(|range| decode(&json!(range)).ok()).collect();
        Ok(Namespace { limit_ranges, ..Namespace::default() })
    }

    /// What `write` would make of `live`.
    pub fn dry_run(
        &self,
        write: &Write,
        live: Option<&DynamicObject>,
    ) -> Result<Result<Option<&DynamicObject>, &Status>, Halt> {
        let request = Request::DryRun(write.clone(), live.and_then(ResourceExt::resource_version));
        Ok(self.ask(request)?.map(<[_]>::first))
    }

    /// Returns `write` if the API server would take it, and else its refusal.
    pub fn tried(&self, write: Write) -> Result<Write, Halt> {
        match self.dry_run(&write, None)? {
            Ok(_) => Ok(write),
            Err(status) => Err(self.rejection(&write.object, status)),
        }
    }

    /// The API server's verdict on a write, or a failure if its error says nothing about the object.
    pub fn rejection(&self, object: &ObjectRef, status: &Status) -> Halt {
        match status.code {
            401 | 409 | 410 | 429 | 502..=504 => failure(status),
            // It answers 500 both when it falters and to some objects that it will never take.
            500 if !self.keeps_failing => failure(status),
            _ => Refusal::rejected(object, &status.message).into(),
        }
    }
}

fn failure(status: &Status) -> Halt {
    kube::Error::Api(Box::new(status.clone())).into()
}

/// The name goes into a URL, where `../x` would be another object.
fn can_be_a_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_internal_error_is_a_verdict_only_once_it_persists() {
        let is_verdict = |code, keeps_failing| {
            let snapshot = Snapshot { keeps_failing, ..Snapshot::default() };
            let status = Status { code, ..Status::default() };
            let halt = snapshot.rejection(&ObjectRef::new("Service", None, "web"), &status);
            matches!(halt, Halt::Refused(_))
        };
        for (code, expected) in [(422, [true, true]), (500, [false, true]), (429, [false, false])] {
            assert_eq!([false, true].map(|again| is_verdict(code, again)), expected, "{code}");
        }
    }

    #[test]
    fn a_name_that_would_leave_its_url_is_never_requested() {
        let mut snapshot = Snapshot::default();
        assert!(matches!(snapshot.input(&ObjectRef::new("Secret", Some("ns"), "../x")), Ok(None)));
        assert!(snapshot.take_requests().is_empty());
    }
}
