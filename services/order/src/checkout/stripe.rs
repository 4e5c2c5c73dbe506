//! Stripe Checkout, as a [`Provider`].

use anyhow::{Context, ensure};
use reqwest::{Client, RequestBuilder, StatusCode, Url, header::RETRY_AFTER, redirect::Policy};
use ring::hmac;
use seckill_contract::{Cents, OrderId, Time};
use seckill_resilience::CallError;
use seckill_runtime::Secret;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::provider::{Answer, Intent, Opened, Payment, Provider, Refunds, Session, SessionStatus, Webhook};

/// Stripe's own libraries allow the same.
const WEBHOOK_TOLERANCE_SECONDS: u64 = 300;
/// Stripe counts these in another unit than ISO 4217 does, so an amount would be wrong a hundredfold.
const COUNTED_OTHERWISE: [&str; 3] = ["ISK", "MGA", "UGX"];

/// How order reaches Stripe.
#[derive(Clone, Debug, clap::Args)]
#[non_exhaustive]
pub struct StripeSettings {
    /// Stripe's secret key, which turns hosted checkout on
    #[arg(long, env = "SECKILL_STRIPE_KEY", hide_env_values = true)]
    pub stripe_key: Option<Secret>,

    /// The signing secret of the webhook that Stripe sends to /api/v1/payments/webhook
    #[arg(long, env = "SECKILL_STRIPE_WEBHOOK_SECRET", hide_env_values = true)]
    pub stripe_webhook_secret: Option<Secret>,

    /// Stripe's API [default: https://api.stripe.com]
    #[arg(long, env = "SECKILL_STRIPE_URL")]
    pub stripe_url: Option<String>,
}

pub(crate) struct Stripe {
    api: String,
    key: Secret,
    webhook_key: hmac::Key,
    client: Client,
}

#[derive(Deserialize)]
struct StripeSession {
    id: String,
    url: Option<String>,
    status: Option<String>,
    payment_status: String,
    payment_intent: Option<String>,
    amount_total: Option<Cents>,
    client_reference_id: Option<String>,
}

#[derive(Deserialize)]
struct Refund {
    amount: Cents,
    status: Option<String>,
}

#[derive(Deserialize)]
struct Event {
    id: String,
    data: EventData,
}

#[derive(Deserialize)]
struct EventData {
    object: Value,
}

#[derive(Deserialize)]
struct List<T> {
    data: Vec<T>,
    has_more: bool,
}

impl Stripe {
    /// Nothing if no key is given.
    pub(crate) fn new(settings: &StripeSettings) -> anyhow::Result<Option<Self>> {
        let given = |secret: &Option<Secret>| secret.clone().filter(|secret| !secret.expose().trim().is_empty());
        let url = settings.stripe_url.as_deref().map(str::trim).filter(|url| !url.is_empty());
        let Some(key) = given(&settings.stripe_key) else {
            ensure!(url.is_none(), "SECKILL_STRIPE_URL needs SECKILL_STRIPE_KEY");
            return Ok(None);
        };
        let secret =
            given(&settings.stripe_webhook_secret).context("SECKILL_STRIPE_KEY needs SECKILL_STRIPE_WEBHOOK_SECRET")?;
        let api = url.unwrap_or("https://api.stripe.com").trim_end_matches('/').to_owned();
        let is_web = Url::parse(&api).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        ensure!(is_web, "SECKILL_STRIPE_URL must begin with http:// or https://");
        let webhook_key = hmac::Key::new(hmac::HMAC_SHA256, secret.expose().trim().as_bytes());
        Ok(Some(Self {
            api,
            key,
            webhook_key,
            client: Client::builder().redirect(Policy::none()).user_agent("seckill").build()?,
        }))
    }

    fn get(&self, path: &str) -> RequestBuilder {
        self.client.get(format!("{}/v1/{path}", self.api))
    }

    fn post(&self, path: &str) -> RequestBuilder {
        // Stripe's API asks for this type even with no fields.
        self.client.post(format!("{}/v1/{path}", self.api)).header("content-type", "application/x-www-form-urlencoded")
    }

    /// The inner error is the message of a `400`, by which Stripe says that it is well and the request is not.
    async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<Result<T, String>, CallError> {
        let response = request.bearer_auth(self.key.expose().trim()).send().await.map_err(unanswered)?;
        let status = response.status();
        if status.is_success() {
            return response.json().await.map(Ok).map_err(unanswered);
        }
        let wait = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let body: Value = response.json().await.unwrap_or_default();
        match status {
            // A `409` says that a request with the same key is still running.
            StatusCode::CONFLICT => Err(CallError::timeout()),
            StatusCode::TOO_MANY_REQUESTS => Err(CallError::throttled(wait.map(std::time::Duration::from_secs))),
            StatusCode::BAD_REQUEST => Ok(Err(body["error"]["message"].as_str().unwrap_or_default().to_owned())),
            // The message of a `401` quotes part of the key.
            _ => Err(CallError::failed(format_args!("Stripe answered {status}"))),
        }
    }

    async fn read<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, CallError> {
        self.send(request).await?.map_err(CallError::failed)
    }
}

impl Provider for Stripe {
    fn create<'a>(&'a self, intent: &'a Intent) -> Answer<'a, Opened> {
        Box::pin(async move {
            if COUNTED_OTHERWISE.contains(&intent.currency.as_str()) {
                return Ok(Opened::Refused(format!("{} is not supported", intent.currency.as_str())));
            }
            let (amount, currency) = (intent.amount.get().to_string(), intent.currency.as_str().to_lowercase());
            let mut form = vec![
                ("mode", "payment"),
                ("client_reference_id", intent.order_id.as_str()),
                ("metadata[order_id]", intent.order_id.as_str()),
                ("line_items[0][quantity]", "1"),
                ("line_items[0][price_data][currency]", &currency),
                ("line_items[0][price_data][unit_amount]", &amount),
                ("line_items[0][price_data][product_data][name]", &intent.title),
            ];
            form.extend(intent.return_url.iter().flat_map(|url| [("success_url", url.as_str()), ("cancel_url", url)]));
            let request = self.post("checkout/sessions").header("idempotency-key", &intent.idempotency_key).form(&form);
            match self.send(request).await? {
                Ok(StripeSession { id, url: Some(url), .. }) => Ok(Opened::Session(Session { id, url })),
                Ok(_) => Err(CallError::failed("Stripe made a session with no page")),
                Err(message) => Ok(Opened::Refused(message)),
            }
        })
    }

    fn query<'a>(&'a self, session: &'a str) -> Answer<'a, SessionStatus> {
        Box::pin(async move {
            let session: StripeSession = self.read(self.get(&format!("checkout/sessions/{session}"))).await?;
            match (session.payment_status.as_str(), session.status.as_deref()) {
                ("paid", _) => session
                    .payment()
                    .map(SessionStatus::Paid)
                    .ok_or_else(|| CallError::failed("a paid session names no payment")),
                (_, Some("expired")) => Ok(SessionStatus::Closed),
                // One that is complete and unpaid waits for a slow means of payment, such as a bank debit.
                _ => Ok(SessionStatus::Open),
            }
        })
    }

    fn close<'a>(&'a self, session: &'a str) -> Answer<'a, bool> {
        Box::pin(async move {
            let expired = self.send::<StripeSession>(self.post(&format!("checkout/sessions/{session}/expire"))).await?;
            Ok(expired.is_ok_and(|session| session.status.as_deref() == Some("expired")))
        })
    }

    fn refunds<'a>(&'a self, payment: &'a str) -> Answer<'a, Refunds> {
        Box::pin(async move {
            let request = self.get("refunds").query(&[("payment_intent", payment), ("limit", "100")]);
            let List::<Refund> { data, .. } = self.read(request).await?;
            let sum = |statuses: &[&str]| {
                let matching =
                    data.iter().filter(|refund| statuses.contains(&refund.status.as_deref().unwrap_or_default()));
                Cents::try_from(matching.map(|refund| refund.amount.get()).sum::<i64>()).map_err(CallError::failed)
            };
            Ok(Refunds {
                done: sum(&["succeeded"])?,
                pending: sum(&["pending", "requires_action"])?,
                count: data.len(),
            })
        })
    }

    fn refund<'a>(&'a self, order: &'a OrderId, payment: &'a str, amount: Cents, key: &'a str) -> Answer<'a, bool> {
        Box::pin(async move {
            let form = [
                ("payment_intent", payment),
                ("amount", &amount.get().to_string()),
                ("metadata[order_id]", order.as_str()),
            ];
            let refund = self.send::<Refund>(self.post("refunds").header("idempotency-key", key).form(&form)).await?;
            let refund = refund.inspect_err(|cause| tracing::warn!(%order, cause, "Stripe refuses a refund"));
            Ok(refund.is_ok_and(|refund| refund.status.as_deref() == Some("succeeded")))
        })
    }

    fn read_webhook(&self, headers: &[(String, String)], body: &str, now: Time) -> Option<Webhook> {
        let (_, header) = headers.iter().find(|(name, _)| name == "stripe-signature")?;
        let values = |name| header.split(',').filter_map(move |part| part.trim().strip_prefix(name));
        let sent_at: i64 = values("t=").next()?.parse().ok()?;
        let signed = format!("{sent_at}.{body}");
        // There are two while the secret is being changed.
        let mut signatures = values("v1=").take(4).filter_map(|signature| hex::decode(signature).ok());
        let is_signed =
            signatures.any(|signature| hmac::verify(&self.webhook_key, signed.as_bytes(), &signature).is_ok());
        (is_signed && sent_at.abs_diff(now.timestamp()) <= WEBHOOK_TOLERANCE_SECONDS).then(|| {
            let event = serde_json::from_str::<Event>(body).ok();
            let order_id = event.and_then(|event| event.data.object["metadata"]["order_id"].as_str()?.parse().ok());
            Webhook { order_id, reply: String::new() }
        })
    }

    fn payments<'a>(&'a self, since: Time, cursor: Option<&'a str>) -> Answer<'a, (Vec<Payment>, Option<String>)> {
        Box::pin(async move {
            let since = since.timestamp().to_string();
            let mut query = vec![("type", "checkout.session.completed"), ("created[gte]", &since), ("limit", "100")];
            query.extend(cursor.map(|cursor| ("starting_after", cursor)));
            let List::<Event> { data, has_more } = self.read(self.get("events").query(&query)).await?;
            let next = data.last().filter(|_| has_more).map(|event| event.id.clone());
            // The account may serve other shops too.
            let sessions = data.into_iter().filter_map(|event| StripeSession::deserialize(event.data.object).ok());
            Ok((sessions.filter_map(|session| session.payment()).collect(), next))
        })
    }
}

impl StripeSession {
    fn payment(&self) -> Option<Payment> {
        let id = self.payment_intent.clone().filter(|_| self.payment_status == "paid")?;
        let order_id = self.client_reference_id.as_ref()?.parse().ok()?;
        Some(Payment { id, session_id: self.id.clone(), order_id, amount: self.amount_total? })
    }
}

fn unanswered(error: reqwest::Error) -> CallError {
    let was_sent = !error.is_connect();
    let detail = format!("{:#}", anyhow::Error::from(error));
    if was_sent { CallError::broken(detail) } else { CallError::unreachable(detail) }
}

#[cfg(test)]
mod tests {
    use std::{net::TcpListener, sync::LazyLock, time::Duration};

    use proptest::prelude::*;

    use super::*;

    #[tokio::test]
    #[ignore = "it needs Go: run infra/stripe/check"]
    async fn stripe_mock_accepts_every_request_and_its_answers_can_be_read() {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let mut mock = tokio::process::Command::new(std::env::var("STRIPE_MOCK").unwrap());
        let _mock =
            mock.args(["-http-addr", &address]).stdout(std::process::Stdio::null()).kill_on_drop(true).spawn().unwrap();
        while tokio::net::TcpStream::connect(&address).await.is_err() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        seckill_runtime::install_tls();
        let (key, stripe_url) = ("sk_test_123".parse().ok(), Some(format!("http://{address}")));
        let stripe = Stripe::new(&StripeSettings { stripe_key: key.clone(), stripe_webhook_secret: key, stripe_url });
        let (stripe, order_id) = (stripe.unwrap().unwrap(), "0".repeat(32).parse::<OrderId>().unwrap());
        let intent = Intent {
            order_id: order_id.clone(),
            idempotency_key: "key".into(),
            amount: 1_000.try_into().unwrap(),
            currency: Default::default(),
            title: "龙井茶 × 1".into(),
            return_url: Some("https://shop.example/".into()),
            not_after: Time::default(),
        };
        let Opened::Session(session) = stripe.create(&intent).await.unwrap() else { panic!("it refuses the session") };
        stripe.query(&session.id).await.unwrap();
        stripe.refunds("pi_1").await.unwrap();
        assert!(stripe.refund(&order_id, "pi_1", intent.amount, "key").await.unwrap());
        stripe.payments(Time::default(), Some("evt_1")).await.unwrap();
        // It keeps no state, so it never shows a session as expired.
        stripe.read::<StripeSession>(stripe.post(&format!("checkout/sessions/{}/expire", session.id))).await.unwrap();
        let misspelt = stripe.send::<Value>(stripe.post("refunds").form(&[("amuont", "1")])).await;
        assert!(misspelt.unwrap().is_err());
    }

    proptest! {
        #[test]
        fn fuzzed_webhooks_count_only_with_their_own_signature_and_time(
            body in "([\\[\\]{}:,\"]|\"(id|data|object|metadata|order_id)\"|\\PC){0,16}",
            noise in "(,|=|v0=| |[0-9a-f]|\\PC){0,12}",
            age in -400..400_i64,
        ) {
            static STRIPE: LazyLock<Stripe> = LazyLock::new(|| {
                seckill_runtime::install_tls();
                let key = "secret".parse().ok();
                let settings = StripeSettings { stripe_key: key.clone(), stripe_webhook_secret: key, stripe_url: None };
                Stripe::new(&settings).unwrap().unwrap()
            });
            let (now, sent_at) = (Time::from_timestamp(1_900_000_000, 0).unwrap(), 1_900_000_000 - age);
            let signature = hex::encode(hmac::sign(&STRIPE.webhook_key, format!("{sent_at}.{body}").as_bytes()));
            let counts = |header, body: &str| STRIPE.read_webhook(&[("stripe-signature".into(), header)], body, now).is_some();
            let header = format!("t={sent_at},v1={noise},v1={signature},{noise}");
            prop_assert_eq!(counts(header.clone(), &body), age.abs() <= 300);
            assert!(!counts(header, &format!("{body} ")) && !counts(format!("t={sent_at},v1={noise}"), &body));
            assert!(!counts(format!("t={},v1={signature}", sent_at + 1), &body));
        }
    }
}
