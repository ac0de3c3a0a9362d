//! An application with a fixed number of threads. The header `X-Act` says what a request does.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use crate::support::{eventually, get};

#[derive(Default)]
pub(crate) struct State {
    /// Requests take their turns for a thread in the order of these two counts.
    arrived: usize,
    pub(crate) finished: usize,
    /// While it is set, a request that says `hang` does not end, whatever its client does.
    pub(crate) is_sick: bool,
    /// While it is set, no request ends.
    pub(crate) is_paused: bool,
    is_stopped: bool,
    pub(crate) hanging: usize,
    pub(crate) streaming: usize,
    pub(crate) calling: usize,
    /// The jobs that are waiting for their connections to close.
    pub(crate) jobs: usize,
}

#[derive(Clone)]
pub(crate) struct Application {
    pub(crate) address: SocketAddr,
    threads: usize,
    state: Arc<(Mutex<State>, Condvar)>,
}

impl Application {
    pub(crate) fn start(threads: usize) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let app = Self { address: listener.local_addr().unwrap(), threads, state: Arc::default() };
        let server = app.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !server.state().is_stopped) {
                let server = server.clone();
                thread::spawn(move || server.serve(BufReader::new(stream)));
            }
        });
        app
    }

    /// Closes its port, and each open connection at its next request.
    pub(crate) fn stop(&self) {
        self.change(|it| it.is_stopped = true);
        eventually("the port is closed", || TcpStream::connect(self.address).is_err());
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.0.lock().unwrap()
    }

    pub(crate) fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state());
        self.state.1.notify_all();
    }

    #[track_caller]
    pub(crate) fn await_state(&self, what: &str, condition: impl Fn(&State) -> bool) {
        eventually(what, || condition(&self.state()));
    }

    fn wait_while(&self, condition: impl Fn(&State) -> bool) {
        drop(self.state.1.wait_while(self.state(), |state| condition(state)));
    }

    fn serve(&self, mut connection: BufReader<TcpStream>) -> io::Result<()> {
        loop {
            let mut head = String::new();
            while !head.ends_with("\r\n\r\n") {
                if connection.read_line(&mut head)? == 0 || self.state().is_stopped {
                    return Ok(());
                }
            }
            let head = head.to_lowercase();
            let header = |name| head.lines().find_map(|line| line.strip_prefix(name));
            let length = header("content-length: ").map_or(0, |it| it.parse().unwrap());
            connection.read_exact(&mut vec![0; length])?;
            let mut turn = 0;
            self.change(|it| (turn, it.arrived) = (it.arrived, it.arrived + 1));
            self.wait_while(|it| turn >= it.finished + self.threads || it.is_paused);
            let result = self.act(header("x-act: ").unwrap_or_default(), connection.get_mut());
            self.change(|it| it.finished += 1);
            result?;
            connection.get_mut().write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")?;
        }
    }

    fn act(&self, act: &str, stream: &mut TcpStream) -> io::Result<()> {
        match act.split_once(' ').unwrap_or((act, "")) {
            ("hang", _) => {
                self.change(|it| it.hanging += 1);
                self.wait_while(|it| it.is_sick);
                self.change(|it| it.hanging -= 1);
            }
            ("fail", _) => {
                stream.write_all(
                    b"HTTP/1.1 500 No\r\nConnection: close\r\nContent-Length: 0\r\n\r\n",
                )?;
                return Err(io::Error::other("it was told to fail"));
            }
            ("sleep", millis) => thread::sleep(Duration::from_millis(millis.parse().unwrap())),
            ("stream", media_type) => {
                self.change(|it| it.streaming += 1);
                let result = Self::stream(media_type, stream);
                self.change(|it| it.streaming -= 1);
                return result;
            }
            ("call", address) => {
                self.change(|it| it.calling += 1);
                self.wait_while(|it| it.is_sick);
                if get(address.parse().unwrap(), "/inner").status != 200 {
                    return Err(io::Error::other("the inner call failed"));
                }
            }
            ("job", _) => {
                self.change(|it| it.jobs += 1);
                _ = stream.read(&mut [0]);
                self.change(|it| it.jobs -= 1);
                return Err(io::Error::other("the job was stopped"));
            }
            _ => {}
        }
        Ok(())
    }

    /// Keeps its thread until a write fails.
    fn stream(media_type: &str, stream: &mut TcpStream) -> io::Result<()> {
        let framing = "Transfer-Encoding: chunked";
        write!(stream, "HTTP/1.1 200 OK\r\nContent-Type: {media_type}\r\n{framing}\r\n\r\n")?;
        loop {
            stream.write_all(b"3\r\n:\n\n\r\n")?;
            thread::sleep(Duration::from_millis(50));
        }
    }
}
