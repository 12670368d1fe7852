//! Finds a container's listeners.
//!
//! Flags, variables and config files all become [`Setting`](setting::Setting)s. The catalogue takes those that it knows,
//! and general naming patterns judge the rest.

mod address;
mod calls;
mod checks;
mod command;
mod environment;
mod files;
mod finder;
mod flags;
mod general;
mod known;
pub(crate) mod names;
mod reconcile;
mod setting;
mod shell;

pub(crate) use finder::Site;
pub(crate) use reconcile::attribute_shared_settings;

use self::{command::CommandLine, environment::Environment, files::Mounts, finder::Finder};
use crate::{
    catalogue::{Image, Program},
    context::Context,
    facts::{Call, Container, Sight, UnknownReason},
};

/// Returns the container's calls, which are kept with its pod.
pub(crate) fn find<'a>(
    cx: &mut Context<'a>,
    site: Site<'a, '_>,
    container: &mut Container,
) -> Vec<Call> {
    let image = Image::new(site.node.get("image").as_str().unwrap_or_default());
    let mut environment = Environment::read(cx, site.node);
    let mounts = Mounts::read(cx, site.node, site.spec);
    let line = CommandLine::read(site.node, &mounts, &mut environment);
    let mut settings = line.settings();
    let unread = mounts.add_settings(image.name, line.arguments(), &environment, &mut settings);
    environment.add_settings(&mut settings);

    container.programs =
        [image.name.into()].into_iter().chain(line.programs().map(Into::into)).collect();
    let calls = calls::find(&settings);
    container.checks = checks::find(site.node, &mounts);
    container.hints.clone_from(&line.numbers);
    let program = line.program(cx.catalogue, image, &settings);
    if program.is_none_or(Program::may_listen_by_file) {
        for (what, span) in &unread.past_limit {
            cx.unknown(what.clone(), *span, UnknownReason::PastLimit);
        }
    }
    // A hook may start a second process.
    let has_hook = site.node.get("lifecycle").get("postStart").get("exec").exists();
    let is_single_process = line.is_single_process() && !has_hook;
    let mut finder = Finder { cx, site, container, is_single_process };
    if let Some(program) = program {
        let unseen = known::Unseen {
            flags: line.is_incomplete(),
            variables: environment.is_incomplete,
            files: unread.is_missing || !unread.past_limit.is_empty(),
        };
        finder.apply_catalogue(program, &mut settings, unseen);
    }
    finder.apply_patterns(&settings, &environment, program.is_some());
    reconcile::within(container);
    for address in &mut container.bad_addresses {
        address.certain &= !address.origin.overridable;
    }
    if !is_single_process && container.sight == Sight::Complete {
        container.sight = Sight::Partial;
    }
    if environment.is_incomplete {
        container.port_variables.clear();
    }
    container.port_variables.retain(|variable| !environment.has(&variable.value.0));
    calls
}
