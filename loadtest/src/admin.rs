//! The admin API, through whichever gateway answers.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, bail};
use reqwest::{Client, Method, StatusCode};
use seckill_contract::{
    error::ErrorBody,
    operations::{Items, Overview, Replica, Sample},
};
use serde::{
    Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Map, Value};
use tokio::time::sleep;

use crate::Deployment;

/// A client of a deployment's admin API. Paths are given from `/admin/v1`, as in `/rules`.
#[derive(Clone)]
pub struct Admin {
    client: Client,
    urls: Arc<[String]>,
    token: Arc<str>,
    answering: Arc<AtomicUsize>,
}

/// A gateway's answer other than a success.
#[derive(Debug)]
struct ErrorReply {
    status: StatusCode,
    text: String,
}

impl Admin {
    pub fn new(deployment: &Deployment) -> Result<Self> {
        anyhow::ensure!(
            !deployment.admins.is_empty(),
            "give the admin API's address: --admin-url or SECKILL_ADMIN_URL"
        );
        Ok(Self {
            client: http_client()?,
            urls: deployment.admins.as_slice().into(),
            token: deployment.admin_token.as_str().into(),
            answering: Arc::default(),
        })
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.call(Method::GET, path, None, Duration::ZERO).await
    }

    /// Whether the deployment's release has this route.
    pub(crate) async fn has(&self, path: &str) -> Result<bool> {
        match self.write(Method::GET, path, None).await {
            Err(error) if error.downcast_ref::<ErrorReply>().is_some_and(|reply| reply.status == 404) => Ok(false),
            answer => answer.map(|()| true),
        }
    }

    /// Like every write, this is repeated for a while if the deployment is busy or still starting.
    pub async fn put(&self, path: &str, body: &impl Serialize) -> Result<()> {
        self.write(Method::PUT, path, Some(serde_json::to_value(body)?)).await
    }

    pub(crate) async fn patch(&self, path: &str, patch: &Value) -> Result<()> {
        self.write(Method::PATCH, path, Some(patch.clone())).await
    }

    pub(crate) async fn post(&self, path: &str) -> Result<()> {
        self.write(Method::POST, path, None).await
    }

    pub async fn delete(&self, path: &str) -> Result<()> {
        self.write(Method::DELETE, path, None).await
    }

    pub async fn overview(&self) -> Result<Overview> {
        self.get("/overview").await
    }

    /// Returns once every replica runs the new rules.
    pub async fn patch_rules(&self, patch: &Map<String, Value>) -> Result<()> {
        self.write(Method::PATCH, "/rules", Some(patch.clone().into())).await?;
        self.until_rules_spread().await
    }

    pub(crate) async fn until_rules_spread(&self) -> Result<()> {
        let version = self.get::<Value>("/rules").await?["version"].as_u64().unwrap_or_default();
        let deadline = Instant::now() + Duration::from_secs(10);
        loop {
            let replicas: Items<Replica> = self.get("/replicas").await?;
            match replicas.items.iter().find(|replica| replica.rules_version < version) {
                None => return Ok(()),
                Some(behind) if Instant::now() > deadline => bail!("{} has not taken up the new rules", behind.name),
                Some(_) => sleep(Duration::from_millis(100)).await,
            }
        }
    }

    /// Like a write, for a route that an older gateway lacks. Returns false if every gateway answers `404`.
    pub(crate) async fn write_if_found(&self, method: Method, path: &str, body: Option<Value>) -> Result<bool> {
        for _ in 0..self.urls.len() {
            match self.write(method.clone(), path, body.clone()).await {
                Err(error) if error.downcast_ref::<ErrorReply>().is_some_and(|reply| reply.status == 404) => {
                    self.answering.store((self.answering.load(Relaxed) + 1) % self.urls.len(), Relaxed);
                }
                written => return written.map(|()| true),
            }
        }
        Ok(false)
    }

    async fn write(&self, method: Method, path: &str, body: Option<Value>) -> Result<()> {
        self.call::<IgnoredAny>(method, path, body, Duration::from_secs(15)).await.map(drop)
    }

    async fn call<T>(&self, method: Method, path: &str, body: Option<Value>, patience: Duration) -> Result<T>
    where
        T: DeserializeOwned,
    {
        let deadline = Instant::now() + patience;
        let mut tried = 0;
        loop {
            let index = self.answering.load(Relaxed);
            let url = format!("{}/admin/v1{path}", self.urls[index]);
            let mut request = self.client.request(method.clone(), &url).bearer_auth(&self.token);
            if let Some(body) = &body {
                request = request.json(body);
            }
            let reply = async {
                let reply = request.send().await?;
                reqwest::Result::Ok((reply.status(), reply.bytes().await?))
            };
            let error = match reply.await {
                Ok((status, bytes)) if status.is_success() => {
                    let json = if bytes.is_empty() { b"null".as_slice() } else { &bytes };
                    return serde_json::from_slice(json).with_context(|| format!("{url} is not Seckill's admin API"));
                }
                Ok((status, _)) if status == 401 => bail!("{url} refused the admin token: set SECKILL_ADMIN_TOKEN"),
                Ok((status, bytes)) => {
                    let said = serde_json::from_slice::<ErrorBody>(&bytes).map(|body| format!(": {}", body.message));
                    let text = format!("{method} {url} answered {status}{}", said.unwrap_or_default());
                    let error = anyhow!(ErrorReply { status, text });
                    if status.is_client_error() && status != 429 {
                        return Err(error);
                    }
                    error
                }
                Err(error) => anyhow!("cannot reach {url}: {}", anyhow!(error).root_cause()),
            };
            self.answering.store((index + 1) % self.urls.len(), Relaxed);
            tried += 1;
            if tried >= self.urls.len() {
                if Instant::now() >= deadline {
                    return Err(error);
                }
                sleep(Duration::from_millis(250)).await;
            }
        }
    }
}

impl fmt::Display for ErrorReply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

pub(crate) fn http_client() -> Result<Client> {
    // An error only says that a provider is installed already.
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but the alternative needs CMake to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Ok(Client::builder().no_proxy().timeout(Duration::from_secs(5)).build()?)
}

/// Every replica's samples of one metric, each with the replica's name.
pub(crate) fn samples<'a>(overview: &'a Overview, metric: &'a str) -> impl Iterator<Item = (&'a str, &'a Sample)> {
    overview.replicas.iter().flat_map(move |metrics| {
        let named = metrics.samples.iter().flatten().filter(move |sample| sample.name == metric);
        named.map(|sample| (metrics.replica.name.as_str(), sample))
    })
}
