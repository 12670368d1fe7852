//! One target's run. The same seed gives the same inputs.

use std::{
    collections::BTreeMap,
    fmt,
    time::{Duration, Instant},
};

use fastrand::Rng;

use crate::{
    catch::{Panic, catch},
    corpus::Corpus,
    shrink::shrink,
    text::TextMutator,
    tree::TreeMutator,
    watchdog::{self, Progress},
};

/// Far more than any input needs, even in a debug build on a busy machine.
const HANG: Duration = Duration::from_mins(1);

type Target = Box<dyn Fn(&[u8]) -> String + Send>;

pub(crate) struct Campaign {
    rng: Rng,
    seeds: Vec<Vec<u8>>,
    text: TextMutator,
    tree: Option<TreeMutator>,
}

#[derive(Default)]
pub(crate) struct Report {
    tried: u64,
    /// How many inputs joined the seeds.
    kept: usize,
    slowest: Duration,
    /// By the place that panicked: its message, and a small input that gets there.
    pub failures: BTreeMap<String, (String, Vec<u8>)>,
}

impl Campaign {
    pub(crate) fn new(seeds: Vec<Vec<u8>>, as_manifests: bool, seed: u64) -> Self {
        let tree = as_manifests.then(|| TreeMutator::new(&seeds));
        Self { rng: Rng::with_seed(seed), text: TextMutator::new(&seeds), tree, seeds }
    }

    pub(crate) fn run(self, inputs: u64, target: Target) -> Report {
        watchdog::watch(HANG, move |progress| self.search(inputs, &target, progress))
            .unwrap_or_else(|input| panic!("it hangs on\n{}", show(&input)))
    }

    fn search(mut self, inputs: u64, target: &Target, progress: &Progress) -> Report {
        let attempt = |input: &[u8]| {
            progress.begin(input);
            catch(|| target(input))
        };
        let (mut report, mut corpus) = (Report::default(), Corpus::default());
        for seed in &self.seeds {
            let outcome = attempt(seed).map_err(|panic| report.fail(panic, seed, &attempt));
            corpus.plant(seed, &outcome.unwrap_or_default());
        }
        for _ in 0..inputs {
            let input = self.mutate(&corpus);
            let start = Instant::now();
            let outcome = attempt(&input);
            report.slowest = report.slowest.max(start.elapsed());
            report.tried += 1;
            match outcome {
                Ok(outcome) => report.kept += usize::from(corpus.offer(input, &outcome)),
                Err(panic) => report.fail(panic, &input, &attempt),
            }
        }
        report
    }

    fn mutate(&mut self, corpus: &Corpus) -> Vec<u8> {
        let rng = &mut self.rng;
        let (parent, mate) = (corpus.pick(rng), corpus.pick(rng));
        // Most changes to the text of a manifest leave nothing for the later stages to read.
        let tree = self.tree.as_ref().filter(|_| rng.u8(..8) > 0);
        match tree.and_then(|tree| tree.mutate(parent, mate, &self.text, rng)) {
            Some(input) if rng.u8(..8) > 0 => input,
            Some(input) => self.text.mutate(&input, mate, rng),
            None => self.text.mutate(parent, mate, rng),
        }
    }
}

impl Report {
    fn fail(
        &mut self,
        panic: Panic,
        input: &[u8],
        attempt: &dyn Fn(&[u8]) -> Result<String, Panic>,
    ) {
        self.failures.entry(panic.place.clone()).or_insert_with(|| {
            let fails_alike =
                |input: &[u8]| attempt(input).is_err_and(|it| it.place == panic.place);
            let input = shrink(input, &fails_alike);
            (attempt(&input).err().unwrap_or(panic).message, input)
        });
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { tried, kept, slowest, failures } = self;
        write!(
            f,
            "{tried} inputs, {kept} kept, {} failures, slowest {slowest:.0?}",
            failures.len()
        )?;
        failures.iter().try_for_each(|(place, (message, input))| {
            write!(f, "\n\npanic at {place}: {message}\non\n{}", show(input))
        })
    }
}

/// As it is if it can be copied from a terminal, and else as a Rust literal.
fn show(input: &[u8]) -> String {
    if input.iter().all(|byte| matches!(byte, b'\n' | b' '..=b'~')) {
        String::from_utf8_lossy(input).into_owned()
    } else {
        format!("b\"{}\"", input.escape_ascii())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn search(seed: u64) -> Report {
        let target = |input: &[u8]| {
            assert!(!input.windows(2).any(|pair| pair == b"{{"), "planted");
            format!("{:?}", str::from_utf8(input).map(str::parse::<u8>))
        };
        Campaign::new(vec![b"listen { 80 }".into()], false, seed).run(2_000, Box::new(target))
    }

    #[test]
    fn a_planted_fault_is_found_once_and_shrunk() {
        let failures: Vec<_> = search(0).failures.into_values().collect();
        assert_eq!(failures, [("planted".to_owned(), b"{{".to_vec())]);
    }

    #[test]
    fn the_seed_decides_the_inputs() {
        let inputs = |seed| {
            let (sender, receiver) = std::sync::mpsc::channel();
            let target = move |input: &[u8]| format!("{:?}", sender.send(input.to_vec()));
            Campaign::new(crate::files("examples"), true, seed).run(50, Box::new(target));
            receiver.into_iter().collect::<Vec<_>>()
        };
        assert_eq!(inputs(1), inputs(1));
        assert_ne!(inputs(1), inputs(2));
    }
}
