//! PCI devices, through sysfs.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use portwarden_network::{Device, Function};
use rustix::fs::{Access, access};

use super::wait_until;

pub(super) const VFIO: &str = "vfio-pci";
/// The kernel never chooses these by itself.
const USERSPACE_DRIVERS: [&str; 3] = [VFIO, "igb_uio", "uio_pci_generic"];
const DEVICES: &str = "/sys/bus/pci/devices";

/// That of the device behind a link. A virtio device is one level below it.
pub(super) fn address_of(link: &str) -> Option<String> {
    let device = fs::canonicalize(Path::new("/sys/class/net").join(link).join("device")).ok()?;
    let mut names = device.ancestors().take(2).filter_map(|path| path.file_name()?.to_str());
    names.find(|name| Path::new(DEVICES).join(name).exists()).map(str::to_owned)
}

pub(super) fn link_of(address: &str) -> Option<String> {
    let mut links = fs::read_dir(Path::new(DEVICES).join(address).join("net")).ok()?;
    links.next()?.ok()?.file_name().into_string().ok()
}

pub(super) fn device(address: &str) -> Device {
    let id = |file| read(address, file).unwrap_or_default().trim_start_matches("0x").to_owned();
    Device {
        vendor: id("vendor"),
        id: id("device"),
        driver: target(address, "driver").unwrap_or_default(),
        max_functions: read(address, "sriov_totalvfs")
            .and_then(|text| text.parse().ok())
            .unwrap_or_default(),
        functions: (0..).map_while(|index| function(address, index).ok()).map(describe).collect(),
        function_mtu: None,
    }
}

/// The address of a device's function.
pub(super) fn function(device: &str, index: usize) -> Result<String> {
    target(device, &format!("virtfn{index}")).context("there is no such function")
}

fn describe(address: String) -> Function {
    let driver = target(&address, "driver");
    let is_in_use = if driver.as_deref() == Some(VFIO) {
        // The driver enables the device while a process has it open.
        read(&address, "enable").is_some_and(|count| count != "0")
    } else {
        // sysfs shows only the links of our own network namespace.
        fs::read_dir(Path::new(DEVICES).join(&address).join("net"))
            .is_ok_and(|mut links| links.next().is_none())
    };
    Function {
        chosen_driver: chosen_driver(&address),
        address,
        driver,
        is_in_use,
        ..Function::default()
    }
}

fn chosen_driver(address: &str) -> Option<String> {
    let forced = read(address, "driver_override").filter(|name| !matches!(&**name, "" | "(null)"));
    forced.or_else(|| target(address, "driver").filter(|name| USERSPACE_DRIVERS.contains(&&**name)))
}

fn read(address: &str, file: &str) -> Option<String> {
    Some(fs::read_to_string(Path::new(DEVICES).join(address).join(file)).ok()?.trim().to_owned())
}

/// The name of what a symbolic link points at.
fn target(address: &str, link: &str) -> Option<String> {
    Some(
        fs::read_link(Path::new(DEVICES).join(address).join(link))
            .ok()?
            .file_name()?
            .to_str()?
            .to_owned(),
    )
}

/// A view of `/sys/bus/pci` that can be written.
pub(super) struct Pci(PathBuf);

impl Pci {
    pub fn new(sysfs: &Path) -> Self {
        Self(sysfs.join("bus/pci"))
    }

    pub fn is_writable(&self) -> bool {
        access(self.0.join("drivers_probe"), Access::WRITE_OK).is_ok()
    }

    pub fn set_functions(&self, device: &str, count: usize) -> Result<()> {
        self.write(&format!("devices/{device}/sriov_numvfs"), &count.to_string())?;
        // Some drivers take the write, and do nothing.
        let actual = read(device, "sriov_numvfs").unwrap_or_default();
        ensure!(actual == count.to_string(), "its driver leaves it with {actual}");
        Ok(())
    }

    /// With no driver, the kernel chooses.
    pub fn bind(&self, address: &str, driver: Option<&str>) -> Result<()> {
        let bound = || target(address, "driver");
        if driver.is_none() && bound().is_some() && chosen_driver(address).is_none() {
            return Ok(());
        }
        if let Some(driver) = driver {
            // udev loads the driver of a function when the first one appears.
            let is_loaded = || Ok(self.0.join("drivers").join(driver).exists());
            wait_until(&format!("the driver {driver} is not loaded"), is_loaded)?;
        }
        self.write(&format!("devices/{address}/driver_override"), driver.unwrap_or("\n"))?;
        if driver.is_some() && bound().as_deref() == driver {
            return Ok(());
        }
        if bound().is_some() {
            self.write(&format!("devices/{address}/driver/unbind"), address)?;
        }
        self.write("drivers_probe", address)?;
        // Every write succeeds, even if the driver will not have the device.
        ensure!(
            driver.is_none() || bound().as_deref() == driver,
            "the driver does not take {address}"
        );
        Ok(())
    }

    fn write(&self, file: &str, text: &str) -> Result<()> {
        fs::write(self.0.join(file), text).with_context(|| format!("the kernel refuses {file}"))
    }
}
