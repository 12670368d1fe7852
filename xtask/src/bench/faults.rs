//! How many faults `portwarden check` catches when one port at a time is changed in working manifests.

mod changes;
mod objects;
mod settings;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use portwarden_manifest::Source;
use portwarden_model::SourceId;
use serde_json::Value;

use self::changes::{Change, Kind};
use crate::cargo::{CLUSTER_TESTS, debug_binary};
use crate::shell::{Run, command};

#[derive(clap::Args)]
pub struct Args {
    /// Working manifests; each file or directory is checked alone
    #[arg(required = true)]
    inputs: Vec<PathBuf>,
    /// The portwarden to measure [default: a debug build]
    #[arg(long)]
    binary: Option<PathBuf>,
    /// List the faults that are missed, and the other changes that raise an error
    #[arg(long)]
    list: bool,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    changes: u32,
    reported: u32,
    errors: u32,
}

/// A finding's rule, the line to change, and whether it is an error. A change moves no line.
type Verdict = (String, Option<u64>, bool);

pub fn run(args: &Args) -> Result<()> {
    let binary = match &args.binary {
        Some(path) => fs::canonicalize(path)?,
        None => debug_binary(&CLUSTER_TESTS)?,
    };
    let mut faults = BTreeMap::<Kind, Tally>::new();
    let (mut all, mut others) = (Tally::default(), Tally::default());
    for input in &args.inputs {
        let text = read(input).with_context(|| format!("cannot read {}", input.display()))?;
        let source = Source::decode(SourceId(0), "input", text.as_bytes())?;
        let text = source.text();
        let before = check(&binary, text).with_context(|| input.display().to_string())?;
        let unused =
            (23_456..30_000).map(|port: u16| port.to_string()).find(|port| !text.contains(port));
        let unused = unused.context("the input uses every port")?;
        for Change { range, kind, is_name, breaks } in changes::find(&source.read().objects) {
            let mut changed = text.to_string();
            changed.replace_range(range.clone(), if is_name { "renamed" } else { &unused });
            let after = check(&binary, &changed)?;
            let worst = after.difference(&before).map(|(.., is_error)| *is_error).max();
            if breaks {
                faults.entry(kind).or_default().add(worst);
                all.add(worst);
            } else {
                others.add(worst);
            }
            if args.list && worst == if breaks { None } else { Some(true) } {
                let line = source.position(range.start.try_into()?).line;
                let quoted =
                    source.line(line).and_then(|range| text.get(range)).unwrap_or_default();
                let verdict = if breaks { "missed" } else { "error" };
                println!("{verdict}: {}:{line}: {kind:?}: {:.100}", input.display(), quoted.trim());
            }
        }
    }
    ensure!(all.changes > 0, "no change to these manifests breaks anything");
    println!("{:24} {:>7} {:>8} {:>6} {:>9}", "", "changes", "reported", "share", "as errors");
    for (kind, tally) in faults {
        tally.show(kind.label());
    }
    all.show("all that break");
    others.show("not known to break");
    Ok(())
}

impl Tally {
    fn add(&mut self, is_error: Option<bool>) {
        self.changes += 1;
        self.reported += u32::from(is_error.is_some());
        self.errors += u32::from(is_error == Some(true));
    }

    fn show(self, label: &str) {
        let Self { changes, reported, errors } = self;
        let share = 100.0 * f64::from(reported) / f64::from(changes.max(1));
        println!("{label:24} {changes:7} {reported:8} {share:5.1}% {errors:9}");
    }
}

/// A file, or the YAML files below a directory as one stream.
fn read(path: &Path) -> Result<String> {
    if !path.is_dir() {
        return Ok(fs::read_to_string(path)?);
    }
    let paths = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
    let paths: BTreeSet<_> = paths.collect::<Result<_>>()?;
    let is_yaml =
        |path: &Path| path.extension().is_some_and(|suffix| suffix == "yaml" || suffix == "yml");
    let texts = paths.iter().filter(|path| path.is_dir() || is_yaml(path)).map(|path| read(path));
    Ok(texts.collect::<Result<Vec<_>>>()?.join("\n---\n"))
}

fn check(binary: &Path, manifests: &str) -> Result<BTreeSet<Verdict>> {
    let report = command(binary)
        .args(["check", "--format=json", "--fail-on=never", "-"])
        .env("RAYON_NUM_THREADS", "1")
        .input(manifests)?
        .read()?;
    let report: Value = serde_json::from_str(&report)?;
    let verdict = |finding: &Value| {
        let rule = finding["rule"].as_str().unwrap_or_default().to_owned();
        (rule, finding["locations"][0]["line"].as_u64(), finding["severity"] == "error")
    };
    Ok(report["findings"].as_array().context("no findings")?.iter().map(verdict).collect())
}
