//! How hard this replica is working: its CPU, its memory, and how long its tasks and its requests wait for their turn.

use std::{num::NonZeroUsize, time::Duration};

use metrics::gauge;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};
use tokio::time::{Instant, sleep_until};

use crate::tasks::next_beat;

/// The delay that counts is the least of this many: a standing queue shows in all of them, a hiccup in only one.
const PROBES: usize = 3;
/// How often CPU and memory are read.
const USAGE_PERIOD: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Default)]
pub(super) struct Load {
    pub cpu_percent: f64,
    pub memory_bytes: u64,
    /// How long a task that is ready waits.
    pub task_delay: Duration,
    /// How long a new request waits: as a task, and in its listener's queue.
    pub queue_delay: Duration,
}

/// Measures the load, by how late it is woken.
pub(super) struct Probe {
    system: System,
    cores: f64,
    /// How late each probe was, and how long a request had waited.
    delays: [(Duration, Duration); PROBES],
    /// When CPU time was last read, and what it was.
    cpu: (Instant, Duration),
    load: Load,
}

impl Probe {
    pub fn new(threads: Option<NonZeroUsize>) -> anyhow::Result<Self> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let cores = threads.map_or(cores, |threads| cores.min(threads.get())) as f64;
        let mut system = System::new()?;
        let cpu = (Instant::now(), usage(&mut system).0);
        Ok(Self { system, cores, delays: Default::default(), cpu, load: Load::default() })
    }

    /// The load at the next beat of `period`. `longest_wait` is then asked for that of the requests since the last.
    pub async fn next(&mut self, period: Duration, longest_wait: impl FnOnce() -> Duration) -> Load {
        let due = next_beat(period);
        sleep_until(due).await;
        let (now, (since, cpu_before)) = (Instant::now(), self.cpu);
        self.delays.rotate_left(1);
        self.delays[0] = (now - due, longest_wait());
        self.load.task_delay = self.delays.iter().map(|&(late, _)| late).min().unwrap_or_default();
        self.load.queue_delay = self.delays.iter().map(|&(late, waited)| late + waited).min().unwrap_or_default();
        if now - since >= USAGE_PERIOD {
            let (cpu, memory_bytes) = usage(&mut self.system);
            self.load.cpu_percent = 100.0 * cpu.saturating_sub(cpu_before).div_duration_f64(now - since) / self.cores;
            (self.cpu, self.load.memory_bytes) = ((now, cpu), memory_bytes);
            gauge!("seckill_process_resident_bytes").set(memory_bytes as f64);
            gauge!("seckill_process_cpu_seconds").set(cpu.as_secs_f64());
        }
        self.load
    }
}

/// CPU time so far, and resident bytes.
fn usage(system: &mut System) -> (Duration, u64) {
    let pid = sysinfo::Pid::from_u32(std::process::id());
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_cpu().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, wanted);
    system.process(pid).map(|own| (Duration::from_millis(own.accumulated_cpu_time()), own.memory())).unwrap_or_default()
}
