//! The real network: netlink for links, addresses and routes, sysfs for PCI devices, and the database of Open vSwitch.

mod addresses;
mod links;
mod netlink;
mod ovsdb;
mod pci;
mod routes;
mod switch;

use std::{
    fs,
    io::ErrorKind,
    path::Path,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use portwarden_network::{Bridge, Datapath, Host, Item, Port, Step};

use self::{ovsdb::Database, pci::Pci};
use crate::Machine;

/// For a driver, udev or `ovs-vswitchd` to do their part.
const PATIENCE: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_millis(20);
/// A dump is broken off when what it lists changes.
const DUMP_ATTEMPTS: usize = 10;

/// The network namespace that this thread is in.
pub struct Linux {
    pci: Pci,
    database: Database,
    datapath: Datapath,
    /// By when a NIC has its carrier again, after the last step that may have reset it.
    settled: Instant,
}

impl Linux {
    /// New bridges without DPDK get this `datapath`.
    pub fn new(writable_sysfs: &Path, ovs_directory: &Path, datapath: Datapath) -> Self {
        Self {
            pci: Pci::new(writable_sysfs),
            database: Database::at(ovs_directory.join("db.sock")),
            datapath,
            settled: Instant::now(),
        }
    }

    fn read(&self) -> std::io::Result<Host> {
        // Most nodes have no Open vSwitch. A plan that needs it says that it does not answer.
        let switch = switch::read(&self.database, self.datapath)
            .inspect_err(|error| tracing::debug!("{error:#}"))
            .ok();
        let mut host =
            Host { switch, may_change_devices: self.pci.is_writable(), ..Host::default() };
        let names = links::read(&mut host)?;
        host.addresses = addresses::read(&names)?;
        host.routes = routes::read(&names, &host.addresses)?;
        Ok(host)
    }

    /// `ovs-vswitchd` makes a bridge follow the MTU of its ports a moment later.
    fn await_bridge_of(&mut self, link: &str) {
        let mut ports =
            switch::read(&self.database, self.datapath).unwrap_or_default().ports.into_values();
        let Some(Port { bridge, .. }) = ports.find(|port| port.interfaces.contains_key(link))
        else {
            return;
        };
        // A bridge with ports that are no links has a rule of its own, and that is no failure of this step.
        _ = wait_until("", || {
            let host = self.observe()?;
            Ok(host.links.get(&bridge).map(|link| link.mtu) == host.bridge_mtu(&bridge))
        });
    }

    fn set_bridge(&mut self, name: &str, bridge: Bridge) -> Result<()> {
        if bridge.mtu_request.is_none() {
            // When a request is withdrawn, the link keeps that MTU until a port changes. So the last one asks for
            // what the bridge is to have without any.
            let mut host = self.observe()?;
            host.switch.get_or_insert_default().bridges.insert(name.to_owned(), bridge);
            switch::set_bridge(
                &self.database,
                name,
                Bridge { mtu_request: host.bridge_mtu(name), ..bridge },
            )?;
            // It hears of the link's new MTU in its next round.
            self.database.change(Vec::new())?;
        }
        switch::set_bridge(&self.database, name, bridge)
    }

    fn add(&self, item: &Item) -> Result<()> {
        match item {
            Item::Address(address) => addresses::add(address, self.settled),
            Item::Route(route) => routes::add(route),
            Item::Vlan { name, parent, id, mtu } => links::add_vlan(name, parent, *id, *mtu),
            Item::Bridge { name, bridge, mac } => {
                switch::add_bridge(&self.database, name, *bridge, mac)
            }
            Item::Port { name, port } => switch::add_port(&self.database, name, port),
            Item::Nic { name, device, mtu } => {
                self.pci.bind(device, None)?;
                wait_until("its link has not come back", || Ok(pci::link_of(device).is_some()))?;
                // The kernel gives it the lowest free name.
                links::rename(&pci::link_of(device).unwrap_or_default(), name)?;
                links::set_mtu(name, *mtu)
            }
        }
    }

    fn remove(&self, item: &Item) -> Result<()> {
        match item {
            Item::Address(address) => addresses::remove(address),
            Item::Route(route) => routes::remove(route),
            Item::Vlan { name, .. } => links::remove(name),
            Item::Bridge { name, .. } => switch::remove_bridge(&self.database, name),
            Item::Port { name, port } => switch::remove_port(&self.database, name, port),
            Item::Nic { device, .. } => self.pci.bind(device, Some(pci::VFIO)),
        }
    }
}

impl Machine for Linux {
    fn observe(&mut self) -> Result<Host> {
        let is_whole = |read: &std::io::Result<_>| {
            !read.as_ref().is_err_and(|error| error.kind() == ErrorKind::Interrupted)
        };
        let whole = (0..DUMP_ATTEMPTS).map(|_| self.read()).find(is_whole);
        whole.context("the network keeps changing")?.context("cannot read the network")
    }

    fn take(&mut self, step: &Step) -> Result<()> {
        if matches!(step, Step::SetMtu { .. } | Step::SetUp { .. } | Step::SetFunctions { .. }) {
            self.settled = Instant::now() + PATIENCE;
        }
        match step {
            Step::Add(item) => self.add(item),
            Step::Remove(item) => self.remove(item),
            Step::SetMtu { link, to, .. } => {
                links::set_mtu(link, *to).map(|()| self.await_bridge_of(link))
            }
            Step::SetUp { link, to } => links::set_up(link, *to),
            Step::SetFunctions { device, to, .. } => self.pci.set_functions(device, *to),
            Step::SetDriver { device, function, to, .. } => {
                self.pci.bind(&pci::function(device, *function)?, to.as_deref())
            }
            Step::SetFunctionMtu { device, function, to, .. } => {
                let link = pci::link_of(&pci::function(device, *function)?);
                link.map_or(Ok(()), |link| links::set_mtu(&link, *to))
            }
            Step::SetBridge { name, to, .. } => self.set_bridge(name, *to),
            Step::SetPort { name, to, .. } => switch::set_port(&self.database, name, to),
        }
    }
}

pub(crate) fn boot_id() -> Result<String> {
    const PATH: &str = "/proc/sys/kernel/random/boot_id";
    Ok(fs::read_to_string(PATH).with_context(|| format!("cannot read {PATH}"))?.trim().to_owned())
}

fn wait_until(complaint: &str, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    while !holds()? {
        if start.elapsed() > PATIENCE {
            bail!("{complaint}");
        }
        sleep(POLL);
    }
    Ok(())
}
