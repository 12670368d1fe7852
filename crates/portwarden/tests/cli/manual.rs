//! The manual's examples, as far as they need no cluster.

mod fragments;
mod resources;
mod rules;

use portwarden_manual::{Block, Kind, Page, Reader};
use serde_json::Value;

use crate::support::{NONE, Project};

pub fn reader(page: &Page) -> Reader {
    Reader::of(page).with(env!("CARGO_BIN_EXE_portwarden"))
}

pub fn blocks(kind: Kind) -> Vec<Block> {
    let all = Page::all().into_iter().flat_map(|page| page.blocks);
    all.filter(|block| block.kind() == kind).collect()
}

pub fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

#[test]
fn every_command_ends_as_its_page_says() {
    for page in Page::all() {
        let reader = reader(&page);
        for block in page.blocks.iter().filter(|block| block.kind() == Kind::Commands) {
            reader.follow(block);
        }
    }
}

#[test]
fn a_command_that_is_not_run_has_only_options_that_exist() {
    let reader = reader(&Page::default());
    for step in blocks(Kind::NotRun).iter().flat_map(Block::steps) {
        let first = step.words().split('|').next().unwrap();
        if first.starts_with("portwarden ") {
            // An unknown option is refused before `--help` is seen.
            reader.shell(&format!("{first} --help"));
        }
    }
}

#[test]
fn every_object_passes_check() {
    for block in blocks(Kind::Objects) {
        let run = Project::new(&[]).pipe(&block.text, "check - --format=json");
        assert_eq!(run.findings(), NONE, "{}: {}", block.place(), run.stdout);
        assert_eq!(run.unchecked(), NONE, "{}", block.place());
    }
}

#[test]
fn every_config_is_accepted() {
    for block in blocks(Kind::Config) {
        if let Err(error) = portwarden_engine::Config::parse(&block.text) {
            panic!("{}: {error}; if it is no portwarden.toml, fence it as `text`", block.place());
        }
    }
}
