//! A real SMTP server on loopback: aiosmtpd, from Debian's `python3-aiosmtpd`.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::{fs, thread};

use serde_json::Value;
use tempfile::TempDir;

use super::PATIENCE;

pub(crate) struct SmtpServer {
    pub(crate) port: u16,
    process: Child,
    lines: Receiver<String>,
    folder: TempDir,
}

impl SmtpServer {
    /// See `smtp_server.py` for the options.
    pub(crate) fn start(options: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        fs::write(folder.path().join("cert.pem"), identity.cert.pem()).unwrap();
        fs::write(folder.path().join("key.pem"), identity.signing_key.serialize_pem()).unwrap();

        let mut process = Command::new("/usr/bin/python3")
            .args(["-c", include_str!("smtp_server.py")])
            .args(options)
            .current_dir(&folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("the mail tests need python3 and python3-aiosmtpd");
        let output = BufReader::new(process.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|it| sender.send(it))
        });
        let port = lines.recv_timeout(PATIENCE).expect("the mail tests need python3-aiosmtpd");
        Self { port: port.parse().unwrap(), process, lines, folder }
    }

    pub(crate) fn certificate(&self) -> PathBuf {
        self.folder.path().join("cert.pem")
    }

    /// The next mail, as Python's parser reads it.
    #[track_caller]
    pub(crate) fn next_mail(&self) -> Value {
        serde_json::from_str(&self.lines.recv_timeout(PATIENCE).expect("no mail came")).unwrap()
    }

    /// Stops the server, and returns the mail that was not taken yet.
    pub(crate) fn finish(mut self) -> Vec<String> {
        drop(self.process.stdin.take());
        self.lines.iter().collect()
    }
}

impl Drop for SmtpServer {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).expect("the server is our child");
    }
}
