//! One named process, which any other process can start, find, signal and wait for.
//!
//! A process inherits a lock on its own folder, and is alive exactly while that lock is held. A pid alone would not
//! do: it outlives its process as a zombie, and is then given to a stranger.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};
use tokio::sync::oneshot;

use crate::ports;

/// How long a start may take on a busy machine. A process that exits is reported at once.
pub(crate) const START_TIMEOUT: Duration = Duration::from_secs(120);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Lets this process, and those it starts, hold as many connections as the system allows.
pub fn raise_open_files_limit() {
    let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) else { return };
    // macOS reports no hard limit, yet refuses a large one.
    let wishes = [1 << 20, 10_240].map(|wish| hard.min(wish));
    let _ = wishes.into_iter().any(|wish| wish <= soft || setrlimit(Resource::RLIMIT_NOFILE, wish, hard).is_ok());
}

/// A command for [`Process::spawn`]. The shell only moves the locked folder from standard input to descriptor 3.
pub(crate) fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", r#"exec "$0" "$@" 3<&0 </dev/null"#]).arg(program);
    command
}

/// Whether `condition` came true within `limit`.
pub(crate) async fn within<F: Future<Output = bool>>(limit: Duration, condition: impl Fn() -> F) -> bool {
    let deadline = Instant::now() + limit;
    while !condition().await {
        if Instant::now() > deadline {
            return false;
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    true
}

#[derive(Clone)]
pub(crate) struct Process {
    pub name: String,
    pub home: PathBuf,
    pub log: PathBuf,
}

impl Process {
    pub fn new(dir: &Path, name: &str) -> Self {
        Self { name: name.to_owned(), home: dir.join(name), log: dir.join(format!("logs/{name}.log")) }
    }

    /// Every process that was ever started in `dir`.
    pub fn all_in(dir: &Path) -> Vec<Self> {
        let homes = fs::read_dir(dir).into_iter().flatten().flatten();
        let all = homes.map(|home| Self::new(dir, &home.file_name().to_string_lossy()));
        all.filter(|process| process.home.join("pid").exists()).collect()
    }

    pub fn data(&self) -> PathBuf {
        self.home.join("data")
    }

    pub fn erase(&self) -> Result<()> {
        let data = self.data();
        if data.exists() {
            fs::remove_dir_all(&data).with_context(|| format!("cannot erase {}", data.display()))?;
        }
        Ok(())
    }

    pub fn is_alive(&self) -> bool {
        File::open(&self.home).is_ok_and(|home| home.try_lock_shared().is_err())
    }

    pub fn pid(&self) -> Option<u32> {
        self.is_alive().then(|| fs::read_to_string(self.home.join("pid")).ok()?.trim().parse().ok())?
    }

    pub async fn spawn(&self, mut command: Command) -> Result<oneshot::Receiver<ExitStatus>> {
        fs::create_dir_all(&self.home)?;
        fs::create_dir_all(self.home.with_file_name("logs"))?;
        let lock = File::open(&self.home)?;
        let locked = within(Duration::from_secs(5), || async { lock.try_lock().is_ok() }).await;
        ensure!(locked, "{} is already running", self.name);
        let log = File::options().create(true).append(true).open(&self.log)?;
        let pid_file = File::create(self.home.join("pid"))?;

        // In a group of its own, Ctrl-C reaches only the owner, which stops everything in order.
        command.stdin(lock.try_clone()?).stdout(log.try_clone()?).stderr(log).process_group(0);
        let mut child = command.spawn().with_context(|| format!("cannot start {}", self.name))?;
        fs::write(self.home.join("pid"), child.id().to_string())?;

        let (exited, exit) = oneshot::channel();
        std::thread::spawn(move || {
            let status = child.wait();
            let _ = pid_file.set_len(0);
            drop(lock);
            status.map(|status| exited.send(status))
        });
        Ok(exit)
    }

    /// Runs a step that prepares the process's data.
    pub async fn run(&self, command: Command) -> Result<()> {
        let status = self.spawn(command).await?.await?;
        // Whatever another thread is starting holds a copy of the lock, from its fork to its exec.
        within(Duration::from_secs(5), || async { !self.is_alive() }).await;
        if status.success() { Ok(()) } else { Err(self.failure("could not be set up")) }
    }

    /// Starts the server that will listen on `ports`, unless it runs, and returns without waiting for it.
    pub async fn serve(&self, command: Command, ports: &[u16]) -> Result<()> {
        if self.is_alive() {
            return Ok(());
        }
        for &port in ports {
            let free = within(Duration::from_secs(2), || async { ports::is_free(port) }).await;
            ensure!(free, "port {port}, which {} needs, is taken: stop the program that holds it", self.name);
        }
        self.spawn(command).await.map(drop)
    }

    pub async fn until_ready<F: Future<Output = bool>>(&self, is_ready: impl Fn() -> F) -> Result<()> {
        let probe = || async { tokio::time::timeout(Duration::from_secs(2), is_ready()).await.unwrap_or(false) };
        let settled = within(START_TIMEOUT, || async { !self.is_alive() || probe().await }).await;
        match (self.is_alive(), settled) {
            (true, true) => Ok(()),
            (true, false) => Err(self.failure(&format!("was not ready after {} s", START_TIMEOUT.as_secs()))),
            (false, _) => Err(self.failure("exited")),
        }
    }

    /// Signals the process but not its children. A dead process is left in peace.
    pub fn signal(&self, signal: Signal) {
        self.pid().into_iter().for_each(|pid| send(pid, signal));
    }

    /// Signals the process and its children. PostgreSQL's each lead their own group, so they must be looked up.
    pub fn signal_tree(&self, signal: Signal) {
        let Some(pid) = self.pid() else { return };
        // Stopped, it cannot fork a child that the list would miss.
        send(pid, Signal::SIGSTOP);
        children(pid).into_iter().chain([pid]).for_each(|pid| send(pid, signal));
    }

    /// Asks the process to exit, even a frozen one, and kills it if it has not done so after `grace`.
    pub async fn stop(&self, signal: Signal, grace: Duration) -> Result<()> {
        self.signal_tree(Signal::SIGCONT);
        self.signal(signal);
        if within(grace, || async { !self.is_alive() }).await { Ok(()) } else { self.kill().await }
    }

    pub async fn kill(&self) -> Result<()> {
        self.signal_tree(Signal::SIGKILL);
        if !within(Duration::from_secs(20), || async { !self.is_alive() }).await {
            bail!("a child of {} outlived it: end the process that has {} open", self.name, self.home.display());
        }
        Ok(())
    }

    fn failure(&self, what: &str) -> anyhow::Error {
        anyhow!("{} {what}; {} ends with: {}", self.name, self.log.display(), last_words(&self.log).unwrap_or_default())
    }
}

fn send(pid: u32, signal: Signal) {
    // It fails only if the process has just exited.
    let _ = kill(Pid::from_raw(pid.cast_signed()), signal);
}

fn children(parent: u32) -> Vec<u32> {
    let Ok(mut system) = System::new() else { return vec![] };
    let _ =
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, ProcessRefreshKind::nothing().without_tasks());
    let all = system.processes().values();
    all.filter(|child| child.parent().is_some_and(|pid| pid.as_u32() == parent))
        .map(|child| child.pid().as_u32())
        .collect()
}

/// The log's last lines as one, without those of a stack trace.
fn last_words(log: &Path) -> Option<String> {
    let (mut file, mut tail) = (File::open(log).ok()?, Vec::new());
    let _ = file.seek(SeekFrom::End(-8192));
    file.read_to_end(&mut tail).ok()?;
    let tail = String::from_utf8_lossy(&tail);
    let lines: Vec<_> = tail.lines().filter(|line| !line.is_empty() && !line.starts_with('\t')).collect();
    Some(lines[lines.len().saturating_sub(3)..].join(" | "))
}
