//! The manual's commands that need a cluster, run as written.

use std::thread;

use portwarden_e2e::cluster::{self, CONTROL_PLANE};
use portwarden_e2e::{Namespace, Run, Test, eventually, operator, portwarden};
use portwarden_manual::{Block, Kind, Page, Reader};
use serde_json::json;

use crate::fixtures::{install_operator, web};

/// These pages install Portwarden, each on top of what the previous one left.
const INSTALLING: [&str; 4] =
    ["docs/install.md", "docs/nodes.md", "docs/redpanda-cluster.md", "docs/victoriametrics.md"];
/// That example's own test follows this page.
pub const TWO_AGENTS: &str = "examples/two-agents/README.md";
/// So does the test of that part.
pub const NODE_NETWORK: &str = "docs/node-network.md";

fn for_the_cluster(page: &Page) -> impl Iterator<Item = &Block> {
    page.blocks.iter().filter(|block| block.kind() == Kind::ClusterCommands)
}

/// Sets up what a section assumes.
fn prepare(reader: &Reader, block: &Block) {
    let script = match (&*block.page, &*block.section) {
        ("docs/cluster.md", "Inspect a live cluster") => {
            "kubectl apply -f app.yaml; kubectl wait --for=condition=Ready --timeout=3m -f app.yaml"
        }
        ("docs/redpanda.md", "An installed release") => {
            "helm install redpanda ./chart --values=prod.yaml"
        }
        ("docs/redpanda-cluster.md", "Run Redpanda") => {
            "portwarden install --redpanda-crds | kubectl delete --timeout=3m -f -"
        }
        ("docs/rollouts.md", "Roll out StatefulSets") => {
            "kubectl apply -f set.yaml; kubectl rollout status --timeout=3m -f set.yaml"
        }
        ("docs/workload.md", "Without the operator") => {
            "kubectl delete --cascade=foreground --timeout=3m -f store.yaml"
        }
        ("docs/install.md", "Helm") => "kubectl delete --timeout=3m crd workloads.portwarden.dev",
        // Otherwise the new operator would wait for the Helm release's Lease to expire.
        ("docs/nodes.md", "See what is bound on nodes") => {
            "kubectl delete --ignore-not-found -n portwarden-system lease/portwarden"
        }
        ("docs/victoriametrics.md", "Run with the operator") => {
            "portwarden render monitoring/ | kubectl delete --timeout=3m -f -
            portwarden install --victoriametrics-crds | kubectl delete --timeout=3m -f -"
        }
        _ => return,
    };
    reader.shell(script);
}

fn tag(image: &str, name: &str) {
    for node in cluster::WORKERS.into_iter().chain([CONTROL_PLANE]) {
        let tag = ["ctr", "--namespace=k8s.io", "images", "tag", "--force", image, name];
        cluster::script(["exec", node]).args(tag).read();
    }
}

/// Gives the image the name that the pages use.
pub fn push_image() {
    let image = concat!("portwarden:", env!("CARGO_PKG_VERSION"));
    tag(&format!("docker.io/library/{image}"), &format!("registry.example/{image}"));
}

pub fn reader(page: &Page, namespace: &Namespace) -> Reader {
    let reader = Reader::of(page).with(portwarden([]).get_program());
    reader.write(".kube/config", &namespace.kubectl(["config", "view", "--flatten"]).read());
    reader.shell(&format!("kubectl config set-context --current --namespace={}", namespace.name()));
    reader
}

/// Follows a page with this namespace as the context's.
pub fn follow(page: &Page, namespace: &Namespace) {
    follow_as(&reader(page, namespace), page);
}

fn follow_as(reader: &Reader, page: &Page) {
    let mut section = "";
    for block in for_the_cluster(page) {
        if std::mem::replace(&mut section, &block.section) != block.section {
            prepare(reader, block);
        }
        for step in block.steps() {
            if step.is_shown() {
                // A session shows what the reader sees once the cluster has caught up.
                eventually("the page's output appears", || reader.run_step(block, &step));
            } else if step.words() == "portwarden check --cluster" {
                // Other tests make faults on purpose.
                let (status, printed) = reader.run(step.words());
                assert!(matches!(status, Some(0 | 1)) && printed.contains("Found"), "{printed}");
            } else if let Err(error) = reader.run_step(block, &step) {
                panic!(
                    "{error}\nIf it needs objects in the cluster, add them to `prepare` in {}.",
                    file!()
                );
            }
        }
    }
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn each_page_works_in_a_fresh_namespace() {
    for version in ["1", "2"] {
        tag("docker.io/local/busybox:1", &format!("docker.io/library/db:{version}"));
    }
    let mut pages = Page::all();
    pages.retain(|page| {
        ![TWO_AGENTS, NODE_NETWORK].contains(&&*page.name) && !INSTALLING.contains(&&*page.name)
    });
    pages.retain(|page| for_the_cluster(page).next().is_some());
    thread::scope(|scope| {
        for page in &pages {
            let installs =
                for_the_cluster(page).any(|block| block.text.contains("portwarden install"));
            assert!(!installs, "add {} to INSTALLING in {}", page.name, file!());
            let name = page.name.to_lowercase();
            let test = move || {
                let t = Test::start();
                follow_as(&reader(page, &t).in_namespace(t.name()), page);
            };
            thread::Builder::new().name(name).spawn_scoped(scope, test).unwrap();
        }
    });
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn the_pages_that_install_work_on_a_cluster_without_portwarden() {
    let t = Test::start_alone();
    let home = Namespace::new("default");
    push_image();
    let keeper = reader(&Page::default(), &home);
    keeper.shell(
        "portwarden install --uninstall --with redpanda,victoriametrics | kubectl delete --ignore-not-found -f -
        kubectl delete --timeout=3m crd workloads.portwarden.dev",
    );
    t.defer(move || {
        if thread::panicking() {
            operator::namespace().report();
            home.report();
        }
        keeper.shell(
            "portwarden install --victoriametrics-crds | kubectl apply --server-side --force-conflicts -f -
            portwarden install --redpanda-crds | kubectl apply --server-side --force-conflicts -f -
            kubectl delete --ignore-not-found -f examples/victoriametrics/two-agents.yaml",
        );
        install_operator(&[]);
        home.ready_pods("", 0);
    });
    for page in INSTALLING {
        follow(&Page::named(page), &Namespace::new("default"));
    }
}

/// The example of docs/contributing.md.
#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn scaling_adds_a_pod() {
    let t = Test::start();
    t.apply(&web("web", json!({})));
    t.condition("workload/web", "Ready", "True");
    t.patch("workload/web", json!({"spec": {"replicas": 2}}));
    t.ready_pods("portwarden.dev/workload=web", 2);
}
