//! The text of an argument or a variable, as the kubelet and then the program expand it.

use super::SHARD;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Piece<'a> {
    Text(&'a str),
    /// `$(NAME)` for the kubelet, or `%{NAME}` for the program.
    Variable {
        name: &'a str,
        written: &'a str,
    },
    Shard,
}

/// `is_variable` tells a reference from text that only looks like one.
pub(super) fn pieces(mut text: &str, is_variable: impl Fn(&str) -> bool) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    while let Some(first) = text.chars().next() {
        let reference = [("$(", ')'), ("%{", '}')]
            .into_iter()
            .find_map(|(open, close)| Some(text.strip_prefix(open)?.split_once(close)?.0))
            .filter(|name| is_variable(name));
        let length = match reference {
            Some(name) => name.len() + "$()".len(),
            None if text.starts_with(SHARD) => SHARD.len(),
            None if text.starts_with("$$") => "$$".len(),
            None if matches!(first, '$' | '%') => 1,
            None => text.find(['$', '%']).unwrap_or(text.len()),
        };
        let (written, rest) = text.split_at(length);
        pieces.push(match (reference, written) {
            (Some(name), _) => Piece::Variable { name, written },
            (None, SHARD) => Piece::Shard,
            (None, "$$") => Piece::Text("$"),
            (None, _) => Piece::Text(written),
        });
        text = rest;
    }
    pieces
}

/// The variable from which `-envflag.enable` reads a flag.
pub(super) fn flag_variable(args: &[String], flag: &str) -> String {
    format!("{}{}", last_value(args, "envflag.prefix").unwrap_or_default(), flag.replace('.', "_"))
}

/// The name and value of `-name=value`.
pub(super) fn split_flag(argument: &str) -> Option<(&str, &str)> {
    let (name, value) = argument.strip_prefix('-')?.trim_start_matches('-').split_once('=')?;
    (!name.contains(char::is_whitespace)).then_some((name, value))
}

pub(super) fn last_value<'a>(args: &'a [String], flag: &str) -> Option<&'a str> {
    let mut flags = args.iter().rev().filter_map(|argument| split_flag(argument));
    flags.find(|(name, _)| *name == flag).map(|(_, value)| value)
}
