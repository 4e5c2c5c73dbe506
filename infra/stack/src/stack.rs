//! A stack's life: up, found again, grown, and down with its data kept.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::layout::{Instance, Layout, SERVICES};
use crate::plan::Plan;
use crate::process::{Process, START_TIMEOUT, raise_open_files_limit, within};
use crate::proxy::Proxy;
use crate::scratch::Scratch;
use crate::status::Status;

/// Seckill's services and stores as local processes, named `gateway-1`, `order-1`, `stock-1`, `coupon-1`, `notify-1`,
/// `redis-stock`, `redis-limits`, `postgres` and `kafka`. Replicated stores are numbered too, beside `sentinel-1` to
/// `sentinel-3`.
///
/// Dropping a stack leaves its processes running, unless it is a scratch one. Its fault proxies end with it.
pub struct Stack {
    opened: Layout,
    proxies: Mutex<Vec<Proxy>>,
    scratch: Option<Scratch>,
}

impl Stack {
    /// Starts `plan` on the data in `dir`, and returns once all is ready. If the stack runs already, this starts
    /// whatever of it is dead; otherwise a failure leaves nothing running.
    pub async fn up(dir: &Path, plan: Plan) -> Result<Self> {
        raise_open_files_limit();
        let plan = plan.settled()?;
        let created = DirBuilder::new().recursive(true).mode(0o700).create(dir);
        created.with_context(|| format!("cannot create {}", dir.display()))?;
        let dir = dir.canonicalize()?;
        let _turn = take_turn(&dir).await?;

        let (layout, was_running) = match Layout::load(&dir)? {
            Some(old) if old.is_running() => {
                let same = old.plan.has_shape_of(&plan);
                ensure!(same, "a stack with other options is running in {}: run `seckill down` first", dir.display());
                (old, true)
            }
            old => {
                let layout = Layout::new(&dir, plan, old)?;
                layout.check()?;
                layout.save()?;
                (layout, false)
            }
        };
        let stack = Self { opened: layout, proxies: Mutex::default(), scratch: None };
        for instance in stack.opened.instances() {
            stack.add_proxies(&stack.opened, &instance)?;
        }
        let started = stack.opened.start_all().await;
        if started.is_err() && !was_running {
            stack.down().await?;
        }
        started.map(|()| stack)
    }

    /// Finds the stack in `dir`, running or not.
    pub fn open(dir: &Path) -> Result<Self> {
        let layout = Layout::load(dir)?
            .with_context(|| format!("there is no stack in {}: run `seckill up`, or give its --dir", dir.display()))?;
        Ok(Self { opened: layout, proxies: Mutex::default(), scratch: None })
    }

    /// A stack in a temporary folder, on free ports. It is killed and removed on drop, or else when the calling
    /// process ends.
    pub async fn scratch(plan: Plan) -> Result<Self> {
        let scratch = Scratch::new()?;
        let mut stack = Self::up(scratch.path(), Plan { port: 0, ..plan }).await?;
        stack.scratch = Some(scratch);
        Ok(stack)
    }

    pub fn dir(&self) -> &Path {
        &self.opened.dir
    }

    pub fn status(&self) -> Status {
        self.layout().status()
    }

    /// The file that a process's output is appended to.
    pub fn log(&self, name: &str) -> PathBuf {
        Process::new(self.dir(), name).log
    }

    /// Whether any process is alive.
    pub fn is_running(&self) -> bool {
        self.layout().is_running()
    }

    /// Stops every process, frozen ones too, and keeps the data.
    pub async fn down(&self) -> Result<()> {
        self.layout().stop_all().await
    }

    /// Starts a dead process on its old ports, or thaws a frozen one, and returns once it is ready.
    pub async fn start(&self, name: &str) -> Result<()> {
        let layout = self.layout();
        let instance = layout.instance(name)?;
        let process = layout.process(&instance);
        // One that was killed a moment ago may still be on its way out.
        let was_alive = !within(Duration::from_secs(1), || async { !process.is_alive() }).await;
        self.set_proxies_up(name, true)?;
        match layout.start(&instance).await {
            Err(_) if was_alive && !process.is_alive() => layout.start(&instance).await,
            outcome => outcome,
        }
    }

    /// Starts one more replica of `service`, and returns its name once it is ready.
    pub async fn add(&self, service: &str) -> Result<String> {
        let known = SERVICES.into_iter().find(|known| *known == service);
        let service = known.with_context(|| format!("{service:?} is not one of {}", SERVICES.join(", ")))?;
        let turn = take_turn(self.dir()).await?;
        let mut layout = self.layout();
        let instance = layout.slots(service).into_iter().nth(layout.group(service).len());
        let instance =
            instance.with_context(|| format!("{service} has no spare address left: start with more replicas"))?;
        *layout.added.entry(service.to_owned()).or_default() += 1;
        layout.save()?;
        drop(turn);
        self.add_proxies(&layout, &instance)?;
        layout.start(&instance).await?;
        Ok(instance.name)
    }

    /// Processes that start from now on run `binary`. Those that are running are left alone.
    pub async fn set_binary(&self, binary: &Path) -> Result<()> {
        let _turn = take_turn(self.dir()).await?;
        let mut layout = self.layout();
        layout.plan.binary = Some(std::path::absolute(binary)?);
        layout.save()
    }

    /// As it is now: another process may have changed it.
    pub(crate) fn layout(&self) -> Layout {
        Layout::load(self.dir()).ok().flatten().unwrap_or_else(|| self.opened.clone())
    }

    pub(crate) fn proxies(&self) -> MutexGuard<'_, Vec<Proxy>> {
        self.proxies.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn set_proxies_up(&self, name: &str, up: bool) -> Result<()> {
        self.proxies().iter_mut().filter(|proxy| proxy.target == name).try_for_each(|proxy| proxy.set_target_up(up))
    }

    fn add_proxies(&self, layout: &Layout, instance: &Instance) -> Result<()> {
        let mut proxies = self.proxies();
        if layout.is_proxied(instance) {
            proxies.push(Proxy::new(&instance.name, None, layout.front(instance), layout.port(instance))?);
        }
        if layout.proxies_buyers(instance) {
            proxies.push(Proxy::new(
                &instance.name,
                None,
                layout.buyers_port(instance),
                layout.port_for(instance, "public"),
            )?);
        }
        if instance.group == "gateway" && layout.proxies_limits_by_caller() {
            let (redis, front) = (layout.instance("redis-limits")?, layout.port_for(instance, "limits-proxy"));
            proxies.push(Proxy::new(&redis.name, Some(&instance.name), front, layout.port(&redis))?);
        }
        Ok(())
    }
}

/// Lets one caller at a time change the layout, until the file is dropped.
pub(crate) async fn take_turn(dir: &Path) -> Result<File> {
    let lock = File::open(dir).with_context(|| format!("cannot open {}", dir.display()))?;
    let locked = within(START_TIMEOUT, || async { lock.try_lock().is_ok() }).await;
    ensure!(locked, "another `seckill up` is still busy in {}", dir.display());
    Ok(lock)
}
