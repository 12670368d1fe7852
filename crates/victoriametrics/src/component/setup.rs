//! Creates a component, and sets how its pods are replaced.

use std::collections::BTreeMap;

use portwarden_workload::{Mode, Rollout, Strategy};

use super::{Component, Flags, Tls};
use crate::{
    context::Context,
    program::Program,
    spec::{
        Base, Common, DeploymentStrategy, Reloader, RollingUpdate, StatefulBehavior,
        StatefulStrategy, Updates,
    },
};

impl Component {
    /// A Deployment of `program`, whose spec is at `field`.
    pub fn new(context: &Context, program: &'static Program, field: &str, common: Common) -> Self {
        let mut component = Self {
            program,
            name: format!("{}-{}", program.app, context.name),
            field: field.to_owned(),
            flags: Flags::new(&common.extra_args),
            common,
            reloader: Reloader::default(),
            mode: Mode::Deployment,
            rollout: Rollout::default(),
            shards: None,
            env: Vec::new(),
            ports: Vec::new(),
            admin_port: 0,
            tls: Tls::Off,
            files: None,
            has_peers: false,
            alias: None,
            volumes: Vec::new(),
            mounts: Vec::new(),
            claims: Vec::new(),
            keys: BTreeMap::new(),
        };
        component.listen_on_main_port(context);
        if component.is_native() {
            component.add_native_flags();
        }
        component
    }

    /// Like [`Self::new`], for a resource that runs only this program.
    pub fn of_resource(context: &mut Context, program: &'static Program, base: Base) -> Self {
        context.resource = base.resource;
        Self { reloader: base.reloader, ..Self::new(context, program, "/spec", base.common) }
    }

    fn listen_on_main_port(&mut self, context: &Context) {
        let dialect = self.program.dialect;
        let default = self
            .operator_default(context, "PORT")
            .map_or_else(|| self.program.port.to_string(), str::to_owned);
        let written = self.common.port.0.clone();
        let proxy_protocol = self.flags.is_on("httpListenAddr.useProxyProtocol");
        let port =
            self.listen(dialect.port_name, dialect.listen_flag, ("port", &written), &default);
        (port.service_name, port.proxy_protocol) = ("http", proxy_protocol);
    }

    fn add_native_flags(&mut self) {
        self.flags.set("loggerLevel", &self.common.log_level);
        self.flags.set("loggerFormat", &self.common.log_format);
        self.flags.switch("envflag.enable", !self.common.extra_envs.is_empty());
        self.tls = match (self.flags.is_on("tls"), self.flags.is_on("mtls")) {
            (true, true) => Tls::Mutual,
            (true, false) => Tls::On,
            (false, _) => Tls::Off,
        };
    }

    /// Makes it a StatefulSet.
    pub fn roll_as_stateful_set(
        &mut self,
        strategy: StatefulStrategy,
        behavior: &StatefulBehavior,
    ) {
        self.mode = Mode::StatefulSet;
        self.rollout.max_unavailable.clone_from(&behavior.max_unavailable);
        self.rollout.strategy = Some(match strategy {
            StatefulStrategy::OnDelete => Strategy::Portwarden,
            StatefulStrategy::RollingUpdate => Strategy::RollingUpdate,
        });
    }

    pub fn roll_as_deployment(&mut self, updates: &Updates) {
        self.limit_rolling_update(&updates.rolling_update);
        if updates.update_strategy == DeploymentStrategy::Recreate {
            self.rollout.strategy = Some(Strategy::Recreate);
        }
    }

    pub fn limit_rolling_update(&mut self, limits: &RollingUpdate) {
        self.rollout.max_unavailable.clone_from(&limits.max_unavailable);
        self.rollout.max_surge.clone_from(&limits.max_surge);
    }
}
