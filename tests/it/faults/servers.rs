//! Origin behind real transports, on loopback ports that the system picks.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use crate::world::{Person, World};

/// Serves each connection in a thread of its own, until it is dropped.
pub struct Listener {
    pub address: SocketAddr,
    open: Arc<AtomicUsize>,
    stopped: Arc<AtomicBool>,
}

impl Listener {
    pub fn new(serve: impl Fn(TcpStream) + Send + Sync + 'static) -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").unwrap();
        let listener = Self { address: socket.local_addr().unwrap(), open: Arc::default(), stopped: Arc::default() };
        let (serve, open, stopped) = (Arc::new(serve), listener.open.clone(), listener.stopped.clone());
        std::thread::spawn(move || {
            for stream in socket.incoming().flatten().take_while(|_| !stopped.load(SeqCst)) {
                let (serve, open) = (serve.clone(), open.clone());
                open.fetch_add(1, SeqCst);
                std::thread::spawn(move || {
                    serve(stream);
                    open.fetch_sub(1, SeqCst);
                });
            }
        });
        listener
    }

    /// Gives each connection to a new process, as inetd does.
    pub fn inetd(command: impl Fn() -> Command + Send + Sync + 'static) -> Self {
        Self::new(move |stream| {
            stream.set_nodelay(true).unwrap();
            let socket = OwnedFd::from(stream);
            let child = command().stdin(socket.try_clone().unwrap()).stdout(socket).spawn();
            // The last connection of a test may outlive its directory.
            let _ = child.and_then(|child| child.wait_with_output());
        })
    }

    /// Accepts, and never says a word.
    pub fn silent() -> Self {
        Self::new(until_closed)
    }

    pub fn is_idle(&self) -> bool {
        self.open.load(SeqCst) == 0
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.stopped.store(true, SeqCst);
        let _ = TcpStream::connect(self.address);
    }
}

fn until_closed(mut stream: TcpStream) {
    let _ = io::copy(&mut stream, &mut io::sink());
}

pub struct Request {
    method: String,
    target: String,
    headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    fn read(stream: &TcpStream) -> Option<Self> {
        let mut reader = BufReader::new(stream);
        let head: Vec<String> =
            reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let mut first = head.first()?.split(' ').map(str::to_owned);
        let headers = head.iter().filter_map(|line| line.split_once(": "));
        let headers = headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
        let mut request = Self { method: first.next()?, target: first.next()?, headers, body: Vec::new() };
        request.body.resize(request.header("content-length").parse().unwrap_or(0), 0);
        reader.read_exact(&mut request.body).ok()?;
        Some(request)
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.iter().find(|header| header.0 == name).map_or("", |header| &header.1)
    }

    /// Whether it is any part of a push.
    pub fn is_push(&self) -> bool {
        self.target.ends_with("git-receive-pack")
    }

    /// Whether it is the part of a push that moves refs.
    pub fn moves_refs(&self) -> bool {
        self.is_push() && self.method == "POST"
    }

    /// Hands it to `git http-backend`, and returns the whole response.
    pub fn pass_to(&self, origin: &Person) -> Vec<u8> {
        let (path, query) = self.target.split_once('?').unwrap_or((&self.target, ""));
        // A proxy is sent the whole URL.
        let path = &path[path.find("/origin.git").unwrap_or(0)..];
        let variables = [
            ("GIT_PROJECT_ROOT", origin.dir.parent().unwrap().to_str().unwrap()),
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("REMOTE_USER", "anybody"),
            ("REQUEST_METHOD", &self.method),
            ("PATH_INFO", path),
            ("QUERY_STRING", query),
            ("CONTENT_TYPE", self.header("content-type")),
            ("HTTP_CONTENT_ENCODING", self.header("content-encoding")),
            ("GIT_PROTOCOL", self.header("git-protocol")),
        ];
        let mut backend = origin.command("git", &["http-backend"]);
        let mut child = backend.envs(variables).stdin(std::process::Stdio::piped()).spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(&self.body);
        [b"HTTP/1.0 200 OK\r\n".to_vec(), child.wait_with_output().unwrap().stdout].concat()
    }
}

pub enum Answer {
    Serve,
    /// With this status and text.
    Refuse(u16, String),
    /// Sends the client to the same path at this address.
    Redirect(SocketAddr),
    Cut,
    /// Origin does what was asked, and the reply is lost.
    ServeAndCut,
    Never,
}

type Rule = Box<dyn FnMut(&Request) -> Answer + Send>;

/// Smart HTTP, behind a rule that may spoil any request.
pub struct Http {
    pub listener: Listener,
    rule: Arc<Mutex<Rule>>,
}

impl Http {
    pub fn new(world: &World) -> Self {
        let rule: Arc<Mutex<Rule>> = Arc::new(Mutex::new(Box::new(|_| Answer::Serve)));
        let (origin, current) = (world.origin.clone(), rule.clone());
        let listener = Listener::new(move |mut stream| {
            let Some(request) = Request::read(&stream) else { return };
            let answer = current.lock().unwrap()(&request);
            match answer {
                Answer::Serve => drop(stream.write_all(&request.pass_to(&origin))),
                Answer::Refuse(status, text) => drop(write!(
                    stream,
                    "HTTP/1.0 {status} No\r\nWWW-Authenticate: Basic realm=\"git\"\r\nContent-Type: text/plain\r\n\r\n{text}\n"
                )),
                Answer::Redirect(to) => {
                    drop(write!(stream, "HTTP/1.0 301 Moved\r\nLocation: http://{to}{}\r\n\r\n", request.target))
                }
                Answer::Cut => {}
                Answer::ServeAndCut => drop(request.pass_to(&origin)),
                Answer::Never => until_closed(stream),
            }
        });
        Self { listener, rule }
    }

    /// `user` is empty, or ends in `@`.
    pub fn url(&self, user: &str) -> String {
        format!("http://{user}{}/origin.git", self.listener.address)
    }

    pub fn answers(&self, rule: impl FnMut(&Request) -> Answer + Send + 'static) {
        *self.rule.lock().unwrap() = Box::new(rule);
    }

    pub fn recovers(&self) {
        self.answers(|_| Answer::Serve);
    }
}
