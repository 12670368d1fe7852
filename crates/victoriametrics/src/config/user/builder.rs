//! What the parts of one user's entry share while they are built.

use percent_encoding::percent_decode_str;

use super::target::NamedTargets;
use crate::config::{
    field::{Field, Result, bail},
    scope::Scope,
    syntax,
};
use crate::version::Feature;

pub(super) struct Builder<'b, 'a> {
    pub scope: &'b mut Scope<'a>,
    /// `None` if the VMAuth is not known.
    pub named: Option<&'b NamedTargets<'b>>,
    /// Whether vmauth fills in placeholders such as `{{.MetricsTenant}}`.
    pub has_jwt: bool,
    /// The credentials that the entry shows to backends.
    pub credentials: Vec<String>,
}

impl<'b, 'a> Builder<'b, 'a> {
    pub fn new(scope: &'b mut Scope<'a>, named: Option<&'b NamedTargets<'b>>) -> Self {
        Self { scope, named, has_jwt: false, credentials: Vec::new() }
    }

    pub fn urls<'u>(&self, urls: &'u [String], field: &Field) -> Result<&'u [String]> {
        for url in urls {
            syntax::url(url, field)?;
            let after_host = url.splitn(3, '/').last().and_then(|rest| rest.split_once(['/', '?']));
            let path_and_query = percent_decode_str(after_host.unwrap_or_default().1);
            if !self.has_jwt {
                self.refuse_placeholder(&path_and_query.decode_utf8_lossy(), field)?;
            }
        }
        Ok(urls)
    }

    pub fn request_headers<'h>(&self, lines: &'h [String], list: &Field) -> Result<&'h [String]> {
        if self.has_jwt { syntax::headers(lines, list) } else { self.plain_headers(lines, list) }
    }

    pub fn plain_headers<'h>(&self, lines: &'h [String], list: &Field) -> Result<&'h [String]> {
        for (index, line) in lines.iter().enumerate() {
            self.refuse_placeholder(line, &list.at(index))?;
        }
        syntax::headers(lines, list)
    }

    /// From v1.137 on, vmauth refuses its whole file for any `{{`. Before, it would send a `{{.Claim}}` as it stands.
    fn refuse_placeholder(&self, text: &str, field: &Field) -> Result<()> {
        let is_strict = self.scope.version.certainly_has(Feature::RejectsPlaceholders);
        if text.contains(if is_strict { "{{" } else { "{{." }) {
            bail!(
                field,
                "has a `{{`, which vmauth fills in only in the requests of a user with a JWT",
                "write the value out"
            );
        }
        Ok(())
    }
}
