//! Sends events as Stripe does: signed over the time and the body, and again until they are taken.

use std::{sync::Arc, time::Duration};

use chrono::Utc;
use ring::hmac;
use serde_json::Value;
use tokio::time::sleep;

use crate::{Provider, faults};

/// The pauses double from a second, so the last try comes after about two minutes.
const TRIES: usize = 8;
const TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) fn send(provider: &Arc<Provider>, event: Value) {
    let faults = faults::in_force(provider);
    let copies =
        if faults::strikes(faults.lose_webhooks) { 0 } else { 1 + u8::from(faults::strikes(faults.repeat_webhooks)) };
    for _ in 0..copies {
        let delay = Duration::from_millis(fastrand::u32(..=faults.delay_webhooks_ms).into());
        tokio::spawn(deliver(provider.clone(), event.to_string(), delay));
    }
}

async fn deliver(provider: Arc<Provider>, body: String, mut pause: Duration) {
    let key = hmac::Key::new(hmac::HMAC_SHA256, provider.config.stripe_webhook_secret.as_bytes());
    for (tried, url) in provider.config.webhook_urls.iter().cycle().take(TRIES).enumerate() {
        sleep(pause).await;
        let now = Utc::now().timestamp();
        let signature = hex::encode(hmac::sign(&key, format!("{now}.{body}").as_bytes()));
        let request = provider.client.post(url).header("content-type", "application/json").timeout(TIMEOUT);
        let request = request.header("stripe-signature", format!("t={now},v1={signature}")).body(body.clone());
        if request.send().await.is_ok_and(|reply| reply.status().is_success()) {
            return;
        }
        pause = Duration::from_secs(1 << tried);
    }
}
