//! Gives libFuzzer the target that `FUZZ_TARGET` names, and writes its seeds to the directory `FUZZ_CORPUS`.
//!
//! Without those variables, it lists the targets of this binary.

use std::{env, fs, path::Path, process, sync::LazyLock};

pub use inventory::submit;

use crate::Target;

pub struct Entry(pub &'static str, pub fn() -> Target);

inventory::collect!(Entry);

static CHOSEN: LazyLock<Target> = LazyLock::new(choose);

libfuzzer_sys::fuzz_target!(init: LazyLock::force(&CHOSEN), |input: &[u8]| (CHOSEN.check)(input));

fn choose() -> Target {
    let name = env::var("FUZZ_TARGET").unwrap_or_default();
    let entry = inventory::iter::<Entry>().find(|entry| entry.0 == name);
    let (Some(Entry(_, make)), Some(corpus)) = (entry, env::var_os("FUZZ_CORPUS")) else {
        inventory::iter::<Entry>().for_each(|Entry(name, _)| println!("{name}"));
        process::exit(0);
    };
    let target = make();
    for (index, seed) in target.seeds.iter().enumerate() {
        let path = Path::new(&corpus).join(format!("seed-{index}"));
        fs::write(&path, seed).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    }
    target
}
