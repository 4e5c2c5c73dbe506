//! The servers that refusals are held against. Each runs on one core of this machine until it is dropped.

use std::{convert::Infallible, fs, future::ready, net::TcpListener, path::Path, rc::Rc, time::Duration};

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use http::{HeaderValue, Request, Response, header::CONTENT_TYPE};
use http_body_util::Full;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    net::TcpStream,
    process::Child,
    sync::oneshot,
    task::{LocalSet, spawn_local},
    time::sleep,
};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    bare_refusal::BareRefusal,
    programs::{on_core, pin_thread},
};
use crate::machine;

pub(super) struct Hyper {
    pub url: String,
    pub thread: u32,
    _stop: DropGuard,
}

pub(super) struct Nginx {
    pub url: String,
    pub pid: u32,
    _process: Child,
}

impl Hyper {
    /// Gives every request one fixed answer: the most that any server built on hyper could do.
    pub async fn doing_nothing(core: u32) -> Result<Self> {
        const BODY: &[u8] =
            br#"{"code":200,"reason":"none","message":"This server does nothing at all.","requestId":""}"#;
        Self::start(core, http1::Builder::new(), |_| {
            let mut response = Response::new(Full::new(Bytes::from_static(BODY)));
            response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
            response
        })
        .await
    }

    /// Gives every request a [`BareRefusal`], and like the gateway does not wait for ever for one.
    pub async fn refusing(core: u32, secret: &str) -> Result<Self> {
        let (mut http, refusal) = (http1::Builder::new(), BareRefusal::new(secret));
        http.timer(TokioTimer::new()).header_read_timeout(Duration::from_secs(15));
        Self::start(core, http, move |request| refusal.answer(request.into_parts().0.headers)).await
    }

    async fn start(core: u32, http: http1::Builder, answer: impl Answer + Send) -> Result<Self> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?.into_std()?;
        let url = format!("http://{}", listener.local_addr()?);
        let (stop, (tell, told)) = (CancellationToken::new(), oneshot::channel());
        let (stopped, guard) = (stop.clone(), stop.drop_guard());
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            let _ = tell.send(machine::this_thread());
            LocalSet::new().block_on(&runtime, stopped.run_until_cancelled(serve(listener, http, answer))).transpose()
        });
        let thread = told.await??;
        pin_thread(thread, core).await?;
        Ok(Self { url, thread, _stop: guard })
    }
}

trait Answer: Fn(Request<Incoming>) -> Response<Full<Bytes>> + 'static {}

impl<F: Fn(Request<Incoming>) -> Response<Full<Bytes>> + 'static> Answer for F {}

async fn serve(listener: TcpListener, mut http: http1::Builder, answer: impl Answer) -> Result<()> {
    let (listener, answer) = (tokio::net::TcpListener::from_std(listener)?, Rc::new(answer));
    loop {
        let ((stream, _), answer) = (listener.accept().await?, answer.clone());
        let _ = stream.set_nodelay(true);
        let service = service_fn(move |request| ready(Ok::<_, Infallible>(answer(request))));
        spawn_local(http.writev(false).serve_connection(TokioIo::new(stream), service));
    }
}

impl Nginx {
    /// Passes `admitted` requests a second on to `upstream`, and refuses the rest.
    pub async fn start(dir: &Path, core: u32, admitted: u32, upstream: &str) -> Result<Self> {
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let settings = include_str!("nginx.conf").replace("@LISTEN@", &address.to_string());
        let settings = settings.replace("@ADMITTED@", &admitted.to_string()).replace("@UPSTREAM@", upstream);
        fs::write(dir.join("nginx.conf"), settings)?;
        let mut process = on_core(core, "nginx")?.arg("-p").arg(dir).args(["-c", "nginx.conf"]).spawn()?;
        for _ in 0..200 {
            if process.try_wait()?.is_none() && TcpStream::connect(address).await.is_ok() {
                let pid = process.id().context("nginx has ended")?;
                return Ok(Self { url: format!("http://{address}"), pid, _process: process });
            }
            sleep(Duration::from_millis(25)).await;
        }
        bail!("nginx did not start")
    }
}
