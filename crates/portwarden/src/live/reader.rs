//! Reads as much of a cluster as the user may, and notes the rest.

use std::cell::RefCell;
use std::collections::BTreeSet;

use anyhow::anyhow;
use futures::{StreamExt, TryStreamExt, stream};
use portwarden_manifest::Object;
use portwarden_model::ObjectRef;

use super::kinds::{Kind, is_namespaced};
use super::server::{Answer, REQUESTS_AT_ONCE, Server, can_be_a_name};
use super::{args::Args, snapshot::PLACE};
use crate::input::Unchecked;
use crate::report::list;

pub struct Reader {
    server: Server,
    /// Where to list a kind that may not be listed as a whole.
    namespaces: BTreeSet<String>,
    knows_every_namespace: bool,
    listed: RefCell<BTreeSet<String>>,
    unchecked: RefCell<BTreeSet<Unchecked>>,
}

impl Reader {
    pub async fn connect(args: &Args) -> anyhow::Result<Self> {
        Ok(Self {
            server: Server::connect(args).await?,
            namespaces: BTreeSet::new(),
            knows_every_namespace: false,
            listed: RefCell::default(),
            unchecked: RefCell::default(),
        })
    }

    pub fn server(&self) -> &str {
        &self.server.name
    }

    /// That of `--namespace`, or else of the context.
    pub fn namespace(&self) -> &str {
        self.server.namespace()
    }

    /// Lists the Namespaces. Where that is forbidden, the `likely` ones stand in for them.
    pub async fn namespaces(
        &mut self,
        likely: impl IntoIterator<Item = String>,
    ) -> anyhow::Result<Vec<Object>> {
        let kind = Kind::new("v1", "Namespace");
        let mut found = self.list(&kind).await?;
        self.knows_every_namespace = self.has_listed("Namespace");
        if self.knows_every_namespace {
            self.namespaces =
                found.iter().map(|namespace| namespace.reference().name.clone()).collect();
            return Ok(found);
        }
        self.namespaces = likely.into_iter().filter(|name| can_be_a_name(name)).collect();
        for name in &self.namespaces {
            if let Answer::Given(object) =
                self.server.get(&ObjectRef::new("Namespace", None, name)).await?
            {
                found.push(object);
            }
        }
        Ok(found)
    }

    pub fn may_exist(&self, namespace: &str) -> bool {
        !self.knows_every_namespace || self.namespaces.contains(namespace)
    }

    /// The objects of a kind, in every namespace where they may be listed.
    pub async fn list(&self, kind: &Kind) -> anyhow::Result<Vec<Object>> {
        let name = &kind.resource.kind;
        match self.pages(kind, None).await? {
            Answer::Forbidden if is_namespaced(name) => {}
            answer => return Ok(self.settle(kind, answer, None)),
        }
        let answers = stream::iter(&self.namespaces).map(|name| self.pages(kind, Some(name)));
        let answers: Vec<_> = answers.buffered(REQUESTS_AT_ONCE).try_collect().await?;
        let (mut objects, mut allowed) = (Vec::new(), Vec::new());
        for (namespace, answer) in self.namespaces.iter().zip(answers) {
            match answer {
                Answer::Given(found) => objects.extend(found),
                Answer::NotFound => return Ok(Vec::new()),
                Answer::Forbidden | Answer::Unavailable => continue,
            }
            allowed.push(namespace.clone());
        }
        if !self.knows_every_namespace || allowed.len() < self.namespaces.len() {
            let part = (!allowed.is_empty()).then(|| format!("outside {}", list(&allowed)));
            self.settle(kind, Answer::Forbidden, part);
        }
        Ok(objects)
    }

    pub async fn list_in(&self, kind: &Kind, namespace: &str) -> anyhow::Result<Vec<Object>> {
        let answer = self.pages(kind, Some(namespace)).await?;
        Ok(self.settle(kind, answer, Some(format!("in {namespace}"))))
    }

    pub fn has_listed(&self, kind: &str) -> bool {
        self.listed.borrow().contains(kind)
    }

    /// An object of the core group without which there is nothing to do.
    pub async fn require(&self, object: &ObjectRef) -> anyhow::Result<Object> {
        match self.server.get(object).await? {
            Answer::Given(found) => Ok(found),
            Answer::NotFound => Err(anyhow!("{} has no {object}", self.server.name)),
            Answer::Forbidden | Answer::Unavailable => Err(anyhow!("you may not get {object}")),
        }
    }

    /// ConfigMaps and Secrets: those that were found, and those that do not exist.
    pub async fn inputs(
        &self,
        wanted: BTreeSet<ObjectRef>,
    ) -> anyhow::Result<(Vec<Object>, Vec<ObjectRef>)> {
        let answers = stream::iter(&wanted).map(|input| self.server.get(input));
        let answers: Vec<_> = answers.buffered(REQUESTS_AT_ONCE).try_collect().await?;
        Ok(self.sort_out(wanted.iter().zip(answers)))
    }

    /// The metadata of the live objects that have the names of these.
    pub(super) async fn namesakes(&self, objects: &[&Object]) -> anyhow::Result<Vec<Object>> {
        let answers = stream::iter(objects).map(async |object| {
            self.server
                .metadata(&Kind::new(object.api_version(), object.kind()), object.reference())
                .await
        });
        let answers: Vec<_> = answers.buffered(REQUESTS_AT_ONCE).try_collect().await?;
        Ok(self.sort_out(objects.iter().map(|object| object.reference()).zip(answers)).0)
    }

    fn sort_out<'a>(
        &self,
        answers: impl Iterator<Item = (&'a ObjectRef, Answer<Object>)>,
    ) -> (Vec<Object>, Vec<ObjectRef>) {
        let (mut found, mut absent) = (Vec::new(), Vec::new());
        for (name, answer) in answers {
            match answer {
                Answer::Given(object) => found.push(object),
                Answer::NotFound => absent.push(name.clone()),
                _ => self.note("you may not get this object", name.to_string(), None),
            }
        }
        (found, absent)
    }

    /// The end of what a container wrote in its current or its previous run.
    pub async fn log(&self, pod: &str, container: &str, previous: bool) -> String {
        let reason = match self.server.log(pod, container, previous).await {
            Answer::Given(log) => return log,
            Answer::NotFound => return String::new(),
            Answer::Forbidden => "you may not read its log",
            Answer::Unavailable => "its node does not hand out its log",
        };
        self.note(reason, format!("container {container}"), None);
        String::new()
    }

    /// What could not be read.
    pub fn finish(self) -> Vec<Unchecked> {
        self.unchecked.take().into_iter().collect()
    }

    async fn pages(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
    ) -> anyhow::Result<Answer<Vec<Object>>> {
        let answer = self.server.list(kind, namespace).await?;
        if matches!(answer, Answer::Given(_)) {
            self.listed.borrow_mut().insert(kind.resource.kind.clone());
        }
        Ok(answer)
    }

    fn settle(
        &self,
        kind: &Kind,
        answer: Answer<Vec<Object>>,
        part: Option<String>,
    ) -> Vec<Object> {
        let name = kind.resource.kind.clone();
        match answer {
            Answer::Given(objects) => return objects,
            Answer::NotFound => {}
            Answer::Forbidden => self.note("you may not list this kind", name, part),
            Answer::Unavailable => self.note("the API server fails to list this kind", name, part),
        }
        Vec::new()
    }

    pub(super) fn note(&self, reason: &str, object: String, part: Option<String>) {
        self.unchecked.borrow_mut().insert(Unchecked {
            reason: reason.to_owned(),
            file: PLACE.to_owned(),
            line: None,
            object: Some(object),
            parts: part.into_iter().collect(),
        });
    }
}
