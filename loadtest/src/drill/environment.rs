//! Where a drill runs, and how each fault is made there: with signals and proxies, or through the admin API.

use std::{fs, path::Path};

use anyhow::{Context, Result, bail, ensure};
use futures_util::future::try_join_all;
use parking_lot::Mutex;
use seckill_contract::fault_injection::{FaultBody, FaultKind, Target};
use seckill_stack::{NetworkCondition, Plan, Stack};
use tokio::time::sleep;

use super::file::{Drill, Fault, Kind, StackNeeds};
use crate::{Admin, Deployment, generator::TICK};

pub(super) struct Environment {
    pub deployment: Deployment,
    pub admin: Admin,
    stack: Option<Stack>,
    /// Only the process that starts a stack can put proxies in it.
    proxied: bool,
    /// It was started by an older release, and whatever starts again runs this one.
    pub is_upgrade: bool,
    /// What is broken now, so that an interrupted drill can mend it.
    broken: Mutex<Vec<Damage>>,
}

#[derive(Clone, PartialEq)]
enum Damage {
    Dead(String),
    Frozen(String),
    Slow(String),
    CutOff(String),
    Added(String),
    Injected(Target),
}

impl Environment {
    /// A stack that is removed on drop. It starts on the binary `from`, if one is given.
    pub async fn own(StackNeeds { replicas, ha }: StackNeeds, from: Option<&Path>) -> Result<Self> {
        let (proxied, proxy) = (ha.is_none(), vec!["gateway-1".to_owned()]);
        let mut plan = Plan { replicas, ha, proxied, proxy, ..Plan::default() };
        if let Some(binary) = from {
            ensure!(binary.is_file(), "--from: there is no file {}", binary.display());
            plan.binary = Some(binary.to_owned());
            // An older release may have no simulated payment provider to start.
            plan.env.push(("SECKILL_STRIPE_URL".to_owned(), String::new()));
        }
        let stack = Stack::scratch(plan).await?;
        stack.set_binary(&std::env::current_exe()?).await?;
        Ok(Self { proxied, is_upgrade: from.is_some(), ..Self::given(Deployment::of(&stack)?, Some(stack))? })
    }

    pub fn given(deployment: Deployment, stack: Option<Stack>) -> Result<Self> {
        Ok(Self {
            admin: Admin::new(&deployment)?,
            deployment,
            stack,
            proxied: false,
            is_upgrade: false,
            broken: Mutex::default(),
        })
    }

    /// Says why the drill cannot run here, before anything is broken.
    pub async fn check(&self, drill: &Drill) -> Result<()> {
        let watched = drill.expect.alert.is_none() || self.deployment.prometheus.is_some();
        ensure!(watched, "it needs Prometheus: run it under compose, or give --prometheus-url");
        let own = "give it neither --dir nor URLs, and it starts the stack that it needs";
        if drill.stack != StackNeeds::default() {
            let replicated = drill.stack.ha.is_none() || self.running("postgres").len() > 1;
            let enough = self.running("order").len() >= drill.stack.replicas && replicated;
            ensure!(enough, "it needs local processes with more replicas: {own}");
        }
        for fault in &drill.faults {
            if self.injects(fault) {
                injected(fault).with_context(|| format!("it needs local processes: {own}"))?;
                ensure!(self.admin.overview().await?.demo, "faults can be injected only in demo mode");
            } else {
                ensure!(fault.kind != Kind::CutOff || self.proxied, "it needs fault proxies: {own}");
                ensure!(!self.running(&fault.target).is_empty(), "nothing called {:?} is running", fault.target);
            }
        }
        Ok(())
    }

    /// A start can outlast the gap between two faults, and would take the second for a failure of its own.
    pub async fn until_alive(&self, target: &str) {
        while self.is_dead(target) {
            sleep(TICK).await;
        }
    }

    /// Makes the fault, lets it last, and returns once its target is back. `tell` hears of each step.
    pub async fn run_fault(&self, fault: &Fault, tell: impl Fn(String)) -> Result<()> {
        if fault.kind == Kind::Restarted {
            for name in self.running(&fault.target) {
                tell(format!("{name} is restarted"));
                let damage = self.note(Damage::Dead(name.clone()));
                self.stack()?.stop(&name).await?;
                self.mend(&damage).await?;
                sleep(fault.lasts).await;
            }
            return Ok(());
        }
        let (what, damage) = self.begin_fault(fault).await?;
        tell(what);
        sleep(fault.lasts).await;
        try_join_all(damage.iter().map(|damage| self.mend(damage))).await?;
        tell(format!("{} is as before", fault.target));
        Ok(())
    }

    pub async fn mend_all(&self) -> Result<()> {
        let broken = self.broken.lock().clone();
        try_join_all(broken.iter().map(|damage| self.mend(damage))).await.map(drop)
    }

    /// The logs of a stack that is about to be removed.
    pub fn keep_logs(&self, dir: &Path) -> Result<()> {
        let stack = self.stack()?;
        fs::create_dir_all(dir)?;
        for process in stack.status().processes {
            fs::copy(stack.log(&process.name), dir.join(process.name + ".log"))?;
        }
        Ok(())
    }

    async fn begin_fault(&self, fault: &Fault) -> Result<(String, Vec<Damage>)> {
        let (target, slow) = (&fault.target, format!("answers {} late", humantime::format_duration(fault.delay)));
        if self.injects(fault) {
            let (injected_at, body) = injected(fault)?;
            let damage = self.note(Damage::Injected(injected_at));
            self.admin.put(&format!("/faults/{injected_at}"), &body).await?;
            let how = if fault.kind == Kind::Slow { slow } else { format!("is {}", body.kind) };
            return Ok((format!("{target} {how} (injected through the admin API)"), vec![damage]));
        }
        let stack = self.stack()?;
        let names = match fault.kind {
            Kind::MasterLost => vec![stack.master_of(target).await?],
            Kind::Scaled => vec![stack.add(target).await?],
            _ => self.running(target),
        };
        let (as_damage, how): (fn(String) -> Damage, _) = match fault.kind {
            Kind::Down | Kind::Restarted | Kind::MasterLost => (Damage::Dead, "is killed"),
            Kind::Wiped => (Damage::Dead, "is killed and its data erased"),
            Kind::Frozen => (Damage::Frozen, "is frozen"),
            Kind::Slow => (Damage::Slow, slow.as_str()),
            Kind::CutOff => (Damage::CutOff, "is cut off from redis-limits"),
            Kind::Scaled => (Damage::Added, "has joined"),
        };
        let damage = names.iter().map(|name| self.note(as_damage(name.clone()))).collect();
        for name in &names {
            match fault.kind {
                Kind::MasterLost if target == "postgres" => stack.promote_postgres().await?,
                Kind::Down | Kind::Restarted | Kind::MasterLost => stack.kill(name).await?,
                Kind::Wiped => stack.wipe(name).await?,
                Kind::Frozen => stack.freeze(name)?,
                Kind::Slow => stack.set_network(name, NetworkCondition::Slow(fault.delay))?,
                Kind::CutOff => stack.set_network_from(name, "redis-limits", NetworkCondition::Cut)?,
                Kind::Scaled => {}
            }
        }
        Ok((format!("{} {how}", names.join(" as well as ")), damage))
    }

    async fn mend(&self, damage: &Damage) -> Result<()> {
        match damage {
            Damage::Dead(name) => self.stack()?.start(name).await?,
            Damage::Frozen(name) => self.stack()?.thaw(name)?,
            Damage::Slow(name) => self.stack()?.set_network(name, NetworkCondition::Open)?,
            Damage::CutOff(name) => self.stack()?.set_network_from(name, "redis-limits", NetworkCondition::Open)?,
            Damage::Added(name) => self.stack()?.stop(name).await?,
            Damage::Injected(target) => self.admin.delete(&format!("/faults/{target}")).await?,
        }
        self.broken.lock().retain(|other| other != damage);
        Ok(())
    }

    fn note(&self, damage: Damage) -> Damage {
        self.broken.lock().push(damage.clone());
        damage
    }

    fn injects(&self, fault: &Fault) -> bool {
        self.stack.is_none() || (fault.kind == Kind::Slow && !self.proxied)
    }

    fn is_dead(&self, target: &str) -> bool {
        self.broken.lock().iter().any(|damage| matches!(damage, Damage::Dead(name) if is_part_of(name, target)))
    }

    fn running(&self, target: &str) -> Vec<String> {
        let processes = self.stack.iter().flat_map(|stack| stack.status().processes);
        processes.filter(|it| it.pid.is_some() && is_part_of(&it.name, target)).map(|it| it.name).collect()
    }

    fn stack(&self) -> Result<&Stack> {
        self.stack.as_ref().context("this needs local processes")
    }
}

/// Whether a process is the target, or a replica of it.
fn is_part_of(name: &str, target: &str) -> bool {
    name == target || name.rsplit_once('-').is_some_and(|(of, n)| of == target && n.parse::<u8>().is_ok())
}

/// The admin API breaks a whole service or store, but only the first gateway.
fn injected(fault: &Fault) -> Result<(Target, FaultBody)> {
    let kind = match fault.kind {
        Kind::Down => FaultKind::Down,
        Kind::Frozen => FaultKind::Frozen,
        Kind::Slow => FaultKind::Slow,
        _ => bail!("the admin API can only make a target down, frozen or slow"),
    };
    let name = if fault.target == "gateway-1" { "gateway" } else { &fault.target };
    let target = name.parse().ok().with_context(|| format!("the admin API cannot break {name:?}"))?;
    // It ends by itself soon after it should, in case the drill is killed.
    let seconds = (fault.lasts.as_secs() + 5).min(600) as u32;
    Ok((target, FaultBody { kind, delay_ms: fault.delay.as_millis() as u32, seconds }))
}
