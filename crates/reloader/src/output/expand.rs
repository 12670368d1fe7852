//! `$(LISTENER_...)` in config files.

use std::io::{self, Read, Write};

use portwarden_model::names::LISTENER_VARIABLE_PREFIX;

const CHUNK_BYTES: u64 = 16 * 1024;

/// The references to replace, each with its value.
pub struct Variables(Vec<(String, String)>);

impl Variables {
    pub fn from_env() -> Self {
        Self::new(std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        }))
    }

    /// Keeps the listeners' variables. As in a container's arguments, `$$(NAME)` stands for `$(NAME)` itself.
    pub fn new(environment: impl IntoIterator<Item = (String, String)>) -> Self {
        let listeners =
            environment.into_iter().filter(|(name, _)| name.starts_with(LISTENER_VARIABLE_PREFIX));
        let references = listeners.flat_map(|(name, value)| {
            [(format!("$({name})"), value), (format!("$$({name})"), format!("$({name})"))]
        });
        Self(references.collect())
    }

    /// The ports that the pod's listeners bind, in the order of their names.
    pub fn ports(&self) -> Vec<u16> {
        let is_bound =
            |name: &str| name.ends_with("_PORT)") && !name.ends_with("_ADVERTISED_PORT)");
        let mut bound: Vec<_> = self.0.iter().filter(|(name, _)| is_bound(name)).collect();
        bound.sort();
        bound.into_iter().filter_map(|(_, value)| value.parse().ok()).collect()
    }

    /// Copies `input` to `output` in constant memory.
    pub fn expand(&self, mut input: impl Read, output: &mut dyn Write) -> io::Result<()> {
        let mut pending = Vec::new();
        while input.by_ref().take(CHUNK_BYTES).read_to_end(&mut pending)? > 0 {
            let done = self.expand_chunk(&pending, output, true)?;
            pending.drain(..done);
        }
        self.expand_chunk(&pending, output, false).map(drop)
    }

    /// Returns how many bytes it used. If `more` may follow, it stops before a reference that is cut off.
    fn expand_chunk(&self, chunk: &[u8], output: &mut dyn Write, more: bool) -> io::Result<usize> {
        let mut rest = chunk;
        while let Some(dollar) = rest.iter().position(|byte| *byte == b'$') {
            output.write_all(&rest[..dollar])?;
            rest = &rest[dollar..];
            if more && self.0.iter().any(|(reference, _)| reference.as_bytes().starts_with(rest)) {
                return Ok(chunk.len() - rest.len());
            }
            let known = self.0.iter().find(|(reference, _)| rest.starts_with(reference.as_bytes()));
            let (length, value) =
                known.map_or((1, "$"), |(reference, value)| (reference.len(), value));
            output.write_all(value.as_bytes())?;
            rest = &rest[length..];
        }
        output.write_all(rest)?;
        Ok(chunk.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand(text: &str) -> String {
        let environment =
            [("LISTENER_A", "[::1]:80"), ("LISTENER_AB", "$(LISTENER_A)"), ("TOKEN", "secret")];
        let variables =
            Variables::new(environment.map(|(name, value)| (name.to_owned(), value.to_owned())));
        let mut output = Vec::new();
        variables.expand(text.as_bytes(), &mut output).unwrap();
        String::from_utf8(output).unwrap()
    }

    #[test]
    fn known_listeners_are_expanded_once() {
        assert_eq!(expand("a $(LISTENER_A)$(LISTENER_AB)"), "a [::1]:80$(LISTENER_A)");
        assert_eq!(expand("$$(LISTENER_A)"), "$(LISTENER_A)");
    }

    #[test]
    fn all_else_stays_as_written() {
        for text in
            ["$(TOKEN)", "$$(TOKEN) $$1", "$(LISTENER_B)", "${LISTENER_A}", "$(LISTENER_A", "$", ""]
        {
            assert_eq!(expand(text), text);
        }
    }

    #[test]
    fn a_reference_may_straddle_two_chunks() {
        for overlap in 0..30 {
            let padding = "x".repeat(usize::try_from(CHUNK_BYTES).unwrap() - overlap);
            let expanded = expand(&format!("{padding}$(LISTENER_A)$$(LISTENER_A)!"));
            assert_eq!(expanded.strip_prefix(&padding), Some("[::1]:80$(LISTENER_A)!"));
        }
    }

    portwarden_fuzz::targets!(listener_references);

    fn listener_references() -> portwarden_fuzz::Target {
        let seed = "a $(LISTENER_A)$$(LISTENER_AB) $(TOKEN) $(LISTENER_AB)";
        portwarden_fuzz::Target::text([seed], |text| {
            let padding =
                "x".repeat(usize::try_from(CHUNK_BYTES).unwrap().saturating_sub(text.len() / 2));
            let expanded = expand(text);
            assert_eq!(
                expand(&format!("{padding}{text}")).strip_prefix(&padding),
                Some(&*expanded)
            );
        })
    }
}
