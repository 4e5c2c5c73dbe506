//! The outside programs of the benchmark. A missing one is named with what to install, and none outlives its owner.

use std::{env, path::PathBuf, process::Stdio};

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

pub(super) fn find(program: &str) -> Result<PathBuf> {
    let package = match program {
        "pgbench" => "postgresql",
        "taskset" => "util-linux",
        same => same,
    };
    let path = env::var_os("PATH").unwrap_or_default();
    let set_up = env::home_dir().map(|home| home.join(".local/share/seckill/env/bin"));
    let folders = env::split_paths(&path).chain(set_up).chain(["/usr/sbin".into()]);
    let found = folders.map(|folder| folder.join(program)).find(|file| file.is_file());
    found.with_context(|| {
        format!("{program} is not installed: run `apt install {package}`, or your system's equivalent")
    })
}

/// A command that will run on that core alone.
pub(super) fn on_core(core: u32, program: &str) -> Result<Command> {
    let mut command = Command::new(find("taskset")?);
    command.args(["-c", &core.to_string()]).arg(find(program)?).stdin(Stdio::null()).kill_on_drop(true);
    Ok(command)
}

/// Moves every thread of a process to those cores.
pub(super) async fn pin_process(pid: u32, cores: &[u32]) -> Result<()> {
    let cores = Vec::from_iter(cores.iter().map(u32::to_string)).join(",");
    output(Command::new(find("taskset")?).args(["-apc", &cores, &pid.to_string()])).await.map(drop)
}

pub(super) async fn pin_thread(thread: u32, core: u32) -> Result<()> {
    output(Command::new(find("taskset")?).args(["-pc", &core.to_string(), &thread.to_string()])).await.map(drop)
}

pub(super) async fn output(command: &mut Command) -> Result<String> {
    let program = command.as_std().get_program().display().to_string();
    let ended = command.kill_on_drop(true).output().await.with_context(|| format!("cannot run {program}"))?;
    let [printed, complaint] = [ended.stdout, ended.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    ensure!(ended.status.success(), "{program} failed: {} {}", complaint.trim(), printed.trim());
    Ok(printed)
}

/// The number that follows `label` in what a program printed.
pub(super) fn after(printed: &str, label: &str) -> Option<f64> {
    printed.split_once(label)?.1.split_whitespace().next()?.parse().ok()
}
