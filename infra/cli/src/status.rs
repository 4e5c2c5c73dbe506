//! Prints a local stack, for people or for programs.

use anyhow::Result;
use seckill_stack::{Broker, Stack};

pub fn print_json(stack: &Stack) -> Result<()> {
    println!("{}", serde_json::to_string_pretty(&stack.status())?);
    Ok(())
}

pub fn print(stack: &Stack) {
    let mut table = format!("{:<16}{:<18}PID\n", "NAME", "ADDRESS");
    for process in stack.status().processes {
        let pid = process.pid.map_or("not running".to_owned(), |pid| pid.to_string());
        table += &format!("{:<16}{:<18}{pid}\n", process.name, process.address);
    }
    println!("{table}\n{}", addresses(stack));
}

pub fn print_addresses(stack: &Stack) {
    println!("{}\n", addresses(stack));
}

fn addresses(stack: &Stack) -> String {
    let status = stack.status();
    let broker = match status.broker {
        Broker::Apache => "Apache Kafka",
        Broker::Embedded => "EMBEDDED, not Apache Kafka: it keeps nothing on disk",
    };
    format!(
        "Buyers          {}\nControl room    {}  (token: {})\nBroker          {broker}\nLogs            {}",
        status.gateways.join("  "),
        status.admin,
        status.admin_token,
        stack.log("*").display()
    )
}
