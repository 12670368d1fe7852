//! The steps for SR-IOV functions.

use crate::{DEFAULT_MTU, Device, Function, Host, Step};

/// The count can only be changed through 0. The undo makes new functions, so these are first made like new ones.
pub(super) fn take_down(from: &Host, to: &Host) -> Vec<Step> {
    let mut steps = Vec::new();
    for (device, old, new) in devices(from, to) {
        steps.extend(replaced_functions(old, new).filter_map(|function| {
            let link = from.links.get(from.link_of_function(device, function)?)?;
            set_mtu(device, function, link.mtu, DEFAULT_MTU)
        }));
        let count = old.functions.len();
        if count != new.functions.len() {
            steps.extend(drivers(device, &old.functions, &fresh(count)));
            steps.extend(set_count(device, count, 0));
        }
    }
    steps
}

pub(super) fn build(from: &Host, to: &Host) -> Vec<Step> {
    let mut steps = Vec::new();
    for (device, old, new) in devices(from, to) {
        let count = new.functions.len();
        if count == old.functions.len() {
            steps.extend(drivers(device, &old.functions, &new.functions));
        } else {
            steps.extend(set_count(device, 0, count));
            steps.extend(drivers(device, &fresh(count), &new.functions));
        }
        let has_new_link = |(index, function): &(usize, &Function)| {
            is_replaced(old, new, *index) && function.driver.as_deref() != Some("vfio-pci")
        };
        let new_links = new.functions.iter().enumerate().filter(has_new_link);
        steps.extend(
            new_links
                .filter_map(|(index, _)| set_mtu(device, index, DEFAULT_MTU, new.function_mtu?)),
        );
    }
    steps
}

fn fresh(count: usize) -> Vec<Function> {
    vec![Function::default(); count]
}

fn set_count(device: &str, from: usize, to: usize) -> Option<Step> {
    (from != to).then(|| Step::SetFunctions { device: device.to_owned(), from, to })
}

/// The old functions that are removed or get another driver, and so lose their links.
pub(in crate::plan) fn replaced_functions(
    old: &Device,
    new: &Device,
) -> impl Iterator<Item = usize> {
    (0..old.functions.len()).filter(|index| is_replaced(old, new, *index))
}

fn is_replaced(old: &Device, new: &Device, index: usize) -> bool {
    let both = old.functions.get(index).zip(new.functions.get(index));
    old.functions.len() != new.functions.len()
        || both.is_some_and(|(old, new)| is_rebound(old, new))
}

/// Whether a function needs another driver. One that has the chosen driver anyway does not.
fn is_rebound(from: &Function, to: &Function) -> bool {
    match &to.chosen_driver {
        Some(_) => from.driver != to.chosen_driver && from != to,
        None => from.chosen_driver.is_some(),
    }
}

fn devices<'a>(
    from: &'a Host,
    to: &'a Host,
) -> impl Iterator<Item = (&'a str, &'a Device, &'a Device)> {
    from.devices
        .iter()
        .filter_map(|(address, old)| Some((&**address, old, to.devices.get(address)?)))
}

fn set_mtu(device: &str, function: usize, from: u32, to: u32) -> Option<Step> {
    (from != to).then(|| Step::SetFunctionMtu { device: device.to_owned(), function, from, to })
}

fn drivers(device: &str, old: &[Function], new: &[Function]) -> Vec<Step> {
    let pairs = old.iter().zip(new).enumerate().filter(|(_, (old, new))| is_rebound(old, new));
    pairs
        .map(|(function, (old, new))| Step::SetDriver {
            device: device.to_owned(),
            function,
            // A choice that did not take is not worth bringing back.
            from: old.chosen_driver.clone().filter(|_| old.driver.is_some()),
            to: new.chosen_driver.clone(),
        })
        .collect()
}
