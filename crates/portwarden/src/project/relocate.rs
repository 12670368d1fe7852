//! From a place in the output of kubectl or helm back to the file that the user wrote.

use portwarden_manifest::{Node, Object, Source};
use portwarden_model::Span;

use super::Project;
use crate::input::{File, Origin};

impl Project {
    /// The place that `span` was rendered from, or `span` itself if that is unknown.
    pub fn relocate(&self, span: Span) -> Span {
        let original = self.input.file(span.source).and_then(|file| match file.origin {
            Origin::Template(Some(template)) => {
                in_template(&file.source, span, &self.input.file(template)?.source)
            }
            Origin::Kustomize => self.in_sources(file, span),
            _ => None,
        });
        original.unwrap_or(span)
    }

    fn in_sources(&self, file: &File, span: Span) -> Option<Span> {
        let unit = self.input.units.iter().find(|unit| unit.files.contains(&span.source))?;
        let built = file.object_at(span)?;
        let sources: Vec<_> = self.input.objects_in(&unit.built_from).collect();
        let best = sources.iter().filter_map(|source| similarity(built, source)).max()?;
        let originals = sources.iter().filter(|source| similarity(built, source) == Some(best));
        let originals: Vec<_> = originals.map(|original| original.root()).collect();
        descend(built.root(), &originals, span, file.source.slice(span)?)
    }
}

/// Kustomize adds prefixes and suffixes to names, and can replace the namespace.
fn similarity(built: &Object, original: &Object) -> Option<(usize, bool)> {
    let (built, original) = (built.reference(), original.reference());
    let namespace_fits = original.namespace.is_none() || original.namespace == built.namespace;
    (built.kind == original.kind && built.name.contains(&original.name))
        .then_some((original.name.len(), namespace_fits))
}

/// Walks down to `span` in the built object, and the same way in each of its originals.
fn descend(built: Node<'_>, originals: &[Node<'_>], span: Span, text: &str) -> Option<Span> {
    if built.as_text().is_some() {
        return in_scalar(built, originals, span, text);
    }
    if built.span() == Some(span) {
        return originals.iter().find_map(|original| original.span());
    }
    let holds = |node: Node<'_>| {
        node.span().is_some_and(|own| own.start <= span.start && span.end <= own.end)
    };
    if let Some((index, item)) = built.items().enumerate().find(|(_, item)| holds(*item)) {
        let items = originals.iter().flat_map(|original| original.items().enumerate());
        let same: Vec<_> = items
            .filter(|(at, other)| is_same_item(item, *other).unwrap_or(*at == index))
            .map(|(_, other)| other)
            .collect();
        return descend(item, &same, span, text);
    }
    let (key, value) =
        built.entries().find(|(key, value)| holds(*value) || holds(built.key(key)))?;
    if !holds(value) {
        return originals.iter().find_map(|original| original.key(key).span());
    }
    let values: Vec<_> = originals.iter().map(|original| original.get(key)).collect();
    let renamed = || {
        values
            .iter()
            .find(|original| original.as_str().is_some_and(|name| text.contains(name)))?
            .span()
    };
    descend(value, &values, span, text).or_else(|| renamed().filter(|_| key == "name"))
}

/// `None` when only their positions can tell.
fn is_same_item(a: Node<'_>, b: Node<'_>) -> Option<bool> {
    let pairs = ["name", "containerPort", "port"].map(|key| (a.get(key), b.get(key)));
    pairs.into_iter().chain([(a, b)]).find_map(|(a, b)| Some(a.as_text()? == b.as_text()?))
}

fn in_scalar(built: Node<'_>, originals: &[Node<'_>], span: Span, text: &str) -> Option<Span> {
    let original = originals.iter().rfind(|original| original.as_text() == built.as_text())?;
    if built.span() == Some(span) {
        return original.span();
    }
    let mut parts = built.as_str()?.match_indices(text).map(|(start, _)| start..start + text.len());
    parts
        .find(|part| built.span_of(part.clone()) == Some(span))
        .map_or(original.span(), |part| original.span_of(part))
}

/// Finds the one template line that is the rendered line, or that begins like it and goes on with an action.
fn in_template(rendered: &Source, span: Span, template: &Source) -> Option<Span> {
    let line = rendered.line(rendered.position(span.start).line)?;
    let whole = rendered.text().get(line.clone())?.trim();
    let lead = rendered.text().get(line.start..span.range().start)?.trim_start();
    let (start, len) = if let Some((start, _)) = only_line(template, |text| text == whole) {
        (start, span.range().len().min(whole.len().checked_sub(lead.len())?))
    } else {
        only_line(rendered, |text| text.starts_with(lead))?;
        let (start, text) = only_line(template, |text| text.starts_with(lead))?;
        (start, text.strip_prefix(lead).filter(|rest| rest.contains("{{"))?.len())
    };
    let start = u32::try_from(start + lead.len()).ok()?;
    Some(Span { source: template.id(), start, end: start + u32::try_from(len).ok()? })
}

/// The offset and text of the single line that fits, without its indentation.
fn only_line(source: &Source, fits: impl Fn(&str) -> bool) -> Option<(usize, &str)> {
    let lines = (1..).map_while(|number| source.line(number)).filter_map(|line| {
        let text = source.text().get(line.clone())?.trim_start();
        Some((line.end - text.len(), text.trim_end()))
    });
    let mut fitting = lines.filter(|(_, text)| fits(text));
    fitting.next().filter(|_| fitting.next().is_none())
}
