//! A server that does to the byte what a test tells it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use socket2::{Domain, Socket, Type};

pub(crate) struct Mock {
    pub(crate) address: SocketAddr,
    seen: Arc<Mutex<Vec<String>>>,
    stopped: Arc<AtomicBool>,
}

/// One request, and the connection to answer it on.
pub(crate) struct Visit<'a> {
    pub(crate) request: String,
    /// Requests that the server saw before it.
    pub(crate) number: usize,
    pub(crate) stream: &'a mut BufReader<TcpStream>,
}

impl Visit<'_> {
    pub(crate) fn path(&self) -> &str {
        self.request.split(' ').nth(1).unwrap()
    }

    /// Returns whether the client is still there.
    pub(crate) fn write(&mut self, bytes: impl AsRef<[u8]>) -> bool {
        self.stream.get_mut().write_all(bytes.as_ref()).is_ok()
    }

    pub(crate) fn answer(&mut self, status: u16, headers: &str, body: impl AsRef<[u8]>) -> bool {
        let length = body.as_ref().len();
        let head = format!("HTTP/1.1 {status} X\r\n{headers}Content-Length: {length}\r\n\r\n");
        self.write([head.as_bytes(), body.as_ref()].concat())
    }

    /// Says nothing more until the client closes.
    pub(crate) fn stall(&mut self) -> bool {
        let _closed = std::io::copy(self.stream, &mut std::io::sink());
        false
    }
}

impl Mock {
    /// `script` returns whether to keep the connection.
    pub(crate) fn start(script: impl Fn(&mut Visit<'_>) -> bool + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (seen, stopped) = Default::default();
        let mock = Self { address: listener.local_addr().unwrap(), seen, stopped };
        let (seen, stopped, script) = (mock.seen.clone(), mock.stopped.clone(), Arc::new(script));
        thread::spawn(move || {
            for stream in listener.incoming().take_while(|_| !stopped.load(Ordering::SeqCst)) {
                let (seen, script) = (seen.clone(), script.clone());
                thread::spawn(move || serve(stream.unwrap(), &seen, &*script));
            }
        });
        mock
    }

    /// Answers with the path, except that `/stall` gets nothing and `/half` half a long body.
    pub(crate) fn plain() -> Self {
        Self::start(|visit| match visit.path().to_owned().as_str() {
            "/stall" => visit.stall(),
            "/half" => {
                visit.write("HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\nab") && visit.stall()
            }
            path => visit.answer(200, "", path),
        })
    }

    pub(crate) fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub(crate) fn seen(&self) -> Vec<String> {
        self.seen.lock().unwrap().clone()
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        drop(TcpStream::connect(self.address));
    }
}

fn serve(stream: TcpStream, seen: &Mutex<Vec<String>>, script: &dyn Fn(&mut Visit<'_>) -> bool) {
    stream.set_nodelay(true).unwrap();
    let mut stream = BufReader::new(stream);
    while let Some(request) = read_request(&mut stream) {
        let mut seen = seen.lock().unwrap();
        let number = seen.len();
        seen.push(request.clone());
        drop(seen);
        if !script(&mut Visit { request, number, stream: &mut stream }) {
            break;
        }
    }
}

fn read_request(stream: &mut BufReader<TcpStream>) -> Option<String> {
    let mut request = String::new();
    while !request.ends_with("\r\n\r\n") {
        stream.read_line(&mut request).ok().filter(|count| *count > 0)?;
    }
    let length = request.lines().find_map(|it| it.strip_prefix("Content-Length: ")?.parse().ok());
    stream.take(length.unwrap_or(0)).read_to_string(&mut request).ok()?;
    Some(request)
}

/// An address that refuses connections for as long as the socket is held.
pub(crate) fn refusing() -> (Socket, SocketAddr) {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    socket.bind(&SocketAddr::from(([127, 0, 0, 1], 0)).into()).unwrap();
    let address = socket.local_addr().unwrap().as_socket().unwrap();
    (socket, address)
}
