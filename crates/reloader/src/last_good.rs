//! What a `Workload`'s pods last accepted, as the operator keeps it for the pods to come. Pure.
//!
//! It is one archive, cut into chunks that each fit a Secret. The archive's checksum shows chunks that do not belong
//! together.

use std::{
    collections::BTreeMap,
    io::{BufReader, Read},
    sync::Arc,
};

use flate2::{
    Compression,
    bufread::{GzDecoder, GzEncoder},
};
use serde::{Deserialize, Serialize};

use crate::{
    config::Config,
    report::{Digest, Report, ReportKey},
};

/// A Secret holds 1 MiB, and the first has the report key as well.
const CHUNK_BYTES: usize = (1 << 20) - 1024;
const MAX_UNPACKED_BYTES: u64 = 64 << 20;
const ENTRY_PREFIX: &str = "last-good-";
/// The name of the part that is the config itself. No volume can have it.
pub const CONFIG: &str = "";

/// The config and each copied volume, by name. It has no `Debug`, so that it cannot reach a log.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LastGood(BTreeMap<String, Part>);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Part {
    accepted: Arc<Config>,
    rejected: Option<Rejected>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Rejected {
    content: Digest,
    /// Those of the pod that rejected it. For a pod with others it may be just the right config.
    ports: Vec<u16>,
}

impl LastGood {
    /// Records what a pod's `report` says of the `current` content of each part.
    #[must_use]
    pub fn updated(
        &self,
        current: impl IntoIterator<Item = (String, BTreeMap<String, Vec<u8>>)>,
        report: &Report,
        key: &ReportKey,
    ) -> Self {
        let parts = current.into_iter().filter_map(|(name, files)| {
            let content: Config = files.into_iter().collect();
            let (digest, hash) = (content.digest(), key.hash(content.digest()));
            let (running, rejected) = if name == CONFIG {
                (report.running, report.rejected.as_ref())
            } else {
                (report.volumes.get(&name).copied(), report.rejected_volumes.get(&name))
            };
            if running == Some(hash) {
                return Some((name, Part { accepted: Arc::new(content), rejected: None }));
            }
            let mut part = self.0.get(&name)?.clone();
            // What another pod accepted, perhaps with a newer program, stays good.
            if rejected.is_some_and(|problem| problem.hash == hash)
                && part.accepted.digest() != digest
            {
                part.rejected = Some(Rejected { content: digest, ports: report.ports.clone() });
            }
            Some((name, part))
        });
        Self(parts.collect())
    }

    /// Each chunk with its entry's name, one for each Secret.
    pub fn chunks(&self) -> Vec<(String, Vec<u8>)> {
        // Neither can fail: the keys are strings, and it all stays in memory.
        let json = serde_json::to_vec(self).unwrap_or_default();
        let mut archive = Vec::new();
        GzEncoder::new(json.as_slice(), Compression::default()).read_to_end(&mut archive).ok();
        let numbered = archive.chunks(CHUNK_BYTES).enumerate();
        numbered
            .map(|(index, chunk)| (format!("{ENTRY_PREFIX}{index:03}"), chunk.to_vec()))
            .collect()
    }

    /// From the entries of those Secrets. Empty if they hold no whole archive.
    pub fn from_entries<'a>(entries: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Self {
        let chunks: BTreeMap<_, _> =
            entries.into_iter().filter(|(name, _)| name.starts_with(ENTRY_PREFIX)).collect();
        let archive = chunks.into_values().collect::<Vec<_>>().concat();
        let json = GzDecoder::new(archive.as_slice()).take(MAX_UNPACKED_BYTES);
        serde_json::from_reader(BufReader::new(json)).unwrap_or_default()
    }

    /// The keys of the config that a pod last accepted.
    pub fn config(&self) -> Option<BTreeMap<String, Vec<u8>>> {
        let entries = self.accepted(CONFIG)?.entries();
        Some(entries.map(|(key, value)| (key.to_owned(), value.to_vec())).collect())
    }

    pub(crate) fn accepted(&self, name: &str) -> Option<&Arc<Config>> {
        self.0.get(name).map(|part| &part.accepted)
    }

    /// Whether a pod that listens on the same `ports` rejected this content.
    pub(crate) fn has_rejected(&self, name: &str, content: Digest, ports: &[u16]) -> bool {
        let rejected = self.0.get(name).and_then(|part| part.rejected.as_ref());
        rejected.is_some_and(|rejected| rejected.content == content && rejected.ports == ports)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::Problem;

    const KEY: &ReportKey = &ReportKey::TEST;

    fn digest(content: impl AsRef<[u8]>) -> Digest {
        Digest::of([("file", content)])
    }

    fn after(before: &LastGood, current: &[u8], running: &[u8], rejected: &[u8]) -> LastGood {
        let report = Report {
            running: Some(KEY.hash(digest(running))),
            rejected: Some(Problem::new(KEY.hash(digest(rejected)), "no")),
            ports: vec![80],
            ..Report::default()
        };
        let files = [("file".to_owned(), current.to_vec())].into();
        before.updated([(CONFIG.to_owned(), files)], &report, KEY)
    }

    fn accepted(last_good: &LastGood) -> Option<Digest> {
        last_good.accepted(CONFIG).map(|config| config.digest())
    }

    #[test]
    fn only_what_a_pod_runs_is_kept() {
        let empty = LastGood::default();
        assert_eq!(accepted(&after(&empty, b"b", b"a", b"")), None);
        let kept = after(&empty, b"a", b"a", b"");
        assert_eq!(accepted(&after(&kept, b"b", b"a", b"")), Some(digest("a")));
        assert_eq!(accepted(&after(&kept, b"b", b"a", b"b")), Some(digest("a")));
    }

    #[test]
    fn a_rejection_holds_for_that_content_on_those_ports_until_a_pod_accepts_it() {
        let kept = after(&after(&LastGood::default(), b"a", b"a", b""), b"b", b"a", b"b");
        assert!(kept.has_rejected(CONFIG, digest("b"), &[80]));
        assert!(!kept.has_rejected(CONFIG, digest("b"), &[81]));
        assert!(!kept.has_rejected(CONFIG, digest("c"), &[80]));

        let upgraded = after(&kept, b"b", b"b", b"");
        let old_pod_again = after(&upgraded, b"b", b"a", b"b");
        assert_eq!(accepted(&old_pod_again), Some(digest("b")));
        assert!(!old_pod_again.has_rejected(CONFIG, digest("b"), &[80]));
    }

    #[test]
    fn a_full_secret_of_noise_takes_two_chunks_and_needs_both() {
        let noise = |block: u32| {
            sha2::Digest::finalize(<sha2::Sha256 as sha2::Digest>::new_with_prefix(
                block.to_be_bytes(),
            ))
        };
        let content: Vec<u8> = (0..1 << 15).flat_map(noise).collect();
        let chunks = after(&LastGood::default(), &content, &content, b"").chunks();
        assert_eq!(chunks.len(), 2);
        let read = |chunks: &[(String, Vec<u8>)]| {
            let entries =
                chunks.iter().rev().map(|(name, chunk)| (name.as_str(), chunk.as_slice()));
            accepted(&LastGood::from_entries(entries.chain([("key", b"other".as_slice())])))
        };
        assert_eq!(read(&chunks), Some(digest(&content)));
        assert_eq!(read(&chunks[..1]), None);
    }
}
