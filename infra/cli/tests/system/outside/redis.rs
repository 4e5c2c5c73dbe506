//! Redis with the documented user, with too few permissions, with TLS, as a cluster, and in other makes.

use std::{env, fs, process::Command};

use seckill_stack::{Ha, Plan};
use tempfile::TempDir;

use super::{
    authority::Authority,
    child::{Child, free_port},
    replica::Replica,
    sale::{sells, system_with},
};
use crate::harness::*;

const USERS: &str = include_str!("../../../../redis/users.acl");
const STOCK: &str = "SECKILL_STOCK_REDIS_URL";
const LIMITS: &str = "SECKILL_LIMITS_REDIS_URL";

pub struct Redis {
    pub url: String,
    _child: Child,
    _folder: TempDir,
}

impl Redis {
    /// With the documented users, and `changes` to Seckill's.
    pub async fn start(program: &str, changes: &str, tls: Option<&Authority>) -> Self {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        let users = format!("{} {changes}", USERS.trim().replace("PASSWORD", "hunter2"));
        fs::write(folder.path().join("users.acl"), users.trim()).unwrap();
        let mut command = Command::new(program);
        command.current_dir(&folder).args(["--bind", "127.0.0.1", "--save", "", "--aclfile", "users.acl"]);
        if let Some(Authority { certificate, key, .. }) = tls {
            command.args([
                "--port",
                "0",
                "--tls-auth-clients",
                "no",
                "--tls-cert-file",
                certificate,
                "--tls-key-file",
                key,
            ]);
        }
        command.args([if tls.is_some() { "--tls-port" } else { "--port" }, &port.to_string()]);
        let url = format!("{}://seckill:hunter2@127.0.0.1:{port}", if tls.is_some() { "rediss" } else { "redis" });
        Self { url, _child: Child::listening(&mut command, port).await, _folder: folder }
    }
}

async fn sells_on(program: &str) {
    let (stock, limits) = (Redis::start(program, "", None).await, Redis::start(program, "", None).await);
    let system = system_with(&[(STOCK, &stock.url), (LIMITS, &limits.url)]).await;
    sells(&system, &system.status.postgres_url).await;
    for store in ["redis-stock", "redis-limits"] {
        assert!(system.metric("seckill_redis_memory_bytes", &[("store", store)]).await > 0.0);
    }
}

#[test]
fn a_sale_runs_on_a_redis_user_with_the_documented_permissions() {
    on_own_servers(async || sells_on("redis-server").await);
}

#[test]
fn limit_checks_share_calls_on_one_server_and_keep_to_their_slots_on_a_cluster() {
    on_own_servers(async || {
        let limits = Redis::start("redis-server", "", None).await;
        let system = system_with(&[(LIMITS, &limits.url)]).await;
        system.rush(&system.sale(json!({"stock": 200})).await, 200).await;
        let mut redis = redis::Client::open(&*limits.url).unwrap().get_multiplexed_async_connection().await.unwrap();
        let stats: redis::InfoDict = redis::cmd("INFO").arg("commandstats").query_async(&mut redis).await.unwrap();
        let calls = |command| -> u32 {
            let line: String = stats.get(&format!("cmdstat_{command}")).unwrap();
            line.split(['=', ',']).nth(1).unwrap().parse().unwrap()
        };
        // A script call reads the clock once, and sets the expiry of each key that it makes.
        assert!(calls("time") < calls("pexpire"), "{stats:?}");
    });
    on_own_stack(Plan { ha: Some(Ha::Cluster), ..Plan::default() }, async |system| {
        let failed =
            async || system.metric("seckill_fallbacks_total", &[("feature", "limits"), ("cause", "failed")]).await;
        let (sale, before) = (system.sale(json!({"stock": 200})).await, failed().await);
        system.rush(&sale, 200).await;
        assert!(system.metric("seckill_limit_store_calls_total", &[("limit", "user")]).await > 0.0);
        assert_eq!(failed().await, before);
    });
}

#[test]
#[ignore = "run by infra/compatibility"]
fn a_sale_runs_on_valkey_and_on_other_versions_of_redis() {
    let programs = env::var_os("REDIS_SERVERS").expect("REDIS_SERVERS lists their programs, as PATH lists folders");
    for program in env::split_paths(&programs) {
        println!("{}", program.display());
        on_own_servers(async || sells_on(program.to_str().unwrap()).await);
    }
}

#[test]
fn the_documented_permissions_are_the_commands_in_the_source_and_each_that_is_missing_is_named() {
    let granted = USERS.split_whitespace().filter_map(|word| word.strip_prefix('+')).map(str::to_uppercase);
    let granted = Vec::from_iter(granted.filter(|name| !["INFO", "EVALSHA", "SCRIPT|LOAD"].contains(&name.as_str())));

    let mut search = Command::new("git");
    search.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."));
    search.args(["grep", "--no-index", "-ohE", r#"(redis\.call|write_all|cmd)\(["'][A-Z]+"#, "--"]);
    let found = search.args(["services/*/src/*", "shared/resilience/src/*.lua", ":!*tests*"]).output().unwrap().stdout;
    let found = String::from_utf8(found).unwrap();
    let used = found.lines().filter_map(|call| call.rsplit(['"', '\'']).next()).filter(|&name| name != "INFO");
    assert_eq!(std::collections::BTreeSet::from_iter(used), granted.iter().map(String::as_str).collect());

    on_own_servers(async || {
        let redis = Redis::start("redis-server", "-@all +info +evalsha +script|load", None).await;
        let mut named = String::new();
        for (service, variable, check) in [("stock", STOCK, "redis-stock"), ("gateway", LIMITS, "redis-limits")] {
            let replica = Replica::start(service, &[(variable, &redis.url)]).await;
            replica.until_refused(check, "a script may not run", "hunter2").await;
            named += &replica.get("/readyz").await;
        }
        let named = Vec::from_iter(named.split([' ', ',', ':']));
        // Only erasing a buyer needs these two, and a user made for release 0.1.0 lacks them and must still sell.
        let unnamed = Vec::from_iter(granted.iter().filter(|command| !named.contains(&command.as_str())));
        assert_eq!(unnamed, ["LPOS", "LSET"], "{named:?}");
    });
}

#[test]
fn a_user_without_dangerous_commands_a_wrong_password_and_a_strange_certificate_are_named() {
    on_own_servers(async || {
        let authority = Authority::new();
        let careful = Redis::start("redis-server", "+@all -@dangerous", None).await;
        let secure = Redis::start("redis-server", "", Some(&authority)).await;
        for (url, cause) in [
            (careful.url.clone(), "'info'"),
            (careful.url.replace("hunter2", "hunter22"), "WRONGPASS"),
            (secure.url.clone(), "certificate"),
        ] {
            Replica::start("stock", &[(STOCK, &url)]).await.until_refused("redis-stock", cause, "hunter2").await;
        }
        let trusting = Replica::start("stock", &[(STOCK, &secure.url), ("SSL_CERT_FILE", &authority.root)]).await;
        trusting.until_passed("redis-stock").await;
    });
}

#[test]
fn preflight_names_what_keeps_a_replica_from_being_ready() {
    on_own_stack(Plan { gateways: 1, ..Plan::default() }, async |system| {
        let redis = Redis::start("redis-server", "-info", None).await;
        let gateway = system.status.processes.iter().find(|process| process.name == "gateway-1").unwrap();
        let variables =
            [(STOCK, &*redis.url), ("SECKILL_GATEWAY_PEERS", &gateway.address), ("SECKILL_NAME", "stock-9")];
        let _replica = Replica::start("stock", &variables).await;
        until("preflight names the permission", async || {
            let mut preflight = Command::new(BINARY);
            let output =
                preflight.args(["preflight", "--patience", "0s", "--dir"]).arg(system.stack.dir()).output().unwrap();
            let said = String::from_utf8(output.stdout).unwrap();
            assert!(output.status.code() == Some(1) && !said.contains("hunter2"), "{said}");
            said.lines().any(|line| line.contains("stock-9 is not ready") && line.contains("'info'"))
        })
        .await;

        let stranger = [("SECKILL_GATEWAY_PEERS", &*gateway.address), ("SECKILL_INTERNAL_TOKEN", "hunter2")];
        Replica::start("coupon", &stranger).await.until_refused("heartbeat", "SECKILL_INTERNAL_TOKEN", "hunter2").await;
    });
}
