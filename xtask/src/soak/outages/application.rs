//! An application with a fixed number of threads, which do not notice that a client has left.

use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};

pub(super) const THREADS: usize = 16;

#[derive(Clone)]
pub(super) struct Application {
    pub(super) address: SocketAddr,
    health: Arc<(Mutex<Health>, Condvar)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Health {
    Well,
    Sick,
    Paused,
}

/// Dropping it cures the application.
pub(super) struct Sickness<'a>(&'a Application);

impl Application {
    /// Its threads end with the process.
    pub(super) fn start() -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let health = Arc::new((Mutex::new(Health::Well), Condvar::new()));
        let application = Self { address: listener.local_addr()?, health };
        for _ in 0..THREADS {
            let (listener, application) = (listener.try_clone()?, application.clone());
            thread::spawn(move || {
                listener.incoming().flatten().for_each(|it| _ = application.serve(it))
            });
        }
        Ok(application)
    }

    /// The requests that say so hang, or all do if it `pauses`.
    pub(super) fn sicken(&self, pauses: bool) -> Sickness<'_> {
        self.set(if pauses { Health::Paused } else { Health::Sick });
        Sickness(self)
    }

    fn set(&self, health: Health) {
        *self.health.0.lock().unwrap() = health;
        self.health.1.notify_all();
    }

    fn serve(&self, mut stream: TcpStream) -> Result<()> {
        let lines = BufReader::new(&stream).lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let work = head.iter().find_map(|line| line.strip_prefix("X-Work: ")?.split_once(' '));
        let (millis, hangs) = work.context("the request names no work")?;
        let must_wait =
            |it: &mut Health| *it == Health::Paused || *it == Health::Sick && hangs == "true";
        drop(self.health.1.wait_while(self.health.0.lock().unwrap(), must_wait));
        thread::sleep(Duration::from_millis(millis.parse()?));
        Ok(stream
            .write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")?)
    }
}

impl Drop for Sickness<'_> {
    fn drop(&mut self) {
        self.0.set(Health::Well);
    }
}
