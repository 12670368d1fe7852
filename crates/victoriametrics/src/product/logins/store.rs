//! The Secrets that hold one VMAuth's config.
//!
//! A large config is cut into chunks, which cannot be written at once. So the new chunks go to a journal first, and
//! whenever the operator stops, either the journal or the config itself is whole.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use kube::ResourceExt;
use portwarden_model::{ObjectRef, names::CREDENTIALS_ANNOTATION};
use portwarden_plan::{Action, Halt, Owner, Snapshot, Write, all, all_flat};
use serde_json::{Value, json};

use crate::{
    auth_secret_name,
    config::{AUTH_FILE, PublishedUsers},
    config_secret_name,
};

/// One Secret's share of the compressed config.
pub(super) struct Chunk {
    secret: ObjectRef,
    key: String,
    bytes: Vec<u8>,
    /// The users' certificates, which follow the last chunk.
    beside: Files,
    /// That of the Secret, if it exists and is ours.
    uid: Option<String>,
}

impl Chunk {
    pub fn bytes_beside(&self) -> usize {
        self.beside.values().map(Vec::len).sum()
    }
}

type Files = BTreeMap<String, Vec<u8>>;

fn is_config(key: &str) -> bool {
    key.strip_prefix(AUTH_FILE).is_some_and(|rest| rest.starts_with(".gz"))
}

pub(super) fn config_parts(files: &Files) -> Vec<Vec<u8>> {
    files.iter().filter(|(key, _)| is_config(key)).map(|(_, bytes)| bytes.clone()).collect()
}

pub(super) struct Store<'a> {
    pub api: &'a Snapshot,
    pub owner: &'a Owner<'a>,
    /// For a Secret that must be recreated.
    pub labels: Option<&'a BTreeMap<String, String>>,
}

type Opened = (Vec<Chunk>, Option<PublishedUsers>, Vec<Write>);

impl Store<'_> {
    /// Reads the config. If a replacement was cut short, the writes finish it.
    pub fn open(&self) -> Result<Opened, Halt> {
        let (mut chunks, mut bytes) = (Vec::new(), Vec::new());
        for secret in self.secrets() {
            let Some(chunk) = self.read(secret)? else { break };
            bytes.push(chunk.bytes.clone());
            chunks.push(chunk);
            // A config that has shrunk leaves its further Secrets behind until its pods have rolled.
            if let Some(published) = PublishedUsers::unpack(&bytes) {
                return Ok((chunks, Some(published), Vec::new()));
            }
        }
        let journal = all_flat(chunks.iter().map(|chunk| self.read(journal_of(chunk))))?;
        let journal: Vec<_> = journal.into_iter().map(|entry| entry.bytes).collect();
        let published = PublishedUsers::unpack(&journal);
        let writes = if published.is_some() { self.commit(&chunks, &journal) } else { Vec::new() };
        Ok((chunks, published, writes))
    }

    /// Where these keys of a config belong.
    pub fn places_for(&self, files: Files) -> Result<Vec<Chunk>, Halt> {
        let (config, others): (Files, Files) =
            files.into_iter().partition(|(key, _)| is_config(key));
        let mut chunks = all(self.secrets().zip(config).map(|(secret, (key, bytes))| {
            let own = self.api.get(&secret)?.filter(|live| self.owner.controls(live));
            Ok(Chunk {
                uid: own.and_then(ResourceExt::uid),
                secret,
                key,
                bytes,
                beside: Files::new(),
            })
        }))?;
        if let Some(last) = chunks.last_mut() {
            last.beside = others;
        }
        Ok(chunks)
    }

    pub fn replace(&self, chunks: &[Chunk], revised: &[Vec<u8>]) -> Result<Vec<Write>, Halt> {
        let journalled = chunks.iter().zip(revised).filter(|_| chunks.len() > 1);
        let journal = all(journalled.map(|(chunk, bytes)| {
            let entry = journal_of(chunk);
            let metadata = json!({"name": entry.name, "ownerReferences": [self.owner.reference()]});
            let action = Action::Apply(secret(&metadata, chunk, bytes));
            Ok(Write::to(&entry, self.api.get(&entry)?, action))
        }))?;
        Ok([journal, self.commit(chunks, revised)].concat())
    }

    fn commit(&self, chunks: &[Chunk], revised: &[Vec<u8>]) -> Vec<Write> {
        let writes = chunks.iter().zip(revised).map(|(chunk, bytes)| {
            let action = match chunk.uid {
                Some(_) => Action::Merge(json!({"data": {&chunk.key: ByteString(bytes.clone())}})),
                None => Action::Apply(self.recreated(chunk, bytes)),
            };
            Write { object: chunk.secret.clone(), uid: chunk.uid.clone(), action }
        });
        let journalled = chunks.iter().filter(|_| chunks.len() > 1);
        writes
            .chain(journalled.map(|chunk| Write::to(&journal_of(chunk), None, Action::Delete)))
            .collect()
    }

    fn recreated(&self, chunk: &Chunk, bytes: &[u8]) -> Value {
        let metadata = json!({
            "name": chunk.secret.name,
            "namespace": chunk.secret.namespace,
            "labels": self.labels,
            "annotations": {CREDENTIALS_ANNOTATION: "true"},
        });
        let mut secret = secret(&metadata, chunk, bytes);
        for (key, bytes) in &chunk.beside {
            secret["data"][key] = json!(ByteString(bytes.clone()));
        }
        self.owner.mark(&mut secret);
        secret
    }

    fn secrets(&self) -> impl Iterator<Item = ObjectRef> {
        let first = auth_secret_name(&self.owner.id.name);
        (0..usize::MAX)
            .map(move |index| self.owner.id.sibling("Secret", &config_secret_name(&first, index)))
    }

    fn read(&self, secret: ObjectRef) -> Result<Option<Chunk>, Halt> {
        let Some(live) = self.api.get(&secret)? else { return Ok(None) };
        let is_ours = live.owner_references().iter().any(|owner| owner.uid == self.owner.uid());
        let data = self.api.contents(&secret)?.unwrap_or_default().data.into_iter();
        let (mut config, beside): (Files, Files) = data.partition(|(key, _)| is_config(key));
        let found = config.pop_first().filter(|_| is_ours);
        Ok(found.map(|(key, bytes)| Chunk { secret, key, bytes, beside, uid: live.uid() }))
    }
}

fn secret(metadata: &Value, chunk: &Chunk, bytes: &[u8]) -> Value {
    let data = json!({&chunk.key: ByteString(bytes.to_vec())});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data})
}

/// No VMAuth has a dot in its name, as its Service could not.
fn journal_of(chunk: &Chunk) -> ObjectRef {
    chunk.secret.sibling("Secret", &format!("{}.next", chunk.secret.name))
}
