//! Finds a container's listeners.
//!
//! Flags, variables and config files all become [`Setting`]s. The catalogue takes those that it knows,
//! and general naming patterns judge the rest.

mod address;
mod calls;
mod checks;
mod command;
mod environment;
mod files;
mod flags;
pub(crate) mod formats;
mod general;
mod known;
pub(crate) mod names;
mod reconcile;
mod record;
mod setting;
mod shell;
mod text;

use portwarden_manifest::Node;
use portwarden_model::Port;
pub(crate) use reconcile::attribute_shared_settings;
pub(crate) use setting::{Channel, Setting};

use self::{command::CommandLine, environment::Environment, files::Mounts};
use crate::{
    catalogue::Image,
    extract::Context,
    facts::{At, Container, Sight},
};

/// A smaller number is a switch or a count.
const LOWEST_PORT: u16 = 20;

/// A container's place in its pod.
#[derive(Clone, Copy)]
pub(crate) struct Site<'a, 's> {
    pub node: Node<'a>,
    pub spec: Node<'a>,
    pub host_network: bool,
    /// The other containers, with their declared ports.
    pub siblings: &'s [Container],
}

/// Collects what the settings of one container say.
struct Finder<'a, 's> {
    cx: &'s mut Context<'a>,
    site: Site<'a, 's>,
    container: &'s mut Container,
}

impl Finder<'_, '_> {
    fn hint(&mut self, port: Port) {
        self.container.hints.push(port);
    }

    fn sibling_declares(&self, port: Port) -> bool {
        self.site.siblings.iter().any(|sibling| sibling.declares(port))
    }

    fn reads_variable(&mut self, name: &str, certain: bool) {
        let known = self.container.port_variables.iter().any(|variable| variable.value.0 == name);
        if name.ends_with("_PORT") && !known {
            let span = self.site.node.get("image").span();
            self.container.port_variables.push(At { value: (name.to_owned(), certain), span });
        }
    }
}

pub(crate) fn find<'a>(cx: &mut Context<'a>, site: Site<'a, '_>, container: &mut Container) {
    let image = Image::new(site.node.get("image").as_str().unwrap_or_default());
    let mut environment = Environment::read(cx, site.node);
    let mounts = Mounts::read(cx, site.node, site.spec);
    let line = CommandLine::read(site.node, &mounts, &mut environment);
    let mut settings = line.settings();
    let unseen_files = mounts.add_settings(image.name, &line, &environment, &mut settings);
    environment.add_settings(&mut settings);

    container.programs =
        [image.name.to_owned()].into_iter().chain(line.programs().map(Into::into)).collect();
    container.calls = calls::find(&settings);
    container.checks = checks::find(site.node, &mounts);
    container.hints.clone_from(&line.numbers);
    let program = line.program(cx.catalogue, image, &settings);
    let mut finder = Finder { cx, site, container };
    if let Some(program) = program {
        let unseen = known::Unseen {
            flags: line.is_open(),
            variables: environment.is_open,
            files: unseen_files,
        };
        finder.apply_catalogue(program, &mut settings, unseen);
    }
    finder.apply_patterns(&settings, &environment, program.is_some());
    reconcile::within(container);
    if line.is_open() && container.sight == Sight::Complete {
        container.sight = Sight::Partial;
    }
    if environment.is_open {
        container.port_variables.clear();
    }
    container.port_variables.retain(|variable| !environment.has(&variable.value.0));
}
