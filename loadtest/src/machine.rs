//! What Linux tells of this machine and its processes. Elsewhere every reading is an error.

use std::fs;

use anyhow::{Context, Result};

/// The unit of CPU time in `/proc`, whatever the kernel's own tick.
const TICKS_PER_SECOND: f64 = 100.0;

/// CPU time of all cores since boot.
#[derive(Clone, Copy)]
pub(crate) struct CpuTimes {
    all: f64,
    idle: f64,
    stolen: f64,
}

impl CpuTimes {
    pub fn now() -> Result<Self> {
        let stat = read("/proc/stat")?;
        let ticks: Vec<f64> = stat.split_whitespace().skip(1).take(8).flat_map(str::parse).collect();
        Ok(Self {
            all: ticks.iter().sum(),
            idle: ticks.iter().skip(3).take(2).sum(),
            stolen: ticks.iter().skip(7).sum(),
        })
    }

    pub fn busy_since(self) -> Result<f64> {
        let now = Self::now()?;
        Ok(1.0 - (now.idle - self.idle) / (now.all - self.all).max(1.0))
    }

    /// The share of the cores' time that a virtual machine's host gave to others.
    pub fn stolen_since(self) -> Result<f64> {
        let now = Self::now()?;
        Ok((now.stolen - self.stolen) / (now.all - self.all).max(1.0))
    }
}

/// The CPU seconds of a process and its children, living or ended.
pub(crate) fn cpu_seconds(pid: u32) -> Result<f64> {
    let children: f64 = children(pid).into_iter().flat_map(cpu_seconds).sum();
    Ok(children + times(&format!("/proc/{pid}/stat"), 0..4)?)
}

/// The CPU seconds that a process has spent in the kernel.
pub(crate) fn system_seconds(pid: u32) -> Result<f64> {
    times(&format!("/proc/{pid}/stat"), 1..2)
}

pub(crate) fn children(pid: u32) -> Vec<u32> {
    let children = read(&format!("/proc/{pid}/task/{pid}/children")).unwrap_or_default();
    children.split_whitespace().flat_map(str::parse).collect()
}

/// The CPU seconds of this process, without those that it has started.
pub(crate) fn own_cpu_seconds() -> Result<f64> {
    times("/proc/self/stat", 0..2)
}

/// The CPU seconds of one thread of this process.
pub(crate) fn thread_cpu_seconds(thread: u32) -> Result<f64> {
    times(&format!("/proc/self/task/{thread}/stat"), 0..2)
}

pub(crate) fn this_thread() -> Result<u32> {
    let link = fs::read_link("/proc/thread-self").context("this needs Linux")?;
    Ok(link.file_name().unwrap_or_default().to_string_lossy().parse()?)
}

/// The most that the process has ever held in memory.
pub(crate) fn peak_megabytes(pid: u32) -> Result<f64> {
    bytes(&format!("/proc/{pid}/status"), "VmHWM").map(|bytes| bytes / 1e6)
}

/// The cores that this process may run on.
pub(crate) fn cores() -> Result<Vec<u32>> {
    let mut cores = Vec::new();
    for range in field("/proc/self/status", "Cpus_allowed_list")?.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        cores.extend(first.parse::<u32>()?..=last.parse()?);
    }
    Ok(cores)
}

pub(crate) fn describe() -> Result<String> {
    let model = field("/proc/cpuinfo", "model name").unwrap_or_else(|_| std::env::consts::ARCH.to_owned());
    let (gigabytes, kernel) = (bytes("/proc/meminfo", "MemTotal")? / 1e9, read("/proc/sys/kernel/osrelease")?);
    Ok(format!("{} cores of {model}, {gigabytes:.0} GB, Linux {}", cores()?.len(), kernel.trim()))
}

/// The sum of some of: user time, system time, and the same of the children that were waited for.
fn times(file: &str, which: std::ops::Range<usize>) -> Result<f64> {
    let stat = read(file)?;
    let after_name = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    Ok(after_name.skip(11 + which.start).take(which.len()).flat_map(str::parse::<f64>).sum::<f64>() / TICKS_PER_SECOND)
}

fn bytes(file: &str, name: &str) -> Result<f64> {
    Ok(field(file, name)?.trim_end_matches(" kB").parse::<f64>()? * 1_024.0)
}

fn field(file: &str, name: &str) -> Result<String> {
    let text = read(file)?;
    let found = text.lines().filter_map(|line| line.split_once(':')).find(|(key, _)| key.trim() == name);
    found.map(|(_, value)| value.trim().to_owned()).with_context(|| format!("{file} has no {name}"))
}

fn read(file: &str) -> Result<String> {
    fs::read_to_string(file).with_context(|| format!("cannot read {file}, which Linux provides"))
}
