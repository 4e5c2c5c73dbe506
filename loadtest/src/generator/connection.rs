//! One keep-alive HTTP/1.1 connection, with no task or buffer of its own.
//!
//! The generator shares its cores with what it measures, and a request costs it 15 µs this way, against 24 with hyper's client.

use bytes::{Buf, BytesMut};
use httparse::Status;
use tokio::{
    io::{self, AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::Record;

/// Room for any answer to a purchase.
const READ_AT_ONCE: usize = 768;
/// Room for a purchase.
const WRITE_AT_ONCE: usize = 512;

pub(super) struct Connection(TcpStream);

pub(super) struct Request<'a> {
    pub method: &'static str,
    pub path: &'a str,
    /// The pieces of whole lines, each line with its ending.
    pub headers: &'a [&'a str],
    pub body: &'a str,
}

/// What the generator reads of an answer.
#[derive(Debug, Default)]
pub(super) struct Response {
    pub status: u16,
    pub retry_after_seconds: Option<u64>,
    /// As its [`Record::fingerprint`].
    pub request_id: u64,
    /// The server takes no more requests on this connection.
    pub is_last: bool,
    pub body: BytesMut,
}

enum Framing {
    Length(usize),
    Chunked,
    UntilClosed,
}

impl Connection {
    pub fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true).map(|()| Self(stream))
    }

    /// False if the server has closed it while it was idle.
    pub fn is_open(&self) -> bool {
        self.0.try_read(&mut [0]).is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
    }

    /// After an error the server has no whole request.
    pub async fn send(&mut self, host: &str, Request { method, path, headers, body }: &Request<'_>) -> io::Result<()> {
        let mut text = String::with_capacity(WRITE_AT_ONCE);
        text.extend([method, " ", path, " HTTP/1.1\r\nhost: ", host, "\r\n"]);
        text.extend(headers.iter().copied());
        text.extend(["content-length: ", itoa::Buffer::new().format(body.len()), "\r\n\r\n", body]);
        self.0.write_all(text.as_bytes()).await
    }

    /// Nothing if the answer is cut short, or is not HTTP.
    pub async fn receive(&mut self) -> Option<Response> {
        self.0.readable().await.ok()?;
        let mut unread = BytesMut::new();
        let (mut response, framing) = loop {
            self.read(&mut unread).await?;
            if let Status::Complete(head) = take_head(&mut unread)? {
                break head;
            }
        };
        response.body = match framing {
            Framing::Length(length) => self.take(&mut unread, length).await?,
            Framing::Chunked => self.take_chunks(&mut unread).await?,
            Framing::UntilClosed => {
                while self.0.read_buf(&mut unread).await.ok()? > 0 {}
                unread
            }
        };
        Some(response)
    }

    async fn take_chunks(&mut self, unread: &mut BytesMut) -> Option<BytesMut> {
        let mut body = BytesMut::new();
        loop {
            let Status::Complete((line, size)) = httparse::parse_chunk_size(unread).ok()? else {
                self.read(unread).await?;
                continue;
            };
            let end = line.checked_add(size.try_into().ok()?)?;
            body.extend_from_slice(&self.take(unread, end.checked_add("\r\n".len())?).await?[line..end]);
            if size == 0 {
                return Some(body);
            }
        }
    }

    async fn take(&mut self, unread: &mut BytesMut, length: usize) -> Option<BytesMut> {
        while unread.len() < length {
            self.read(unread).await?;
        }
        Some(unread.split_to(length))
    }

    async fn read(&mut self, unread: &mut BytesMut) -> Option<()> {
        unread.reserve(READ_AT_ONCE);
        (self.0.read_buf(unread).await.ok()? > 0).then_some(())
    }
}

fn take_head(unread: &mut BytesMut) -> Option<Status<(Response, Framing)>> {
    let mut headers = [httparse::EMPTY_HEADER; 48];
    let mut head = httparse::Response::new(&mut headers);
    let Status::Complete(length) = head.parse(unread).ok()? else { return Some(Status::Partial) };
    let header = |name| head.headers.iter().find(|it| it.name.eq_ignore_ascii_case(name)).map(|it| it.value);
    let number = |name| str::from_utf8(header(name)?).ok()?.parse::<u64>().ok();
    let response = Response {
        status: head.code?,
        retry_after_seconds: number("retry-after"),
        request_id: Record::fingerprint(header("x-request-id").unwrap_or_default()),
        is_last: header("connection").is_some_and(|value| value.eq_ignore_ascii_case(b"close")),
        body: BytesMut::new(),
    };
    let framing = match number("content-length") {
        _ if matches!(response.status, 204 | 304) => Framing::Length(0),
        _ if header("transfer-encoding").is_some() => Framing::Chunked,
        Some(length) => Framing::Length(length.try_into().ok()?),
        None => Framing::UntilClosed,
    };
    unread.advance(length);
    Some(Status::Complete((response, framing)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use tokio::net::TcpListener;

    use super::*;

    /// What is made of `answer`, when it comes `step` bytes at a time and the server then hangs up.
    async fn received(answer: &[u8], step: usize) -> Option<Response> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let stream = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let (mut connection, (mut server, _)) = (Connection::new(stream).unwrap(), listener.accept().await.unwrap());
        assert!(connection.is_open());
        server.set_nodelay(true).unwrap();
        let serve = async move {
            for piece in answer.chunks(step) {
                server.write_all(piece).await.unwrap();
                tokio::task::yield_now().await;
            }
        };
        let (response, ()) = tokio::join!(connection.receive(), serve);
        response
    }

    #[tokio::test]
    async fn every_framing_gives_the_same_answer_in_pieces_of_any_size_and_a_cut_one_gives_none() {
        let head = "HTTP/1.1 429 Too Many Requests\r\nRetry-After: 7\r\nX-Request-Id: abc\r\n";
        let long = "x".repeat(3 * READ_AT_ONCE);
        for (rest, body, is_framed) in [
            ("Content-Length: 5\r\n\r\nhello".to_owned(), "hello", true),
            (format!("content-length: {}\r\n\r\n{long}", long.len()), &long, true),
            ("Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3;a=b\r\nllo\r\n0\r\n\r\n".to_owned(), "hello", true),
            ("Connection: close\r\n\r\nhello".to_owned(), "hello", false),
        ] {
            let answer = format!("{head}{rest}").into_bytes();
            for step in [1, 7, usize::MAX] {
                let got = received(&answer, step).await.unwrap();
                assert_eq!((got.status, got.retry_after_seconds, got.is_last), (429, Some(7), !is_framed));
                assert_eq!((got.request_id, &*got.body), (Record::fingerprint(b"abc"), body.as_bytes()));
            }
            if is_framed {
                assert!(received(&answer[..answer.len() - 1], 7).await.is_none(), "{rest}");
            }
        }
        assert!(received(b"-ERR unknown command\r\n", 99).await.is_none());
    }

    proptest! {
        #[test]
        fn fuzzed_chunks_give_their_body_and_damaged_ones_an_end(
            chunks in prop::collection::vec("[a-f0\r\n]{1,20}", 0..4),
            damage in "(f{14,17}|[0-9a-f;\r\n -]){1,6}",
            step in 1..40_usize,
        ) {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
            let body = |rest: &str| {
                let answer = format!("HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n{rest}");
                runtime.block_on(received(answer.as_bytes(), step)).map(|response| response.body)
            };
            let written = String::from_iter(chunks.iter().map(|chunk| format!("{:x}\r\n{chunk}\r\n", chunk.len())));
            prop_assert_eq!(body(&format!("{written}0\r\n\r\n")), Some(chunks.concat().as_str().into()));
            let damaged = body(&(written + &damage));
            prop_assert!(damaged.is_none_or(|body| body.starts_with(chunks.concat().as_bytes())));
        }
    }
}
