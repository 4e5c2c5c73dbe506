//! Which processes a stack has and where each listens. It is saved in the stack's folder, so every process that opens
//! the stack sees the same, and a restart finds its old ports.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::plan::{Broker, Ha, Plan};
use crate::process::Process;
use crate::{ports, postgres};

pub(crate) const SERVICES: [&str; 5] = ["gateway", "order", "stock", "coupon", "notify"];
pub(crate) const REDIS_ROLES: [&str; 2] = ["redis-stock", "redis-limits"];
pub(crate) const STORES: [&str; 5] = ["redis-stock", "redis-limits", "sentinel", "postgres", "kafka"];
/// The simulated payment provider. A stack has it if it has a port for it.
pub(crate) const PAYMENTS: &str = "payments";
/// The lists of replicas are fixed when a service starts, so they hold addresses for this many replicas that may be added.
const SPARES: usize = 2;
const FILE: &str = "stack.json";

/// One process of the stack: the `number`th, from 1, of its `group`.
#[derive(Clone)]
pub(crate) struct Instance {
    pub name: String,
    pub group: &'static str,
    pub number: usize,
}

impl Instance {
    pub fn is_service(&self) -> bool {
        SERVICES.contains(&self.group)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Layout {
    #[serde(skip)]
    pub dir: PathBuf,
    pub plan: Plan,
    pub broker: Broker,
    pub postgres_password: String,
    /// The number of the PostgreSQL instance that takes writes.
    pub postgres_primary: usize,
    /// How many replicas each service has gained since `up`.
    pub added: BTreeMap<String, usize>,
    /// By `NAME` for a process's main port, and by `NAME/USE` for its others.
    ports: BTreeMap<String, u16>,
}

impl Layout {
    pub fn load(dir: &Path) -> Result<Option<Self>> {
        let file = dir.join(FILE);
        if !file.exists() {
            return Ok(None);
        }
        let text = fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
        let layout = serde_json::from_slice(&text).with_context(|| format!("{} is damaged", file.display()))?;
        Ok(Some(Self { dir: dir.canonicalize()?, ..layout }))
    }

    /// Readers see the old layout or the new one, never half of one.
    pub fn save(&self) -> Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(&self.dir)?;
        serde_json::to_writer_pretty(&mut draft, self)?;
        draft.persist(self.dir.join(FILE))?;
        Ok(())
    }

    /// Lays `plan` out over the data and ports of the stopped stack that was there before, if any.
    pub fn new(dir: &Path, plan: Plan, old: Option<Self>) -> Result<Self> {
        let mut layout = Self {
            dir: dir.to_owned(),
            broker: Broker::choose(&plan)?,
            plan,
            postgres_password: postgres::new_password(),
            postgres_primary: 1,
            added: BTreeMap::new(),
            ports: BTreeMap::new(),
        };
        if let Some(old) = old {
            layout.inherit(old)?;
        }
        let has_own_provider = layout.plan.env.iter().any(|(name, _)| name == "SECKILL_STRIPE_URL");
        if layout.plan.replicas == 0 || has_own_provider {
            layout.ports.remove(PAYMENTS);
        } else if !layout.ports.contains_key(PAYMENTS) {
            layout.ports.insert(PAYMENTS.to_owned(), ports::claim(dir)?);
        }
        for name in &layout.plan.proxy {
            layout.instance(name)?;
        }
        for instance in
            layout.instances().into_iter().filter(|instance| !instance.is_service()).chain(layout.all_slots())
        {
            layout.assign_ports(&instance)?;
        }
        Ok(layout)
    }

    fn inherit(&mut self, old: Self) -> Result<()> {
        // Replicated Redis remembers the addresses of its members.
        let stores = |plan: &Plan| plan.ha.map(|ha| (ha, plan.proxied, plan.proxy.clone()));
        ensure!(
            stores(&self.plan) == stores(&old.plan),
            "{} holds stores that are replicated another way: remove it, or choose another --dir",
            self.dir.display()
        );
        (self.postgres_password, self.postgres_primary) = (old.postgres_password, old.postgres_primary);
        self.ports = old.ports;
        self.ports.retain(|label, port| {
            let was_asked_for = old.plan.port != 0 && (label.contains("/public") || label.ends_with("/admin"));
            !was_asked_for && (old.plan.ha.is_some() || ports::is_free(*port))
        });
        Ok(())
    }

    fn assign_ports(&mut self, instance: &Instance) -> Result<()> {
        let mut uses = match instance.group {
            "gateway" => vec!["", "/public", "/admin", "/limits-proxy"],
            "kafka" => vec!["", "/replication", "/controller"],
            "redis-stock" | "redis-limits" if self.plan.ha == Some(Ha::Cluster) => vec!["", "/bus"],
            _ => vec![""],
        };
        uses.extend(self.is_proxied(instance).then_some("/proxy"));
        uses.extend(self.proxies_buyers(instance).then_some("/public-proxy"));
        if instance.group == "gateway" && self.plan.port != 0 {
            let buyers = if self.proxies_buyers(instance) { "/public-proxy" } else { "/public" };
            for (purpose, offset) in [(buyers, 2 * instance.number - 2), ("/admin", 2 * instance.number - 1)] {
                let port = u16::try_from(usize::from(self.plan.port) + offset).map_err(|_| {
                    anyhow::anyhow!("--port {} leaves no room above it: choose a lower one", self.plan.port)
                })?;
                self.ports.insert(format!("{}{purpose}", instance.name), port);
            }
        }
        for label in uses.into_iter().map(|purpose| format!("{}{purpose}", instance.name)) {
            if !self.ports.contains_key(&label) {
                self.ports.insert(label, ports::claim(&self.dir)?);
            }
        }
        Ok(())
    }

    pub fn instances(&self) -> Vec<Instance> {
        SERVICES.into_iter().chain(STORES).chain([PAYMENTS]).flat_map(|group| self.group(group)).collect()
    }

    pub fn instance(&self, name: &str) -> Result<Instance> {
        let instances = self.instances();
        instances.iter().find(|instance| instance.name == name).cloned().with_context(|| {
            let names: Vec<_> = instances.iter().map(|instance| instance.name.as_str()).collect();
            format!("the stack has no process named {name:?}, only {}", names.join(", "))
        })
    }

    pub fn group(&self, group: &'static str) -> Vec<Instance> {
        let size = match (group, self.plan.ha) {
            ("sentinel", Some(Ha::Sentinel)) | ("kafka", Some(_)) => 3,
            ("sentinel", _) => 0,
            _ if SERVICES.contains(&group) => self.planned(group) + self.added.get(group).unwrap_or(&0),
            (PAYMENTS, _) if !self.ports.contains_key(PAYMENTS) => 0,
            (PAYMENTS, _) | (_, None) => return vec![Instance { name: group.to_owned(), group, number: 1 }],
            ("postgres", _) | (_, Some(Ha::Sentinel)) => 2,
            (_, Some(Ha::Cluster)) => 6,
        };
        numbered(group, size)
    }

    /// A service's replicas, and those that may yet be added.
    pub fn slots(&self, service: &'static str) -> Vec<Instance> {
        numbered(service, self.planned(service) + SPARES)
    }

    fn all_slots(&self) -> Vec<Instance> {
        SERVICES.into_iter().flat_map(|service| self.slots(service)).collect()
    }

    fn planned(&self, service: &str) -> usize {
        if service == "gateway" { self.plan.gateways } else { self.plan.replicas }
    }

    pub fn process(&self, instance: &Instance) -> Process {
        Process::new(&self.dir, &instance.name)
    }

    pub fn is_running(&self) -> bool {
        self.instances().iter().any(|instance| self.process(instance).is_alive())
    }

    pub fn is_proxied(&self, instance: &Instance) -> bool {
        instance.group != "sentinel" && (self.plan.proxied || self.plan.proxy.contains(&instance.name))
    }

    pub fn proxies_buyers(&self, instance: &Instance) -> bool {
        instance.group == "gateway" && self.plan.proxy.contains(&instance.name)
    }

    /// Whether each gateway reaches the limiter's Redis through a proxy of its own. A replicated Redis gives all
    /// callers the same addresses, so there they cannot be told apart.
    pub fn proxies_limits_by_caller(&self) -> bool {
        self.plan.ha.is_none() && self.is_proxied(&self.group("redis-limits")[0])
    }

    /// Where the process itself listens.
    pub fn port(&self, instance: &Instance) -> u16 {
        self.ports[&instance.name]
    }

    pub fn port_for(&self, instance: &Instance, purpose: &str) -> u16 {
        self.ports[&format!("{}/{purpose}", instance.name)]
    }

    /// Where the services connect to reach the process.
    pub fn front(&self, instance: &Instance) -> u16 {
        if self.is_proxied(instance) { self.port_for(instance, "proxy") } else { self.port(instance) }
    }

    /// Where buyers connect to reach a gateway.
    pub fn buyers_port(&self, gateway: &Instance) -> u16 {
        self.port_for(gateway, if self.proxies_buyers(gateway) { "public-proxy" } else { "public" })
    }
}

fn numbered(group: &'static str, size: usize) -> Vec<Instance> {
    (1..=size).map(|number| Instance { name: format!("{group}-{number}"), group, number }).collect()
}
