//! `up`, `status`, `start` and Ctrl-C, on a machine that has servers of its own.

use std::{
    fs,
    io::{self, BufRead, BufReader},
    net::TcpListener,
    path::Path,
    process::{Command, Output, Stdio},
};

use crate::harness::*;

fn seckill(dir: &Path, words: &[&str]) -> Output {
    Command::new(BINARY).current_dir(dir).env_remove("SECKILL_DIR").args(words).output().unwrap()
}

fn signal(name: &str, pid: impl ToString) -> bool {
    Command::new("sh").args(["-c", "kill -$0 $1", name, &pid.to_string()]).output().unwrap().status.success()
}

#[test]
fn a_stack_starts_beside_the_users_own_servers_and_ctrl_c_leaves_nothing_behind() {
    alone(|| {
        // If binding fails, something else holds the port, which is as good.
        let _taken = [5432, 6379, 9092].map(|port| TcpListener::bind(("127.0.0.1", port)));
        let dir = tempfile::tempdir().unwrap();
        let mut up = Command::new(BINARY);
        up.current_dir(&dir).env_remove("SECKILL_DIR").args(["up", "--port", "0"]);
        let mut up = up.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut said = BufReader::new(up.stderr.take().unwrap()).lines().map(Result::unwrap);
        let ready = said.any(|line| line.contains("Ctrl-C"));
        let processes = || {
            let status: Value = serde_json::from_slice(&seckill(dir.path(), &["status", "--json"]).stdout).unwrap();
            status["processes"].as_array().unwrap().clone()
        };
        let before = processes();
        signal("KILL", &before.iter().find(|process| process["name"] == "coupon-1").unwrap()["pid"]);
        let restarted = seckill(dir.path(), &["start", "coupon-1"]).status.success();
        let after = processes();
        signal("INT", up.id());

        assert!(up.wait().unwrap().success() && ready && restarted);
        assert_eq!(after.len(), 11);
        for (before, after) in before.iter().zip(&after) {
            assert!(after["address"].as_str().unwrap().starts_with("127.0.0.1:") && after["pid"].is_number());
            assert_eq!(before["address"], after["address"]);
            assert_eq!(before["pid"] != after["pid"], after["name"] == "coupon-1");
        }
        assert!(processes().iter().all(|process| process["pid"].is_null()));
    });
}

#[test]
fn a_command_whose_reader_has_gone_does_its_work_and_keeps_its_exit_code() {
    on_shared_stack(async |system| {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("few.toml"), "buyers = 5\nduration = '1s'\nbehaviour.watch = 0").unwrap();
        for (words, code) in [
            (["status"].as_slice(), 0),
            (&["status", "--json"], 0),
            (&["loadtest", "few.toml", "--json", "report.json"], 0),
            (&["loadtest", "missing.toml"], 1),
        ] {
            let (_, unread) = io::pipe().unwrap();
            let mut command = Command::new(BINARY);
            command.current_dir(&dir).args(words).arg("--dir").arg(system.stack.dir());
            let ended = command.stdout(unread.try_clone().unwrap()).stderr(unread).status().unwrap();
            assert_eq!(ended.code(), Some(code), "{words:?}");
        }
        let report: Value = serde_json::from_slice(&fs::read(dir.path().join("report.json")).unwrap()).unwrap();
        assert_eq!(report["load"]["buyers"], 5);
    });
}

#[test]
fn a_taken_port_a_missing_stack_and_an_unknown_name_each_get_one_line() {
    let (dir, taken) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = taken.local_addr().unwrap().port().to_string();
    for (words, advice) in [
        (["up", "--port", &port].as_slice(), "--port"),
        (&["loadtest", "--dir", "elsewhere"], "seckill up"),
        (&["drill", "stock-dwon"], "stock-down"),
    ] {
        let output = seckill(dir.path(), words);
        let said = String::from_utf8(output.stderr).unwrap();
        let lines = Vec::from_iter(said.lines().filter(|line| !line.contains("NOT USING APACHE KAFKA")));
        assert!(output.status.code() == Some(1) && lines.len() == 1 && said.contains(advice), "{said}");
    }
}
