//! Fuzz targets. `cargo test` replays their seeds and regression inputs; `cargo xtask fuzz` runs them under libFuzzer.
//!
//! A target is a function that returns a [`Target`] and is listed in [`targets!`]. It stands among the tests of the code
//! that it fuzzes, in a crate whose root has `#![cfg_attr(all(test, fuzzing), no_main)]`, so that libFuzzer's `main` runs.

#![cfg_attr(all(test, fuzzing), no_main)]
#![expect(clippy::panic, clippy::missing_panics_doc, reason = "that is how a test fails")]

#[cfg(feature = "libfuzzer")]
#[doc(hidden)]
pub mod libfuzzer;
mod seeds;
mod target;

pub use self::{seeds::files, target::Target};

/// Makes each of these functions a test, `fuzz::NAME`, and a target for libFuzzer.
#[macro_export]
macro_rules! targets {
    ($($name:ident),+ $(,)?) => {
        mod fuzz {
            $(
                #[test]
                fn $name() {
                    super::$name().replay(stringify!($name));
                }

                #[cfg(fuzzing)]
                $crate::libfuzzer::submit!($crate::libfuzzer::Entry(stringify!($name), super::$name));
            )+
        }
    };
}
