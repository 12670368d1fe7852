//! SR-IOV.

use super::no_such_link;
use crate::{
    Function, Host, Refusal,
    config::{Nic, Setting, Want},
};

/// Restates a setting for each NIC that it chooses, by name. Then two that choose one NIC can be compared.
pub(super) fn on_each_nic(host: &Host, setting: Setting) -> Result<Vec<Setting>, Refusal> {
    let Setting { origin, want: Want::Functions { nic, count, driver, mtu } } = &setting else {
        return Ok(vec![setting]);
    };
    let names: Vec<_> = match nic {
        Nic::Named(name) => vec![&**name],
        Nic::At(address) => host.link_of(address).into_iter().collect(),
        Nic::Model { vendor, id } => {
            let devices =
                host.devices.iter().filter(|(_, own)| (&own.vendor, &own.id) == (vendor, id));
            devices.filter_map(|(address, _)| host.link_of(address)).collect()
        }
    };
    if names.is_empty() {
        return Err(origin.refusal(format!("there is no NIC {nic}")));
    }
    let on = |name: &str| {
        let nic = Nic::Named(name.to_owned());
        Setting {
            origin: origin.clone(),
            want: Want::Functions { nic, count: *count, driver: driver.clone(), mtu: *mtu },
        }
    };
    Ok(names.into_iter().map(on).collect())
}

pub(super) fn set(target: &mut Host, want: &Want) -> Result<(), String> {
    let Want::Functions { nic: Nic::Named(name), count, driver, .. } = want else { return Ok(()) };
    let link = target.links.get(name).ok_or_else(|| no_such_link(name))?;
    let device = link.device.as_ref().and_then(|address| target.devices.get_mut(address));
    let device = device.filter(|device| device.max_functions > 0);
    let device = device.ok_or_else(|| format!("{name} does not support SR-IOV"))?;
    let count = count.unwrap_or(device.functions.len());
    if count > device.max_functions {
        return Err(format!("{name} can have at most {} functions", device.max_functions));
    }
    if count != device.functions.len() {
        device.functions = vec![Function::default(); count];
    }
    for function in
        device.functions.iter_mut().filter(|own| driver.is_some() && own.driver != *driver)
    {
        (function.driver, function.chosen_driver) = (driver.clone(), driver.clone());
    }
    Ok(())
}
