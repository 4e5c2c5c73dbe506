//! Redis as a local process, and as much of its protocol as starting it takes.

use std::fs;
use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::process::{self, Process};
use crate::{ports, tools};

/// A hold is on disk before it is answered, and is never evicted. The log is rewritten only once it holds some 350,000
/// orders, so that few sales meet a rewrite.
pub(crate) const DURABLE: &str =
    "appendonly yes\nappendfsync always\nauto-aof-rewrite-min-size 256mb\nmaxmemory-policy noeviction\n";
/// Quotas are worthless after a restart, and every key of theirs expires.
pub(crate) const VOLATILE: &str = "appendonly no\nmaxmemory 256mb\nmaxmemory-policy volatile-ttl\n";

/// Starts a server with `settings`, unless it has some already: Sentinel keeps what it has decided in that file.
pub(crate) async fn start(process: &Process, port: u16, settings: &str, flags: &[&str]) -> Result<()> {
    let mut server = process::command(tools::redis()?);
    let file = process.data().join("redis.conf");
    if !file.exists() {
        fs::create_dir_all(process.data())?;
        fs::write(&file, settings)?;
    }
    server.current_dir(process.data()).arg(file).args(flags);
    server.args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--dir", "."]);
    if !flags.contains(&"--sentinel") {
        server.args(["--save", ""]);
    }
    process.serve(server, &[port]).await?;
    process.until_ready(|| says(port, "PING", "+PONG")).await
}

pub(crate) async fn says(port: u16, command: &str, part: &str) -> bool {
    ask(port, command).await.is_ok_and(|reply| reply.contains(part))
}

/// The raw reply to an inline command.
pub(crate) async fn ask(port: u16, command: &str) -> Result<String> {
    tokio::time::timeout(Duration::from_secs(2), exchange(port, command)).await?
}

async fn exchange(port: u16, command: &str) -> Result<String> {
    // The echo of a second command marks the reply's end, so nothing needs parsing.
    const END: &str = "end-of-reply\r\n";
    let mut stream = BufReader::new(TcpStream::connect(ports::address(port)).await?);
    stream.write_all(format!("{command}\r\nPING {END}").as_bytes()).await?;
    let mut reply = String::new();
    while !reply.ends_with(END) {
        ensure!(stream.read_line(&mut reply).await? > 0, "Redis hung up on {command}");
        ensure!(!reply.starts_with('-'), "Redis refused {command}: {}", reply.trim_end());
    }
    Ok(reply)
}
