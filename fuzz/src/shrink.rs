//! Makes a failing input small enough to read.

/// How many smaller inputs are tried.
const ATTEMPTS: usize = 1_500;

/// Takes out lines and then bytes for as long as the input still fails.
pub(crate) fn shrink(input: &[u8], fails: &dyn Fn(&[u8]) -> bool) -> Vec<u8> {
    let mut attempts = 0..ATTEMPTS;
    let mut fails = |input: &[u8]| attempts.next().is_some() && fails(input);
    let lines = without_runs(input.split_inclusive(|byte| *byte == b'\n').collect(), &mut fails);
    without_runs(lines.chunks(1).collect(), &mut fails)
}

/// Tries long runs of pieces first.
fn without_runs(mut pieces: Vec<&[u8]>, fails: &mut dyn FnMut(&[u8]) -> bool) -> Vec<u8> {
    let mut length = pieces.len().next_power_of_two();
    while length > 0 {
        for start in (0..pieces.len()).step_by(length).rev() {
            let rest =
                [&pieces[..start], pieces.get(start + length..).unwrap_or_default()].concat();
            if fails(&rest.concat()) {
                pieces = rest;
            }
        }
        length /= 2;
    }
    pieces.concat()
}
