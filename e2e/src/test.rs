use std::cell::RefCell;
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use kube::api::{DeleteParams, ListParams, PostParams};
use serde_json::json;

use crate::api::{RUNTIME, api};
use crate::turn::Turn;
use crate::{Namespace, Run, cluster, operator, text};

/// Differs from run to run, as the last run's namespaces and pods may still be on their way out.
static RUN: LazyLock<u64> =
    LazyLock::new(|| SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs());

/// One test's turn on the cluster and its own [`Namespace`], to which it dereferences.
///
/// When dropped it deletes the namespace, unless `E2E_KEEP` is set. If the test failed, it first prints what was there.
pub struct Test {
    namespace: Namespace,
    undo: RefCell<Vec<Box<dyn FnOnce()>>>,
    _turn: Turn,
}

impl Test {
    /// Starts a test that keeps to its namespace and its [ports](Self::port), so that others can run beside it.
    pub fn start() -> Self {
        Self::with(Turn::shared())
    }

    /// Starts a test that disturbs the whole cluster, once no other is running.
    pub fn start_alone() -> Self {
        Self::with(Turn::alone())
    }

    fn with(turn: Turn) -> Self {
        let test = Self { namespace: create_namespace(), undo: RefCell::default(), _turn: turn };
        test.remove_later(test.namespace.clone());
        test
    }

    /// A further fresh namespace, which is also deleted with the test.
    pub fn second_namespace(&self) -> Namespace {
        let namespace = create_namespace();
        self.remove_later(namespace.clone());
        namespace
    }

    /// A host port that no other test has. It is below the ranges of node ports and of ephemeral ports.
    pub fn port(&self) -> u16 {
        static TAKEN: AtomicU16 = AtomicU16::new(0);
        let first = 20_000 + u16::try_from(*RUN % 37).unwrap_or_default() * 250;
        first + TAKEN.fetch_add(1, Ordering::Relaxed)
    }

    /// Runs this when the test ends, pass or fail, last first: for what deleting the namespace does not undo.
    pub fn defer(&self, undo: impl FnOnce() + 'static) {
        self.undo.borrow_mut().push(Box::new(undo));
    }

    /// Freezes kube-controller-manager until [`Self::resume_controllers`] or the end of the test, which must run alone.
    pub fn pause_controllers(&self) {
        self.defer(|| _ = cluster::script(["resume"]).read());
        cluster::script(["pause"]).read();
    }

    /// Resumes kube-controller-manager.
    pub fn resume_controllers(&self) {
        cluster::script(["resume"]).read();
    }

    fn remove_later(&self, namespace: Namespace) {
        if std::env::var_os("E2E_KEEP").is_none() {
            self.defer(move || {
                remove_namespace(namespace.name()).expect("the namespace to be deleted");
            });
        }
    }
}

fn create_namespace() -> Namespace {
    let namespace = Namespace::new(&namespace_name());
    let object =
        json!({"metadata": {"name": namespace.name(), "labels": {"test-cluster/e2e": ""}}});
    let object = serde_json::from_value(object).expect("a Namespace");
    let namespaces = api("", "namespaces").expect("the API server");
    RUNTIME.block_on(namespaces.create(&PostParams::default(), &object)).expect("a new namespace");
    namespace.until("serviceaccount/default", "exists", |_| true);
    namespace
}

fn remove_namespace(name: &str) -> Result<()> {
    RUNTIME.block_on(api("", "namespaces")?.delete(name, &DeleteParams::default()))?;
    let at_once = DeleteParams::default().grace_period(1);
    RUNTIME.block_on(api(name, "pods")?.delete_collection(&at_once, &ListParams::default()))?;
    Ok(())
}

/// The test's own name, which the test runner gives to its thread, made unique.
fn namespace_name() -> String {
    static STARTED: AtomicU16 = AtomicU16::new(0);
    let thread = std::thread::current();
    let function = thread.name().and_then(|name| name.rsplit(':').next()).unwrap_or("test");
    let stem: String = function
        .chars()
        .take(40)
        .map(|c| if c.is_ascii_alphanumeric() { c } else { '-' })
        .collect();
    format!("{stem}-{}-{}", *RUN % 100_000, STARTED.fetch_add(1, Ordering::Relaxed))
}

impl Namespace {
    /// Prints what helps to understand a failure here.
    pub fn report(&self) {
        let show = |output: Result<String>| {
            println!("{}", output.unwrap_or_else(|error| error.to_string()));
        };
        println!("---- namespace {} ----", self.name());
        show(self.kubectl(["get", "all", "--output=wide"]).try_read());
        show(self.kubectl(["events"]).try_read());
        for pod in self.pods("") {
            let logs =
                ["logs", &pod.name, "--all-containers", "--prefix", "--ignore-errors", "--tail=10"];
            show(self.kubectl(logs).try_read());
        }
        let log = operator::namespace()
            .kubectl(["logs", "deployment/portwarden", "--tail=2000"])
            .try_read();
        let about_this: Vec<_> = log
            .iter()
            .flat_map(|log| log.lines())
            .filter(|line| line.contains(self.name()))
            .collect();
        println!("{}", about_this[about_this.len().saturating_sub(20)..].join("\n"));
        for workload in self.list("workloads", "") {
            println!("workload/{}: {:#}", text(&workload["metadata"]["name"]), workload["status"]);
        }
    }
}

impl Deref for Test {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        &self.namespace
    }
}

impl Drop for Test {
    fn drop(&mut self) {
        // A second panic that left this function would abort all the other tests.
        let failed = std::thread::panicking();
        if failed {
            _ = catch_unwind(AssertUnwindSafe(|| self.report()));
        }
        let undone = self
            .undo
            .take()
            .into_iter()
            .rev()
            .map(|undo| catch_unwind(AssertUnwindSafe(undo)).is_ok());
        let all_undone = undone.fold(true, |all, one| all & one);
        assert!(failed || all_undone, "the test could not clean up after itself");
    }
}
