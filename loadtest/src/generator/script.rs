//! How a script behaves. It clicks again as soon as it has an answer, with a new key and no regard for `Retry-After`,
//! and it never pays for what it gets.

use tokio::time::Instant;

use super::{Crowd, session::Reply};

pub(super) async fn visit(crowd: &Crowd, number: u32, due: Instant) {
    let session = crowd.session(number, due, &mut crowd.dice(number));
    for key in 0..crowd.scenario.behaviour.script_clicks {
        if let Reply::PoolExhausted = session.purchase(key, Instant::now()).await {
            return;
        }
    }
}
