use std::fs;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::{Block, path};

/// A Markdown file of the manual.
#[derive(Debug, Default)]
pub struct Page {
    /// Its path in the repository.
    pub name: String,
    /// Its blocks of code, in order.
    pub blocks: Vec<Block>,
    /// Its headings, as plain text.
    pub headings: Vec<String>,
    /// The targets of its links.
    pub links: Vec<String>,
}

impl Page {
    /// The README, the changelog, and every page under `docs/` and `examples/`.
    pub fn all() -> Vec<Self> {
        let mut names = vec!["README.md".to_owned(), "CHANGELOG.md".to_owned()];
        for directory in ["docs", "examples"] {
            find_pages(directory, &mut names);
        }
        names.sort();
        names.iter().map(|name| Self::named(name)).collect()
    }

    /// The page at a path in the repository.
    pub fn named(name: &str) -> Self {
        Self::parse(name, &fs::read_to_string(path(name)).unwrap())
    }

    /// The blocks under a heading of the first or second level, of which there must be `N`.
    #[track_caller]
    pub fn blocks_in<const N: usize>(&self, section: &str) -> [&Block; N] {
        let blocks: Vec<_> = self.blocks.iter().filter(|block| block.section == section).collect();
        blocks.try_into().unwrap_or_else(|_| {
            panic!("this test runs {N} blocks under \"{section}\" in {}", self.name)
        })
    }

    pub(crate) fn parse(name: &str, markdown: &str) -> Self {
        let mut page = Self { name: name.to_owned(), ..Self::default() };
        let (mut text, mut language, mut section) = (String::new(), String::new(), String::new());
        let (mut comment, mut above_the_title) = (None, String::new());
        for (event, range) in Parser::new_ext(markdown, Options::ENABLE_TABLES).into_offset_iter() {
            match event {
                Event::Html(html) => {
                    let inside =
                        html.trim().strip_prefix("<!--").and_then(|rest| rest.strip_suffix("-->"));
                    comment = inside.map(|inside| inside.trim().to_owned());
                }
                Event::Start(Tag::Paragraph | Tag::Table(_) | Tag::List(_)) => comment = None,
                Event::Start(Tag::Heading { .. }) => {
                    text.clear();
                    if let (Some(comment), true) = (comment.take(), page.headings.is_empty()) {
                        above_the_title = comment;
                    }
                }
                Event::Start(Tag::CodeBlock(kind)) => {
                    text.clear();
                    language = match kind {
                        CodeBlockKind::Fenced(language) => language.to_string(),
                        CodeBlockKind::Indented => String::new(),
                    };
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string());
                }
                Event::Text(more) | Event::Code(more) => text += &more,
                Event::End(TagEnd::Heading(level)) => {
                    if level as usize <= 2 {
                        section.clone_from(&text);
                    }
                    page.headings.push(text.clone());
                }
                Event::End(TagEnd::CodeBlock) => {
                    let before = markdown.bytes().take(range.start);
                    let line = 1 + before.filter(|&byte| byte == b'\n').count();
                    page.blocks.push(Block {
                        page: name.to_owned(),
                        line,
                        is_read_by_a_command: false,
                        comment: comment.take().unwrap_or_else(|| above_the_title.clone()),
                        section: section.clone(),
                        language: language.clone(),
                        text: text.clone(),
                    });
                }
                _ => {}
            }
        }
        let steps: Vec<_> = page.blocks.iter().flat_map(Block::steps).collect();
        for block in &mut page.blocks {
            let is_read = |name| steps.iter().any(|step| step.words().contains(name));
            block.is_read_by_a_command = block.file_name().is_some_and(is_read);
        }
        page
    }
}

fn find_pages(directory: &str, names: &mut Vec<String>) {
    for entry in fs::read_dir(path(directory)).unwrap() {
        let entry = entry.unwrap();
        let name = format!("{directory}/{}", entry.file_name().display());
        if entry.path().is_dir() {
            find_pages(&name, names);
        } else if entry.path().extension().is_some_and(|extension| extension == "md") {
            names.push(name);
        }
    }
}
