//! Counts the YAML parser's events in the given files, and keeps nothing. The baseline of `cargo xtask bench check`.

use std::error::Error;

use granit_parser::Parser;

fn main() -> Result<(), Box<dyn Error>> {
    let mut events = 0_u64;
    for path in std::env::args_os().skip(1) {
        let text = std::fs::read_to_string(path)?;
        for event in Parser::new_from_str_with_options(
            &text,
            granit_parser::options! { emit_comments: false },
        ) {
            event?;
            events += 1;
        }
    }
    println!("{events}");
    Ok(())
}
