//! Templates as text, and a node that keeps what it is given.

use portwarden_network::{Host, Plan, Revision, Step, plan};
use portwarden_network_agent::Machine;
use serde_json::{Value, json};

pub fn revision(spec: &Value) -> Revision {
    let config = serde_json::from_value(spec.clone()).unwrap();
    Revision { name: "default/test".to_owned(), hash: String::new(), config }
}

/// None, for an empty text.
pub fn templates(spec: &str) -> Vec<Revision> {
    (!spec.is_empty())
        .then(|| revision(&serde_saphyr::from_str(spec).unwrap()))
        .into_iter()
        .collect()
}

/// Of the order of addresses, all that matters is which IPv4 address is the first of its subnet.
pub fn state(machine: &mut dyn Machine) -> Host {
    let mut host = machine.observe().unwrap();
    let listed = host.addresses.clone();
    host.addresses.sort_by_key(|own| {
        let first =
            listed.iter().find(|other| (&other.link, other.subnet()) == (&own.link, own.subnet()));
        (own.link.clone(), own.subnet(), own.cidr.addr().is_ipv6() || first != Some(own), own.cidr)
    });
    // What is made anew gets a new hardware address, and a function's link the lowest free name.
    for function in host.devices.clone().values().flat_map(|device| &device.functions) {
        let link = host
            .link_of(&function.address)
            .map(str::to_owned)
            .and_then(|name| host.links.remove(&name));
        host.links.extend(link.map(|link| (function.address.clone(), link)));
    }
    host.links.values_mut().for_each(|link| link.mac.clear());
    host.devices
        .values_mut()
        .flat_map(|device| &mut device.functions)
        .for_each(|function| function.mac.clear());
    host
}

#[track_caller]
pub fn take<'a>(machine: &mut dyn Machine, steps: impl IntoIterator<Item = &'a Step>) {
    for step in steps {
        machine.take(step).unwrap_or_else(|error| panic!("cannot {step}: {error:#}"));
    }
}

/// Shows only what differs.
#[track_caller]
pub fn assert_same(found: &Host, expected: &Host, after: &[Step]) {
    let lines = |host: &Host| -> Vec<String> {
        let links = host.links.iter().map(|link| json!(link));
        let others = [json!(host.addresses), json!(host.devices), json!(host.switch)];
        links
            .chain(host.routes.iter().map(|route| json!(route)))
            .chain(others)
            .map(|part| part.to_string())
            .collect()
    };
    let only = |one: &Host, other: &Host| {
        lines(one)
            .into_iter()
            .filter(|line| !lines(other).contains(line))
            .collect::<Vec<_>>()
            .join("\n")
    };
    let steps: Vec<_> = after.iter().map(Step::to_string).collect();
    assert!(
        found == expected,
        "found:\n{}\nexpected:\n{}\nsteps: {steps:#?}",
        only(found, expected),
        only(expected, found)
    );
}

pub fn undo(steps: &[Step]) -> Vec<Step> {
    steps.iter().rev().map(Step::undo).collect()
}

pub struct Node<M> {
    pub machine: M,
    pub done: Vec<Step>,
}

impl<M: Machine> Node<M> {
    pub fn new(machine: M) -> Self {
        Self { machine, done: Vec::new() }
    }

    pub fn state(&mut self) -> Host {
        state(&mut self.machine)
    }

    pub fn plan(&mut self, spec: &str) -> Result<Plan, String> {
        let plan = plan(&self.machine.observe().unwrap(), &self.done, &templates(spec), &[]);
        plan.and_then(|plan| plan.whole(&templates(spec), &[]))
            .map_err(|refusals| refusals[0].to_string())
    }

    /// Gives it a template in the place of the last. On the way it shows that the undo is exact, and a second plan empty.
    #[track_caller]
    pub fn apply(&mut self, spec: &str) -> Vec<String> {
        let (before, Plan { steps, done, .. }) = (self.state(), self.plan(spec).unwrap());
        take(&mut self.machine, &steps);
        take(&mut self.machine, &undo(&steps));
        assert_same(&self.state(), &before, &steps);
        take(&mut self.machine, &steps);
        self.done = done;
        assert_eq!(self.plan(spec).unwrap().steps, []);
        steps.iter().map(Step::to_string).collect()
    }

    #[track_caller]
    pub fn refuses(&mut self, spec: &str, words: &str) {
        let refusal = self.plan(spec).unwrap_err();
        assert!(refusal.contains(words), "{refusal}");
    }

    /// Takes a plan's steps until one fails, undoes them, and returns the error.
    #[track_caller]
    pub fn fails(&mut self, spec: &str) -> String {
        let (before, steps) = (self.state(), self.plan(spec).unwrap().steps);
        let mut results =
            steps.iter().enumerate().map(|(index, step)| (index, self.machine.take(step)));
        let (index, error) =
            results.find(|(_, result)| result.is_err()).expect("a step that fails");
        take(&mut self.machine, &undo(&steps[..=index]));
        assert_same(&self.state(), &before, &steps);
        format!("{:#}", error.unwrap_err())
    }
}
