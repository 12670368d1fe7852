//! `/proc/meminfo` and `/proc/pressure/*`.

use std::io;

use crate::{Memory, Pressure, Stall};

pub(super) fn meminfo(text: &str) -> io::Result<Memory> {
    let field = |name: &str| {
        let rest = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        rest.and_then(|rest| rest.split_whitespace().next()?.parse().ok())
            .ok_or_else(|| io::Error::other(format!("it has no number for {name}")))
    };
    Ok(Memory { available_kb: field("MemAvailable")?, total_kb: field("MemTotal")? })
}

/// Kernels differ in which lines they have. `None` if there is neither.
pub(super) fn pressure(text: &str) -> io::Result<Option<Pressure>> {
    let line = |name: &str| {
        let rest = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        let error = || io::Error::other(format!("its line `{name}` lacks a figure"));
        rest.map(|rest| stall(rest).ok_or_else(error)).transpose()
    };
    let (some, full) = (line("some")?, line("full")?);
    Ok(some.or(full).map(|_| Pressure { some, full }))
}

fn stall(fields: &str) -> Option<Stall> {
    let field = |name: &str| {
        fields.split_whitespace().find_map(|field| field.strip_prefix(name)?.strip_prefix('='))
    };
    let average = |name| field(name)?.parse().ok().filter(|value: &f64| value.is_finite());
    Some(Stall {
        avg10: average("avg10")?,
        avg60: average("avg60")?,
        avg300: average("avg300")?,
        total_microseconds: field("total")?.parse().ok()?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_line_is_absent_and_not_zero() {
        let old_cpu = pressure("some avg10=12.50 avg60=16.70 avg300=0.00 total=192\n").unwrap();
        let some = Some(Stall { avg10: 12.5, avg60: 16.7, avg300: 0.0, total_microseconds: 192 });
        assert_eq!(old_cpu, Some(Pressure { some, full: None }));
        assert_eq!(pressure("").unwrap(), None);
        assert!(pressure("some avg10=1 avg60=1 avg300=NaN total=1").is_err());
    }
}
