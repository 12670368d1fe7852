//! Checks that crates depend on each other only in the order in which docs/architecture.md lists them.

#![cfg(test)]

use std::{collections::BTreeMap, process::Command};

use serde_json::Value;

const ARCHITECTURE: &str = include_str!("../../docs/architecture.md");

/// The first column of the table of crates, from the top.
fn documented() -> Vec<&'static str> {
    let (_, table) = ARCHITECTURE.split_once("| Crate |").unwrap();
    let rows = table.lines().skip(2).take_while(|line| line.starts_with('|'));
    rows.map(|row| row.split('`').nth(1).unwrap()).collect()
}

/// Each crate under `crates/` with all that it or its tests depend on. Ours are named as in the table.
fn dependencies() -> BTreeMap<String, Vec<String>> {
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--format-version=1", "--no-deps", "--offline"])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let crates = format!("{}/crates/", metadata["workspace_root"].as_str().unwrap());

    let name = |package: &Value| {
        package["name"].as_str().unwrap().trim_start_matches("portwarden-").to_owned()
    };
    let packages = metadata["packages"].as_array().unwrap().iter();
    packages
        .filter(|package| package["manifest_path"].as_str().unwrap().starts_with(&crates))
        .map(|package| {
            (name(package), package["dependencies"].as_array().unwrap().iter().map(name).collect())
        })
        .collect()
}

#[test]
fn the_table_lists_every_crate() {
    let mut documented = documented();
    documented.sort_unstable();
    assert_eq!(documented, dependencies().into_keys().collect::<Vec<_>>());
}

#[test]
fn each_crate_uses_only_those_above_it() {
    let (documented, dependencies) = (documented(), dependencies());
    for (place, name) in documented.iter().enumerate() {
        for below in &documented[place..] {
            assert!(!dependencies[*name].iter().any(|used| used == below), "{name} uses {below}");
        }
    }
}

#[test]
fn the_rules_need_no_kubernetes_types_or_runtime() {
    let dependencies = dependencies();
    for name in ["model", "manifest", "check"] {
        for heavy in ["k8s-openapi", "kube", "tokio"] {
            assert!(!dependencies[name].iter().any(|used| used == heavy), "{name} uses {heavy}");
        }
    }
}

#[test]
fn few_files_outside_the_product_crates_name_a_product() {
    let others = [":!crates/victoriametrics", ":!crates/redpanda", ":!*/tests/*", ":!e2e"];
    let output = Command::new("git")
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
        .args([
            "grep",
            "--files-with-matches",
            "--ignore-case",
            "-E",
            "victoria|redpanda",
            "--",
            "*.rs",
        ])
        .args(others)
        .output()
        .unwrap();
    let files = String::from_utf8(output.stdout).unwrap();
    assert!((1..=8).contains(&files.lines().count()), "{files}");
}
