//! A real application behind the proxy, and its visitors.

use std::collections::VecDeque;
use std::process::Command;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use super::*;

pub(super) const POOL: &str = "connection/http1";
pub(super) const PLACES: usize = 8;
pub(super) const FENCES: &str = "<auto-fence>true</auto-fence>";

/// Starts gunicorn, and writes the files that put it behind a pool with no watchdog.
pub(super) fn shop(pool: &str) -> (Site, Process, String) {
    let site = Site::with_pool(&format!("<min>1</min><max>{PLACES}</max>{pool}"));
    site.write("shop.py", include_str!("shop_site.py"));
    let mut command = Command::new("gunicorn");
    command.args(["--bind", "127.0.0.1:0", "--threads", &PLACES.to_string(), "shop:app"]);
    let gunicorn = Process::spawn(command.current_dir(site.path("")));
    let address = gunicorn.await_log("Listening at: ").split(' ').next().unwrap().to_owned();
    let proxy = format!("<proxy workers='{PLACES}'>{address}</proxy>");
    site.write_app("demo", &format!("<handler><uri>/</uri>{proxy}</handler>"));
    (site, gunicorn, address)
}

/// Sends 20 requests a second until it is dropped. Each visitor waits about 5 s for its answer.
pub(super) struct Visitors {
    _stop: mpsc::Sender<()>,
}

impl Visitors {
    /// Takes the `paths` in turn, with a new number for each `{id}`.
    pub(super) fn start(web: SocketAddr, paths: &'static [&str]) -> Self {
        let (_stop, stopped) = mpsc::channel();
        thread::spawn(move || {
            let mut waiting = VecDeque::new();
            for (number, path) in paths.iter().cycle().enumerate() {
                if stopped.recv_timeout(Duration::from_millis(50)) != Err(RecvTimeoutError::Timeout)
                {
                    return;
                }
                waiting.push_front(Client::asking(web, &path.replace("{id}", &number.to_string())));
                waiting.truncate(100);
            }
        });
        Self { _stop }
    }
}
