//! What a container's log says about binding a port.

use std::net::IpAddr;

use portwarden_model::Port;

/// As glibc, musl and Node.js put it.
const COMPLAINTS: [&str; 3] = ["address already in use", "address in use", "eaddrinuse"];
/// A client gets the same error when it runs out of ephemeral ports.
const CLIENT_WORDS: [&str; 5] = ["connect", "connecting", "connectex", "dial", "dialing"];
/// How many lines, besides those of a stack trace, a program may write after the error that ends it.
const LAST_WORDS: usize = 5;

/// A line that says "address already in use" of a listener.
pub struct Complaint {
    pub ports: Vec<Port>,
    /// The program wrote next to nothing after it.
    pub is_last: bool,
}

pub fn complaints(log: &str) -> Vec<Complaint> {
    let (mut found, mut later) = (Vec::new(), 0);
    // Go indents only the second line of each frame.
    let mut heads_a_frame = false;
    for line in log.lines().rev().map(str::to_lowercase) {
        if complains(&line) && !is_from_a_client(&line) {
            found.push(Complaint { ports: ports_in(&line), is_last: later <= LAST_WORDS });
        }
        later += usize::from(!heads_a_frame && line.starts_with(|c: char| !c.is_whitespace()));
        heads_a_frame = line.starts_with('\t');
    }
    found
}

fn complains(line: &str) -> bool {
    // Frameworks have their own words, such as "Port 8080 was already in use".
    COMPLAINTS.iter().any(|words| line.contains(words))
        || (line.contains(" in use") && !line.contains("not in use") && !ports_in(line).is_empty())
}

fn is_from_a_client(line: &str) -> bool {
    let words = words(line);
    words.iter().any(|word| CLIENT_WORDS.contains(word)) && !words.contains(&"listen")
}

fn words(line: &str) -> Vec<&str> {
    line.split(|c: char| c.is_whitespace() || "\"'`(),=/\\".contains(c))
        .map(|word| word.trim_end_matches([':', '.', ';']))
        .filter(|word| !word.is_empty())
        .collect()
}

/// The ports in a line of lower-case text. A time of day and a place in source code have colons too.
pub fn ports_in(line: &str) -> Vec<Port> {
    let words = words(line);
    let is_host = |text: &str| {
        matches!(text, "" | "*" | "localhost")
            || text.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    };
    let ports = [""].iter().chain(&words).zip(&words).filter_map(|(before, word)| {
        match word.rsplit_once(':') {
            Some((host, port)) => port
                .parse()
                .ok()
                .filter(|_| is_host(host) && (!host.is_empty() || is_address_next(before))),
            None => word
                .parse()
                .ok()
                .filter(|_| *before == "port" || (!before.is_empty() && is_host(before))),
        }
    });
    ports.collect()
}

/// In JSON, `"pid":7` also ends in a colon and a number.
fn is_address_next(word: &str) -> bool {
    ["tcp", "udp", "addr", "bind", "listen", "port", "use"].iter().any(|it| word.contains(it))
        || matches!(word, "on" | "at" | "to")
}
