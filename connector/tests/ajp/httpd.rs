//! An Apache httpd on loopback, as Debian's `apache2-bin` and `libapache2-mod-jk` install it.

use std::fs;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use tempfile::TempDir;

pub(crate) struct Httpd {
    pub(crate) address: SocketAddr,
    process: Child,
    folder: TempDir,
}

impl Httpd {
    /// Starts it with `modules` and `directives`, beside `files` that these can name as `${DIR}/NAME`.
    pub(crate) fn start(modules: &[&str], directives: &str, files: &[(&str, &str)]) -> Self {
        let mut log = String::new();
        // Something else may take the free port before httpd binds it.
        for _ in 0..3 {
            let mut httpd = Self::spawn(modules, directives, files);
            if httpd.comes_up() {
                return httpd;
            }
            log = httpd.log();
        }
        panic!("httpd did not start:\n{log}");
    }

    pub(crate) fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("error.log")).unwrap()
    }

    fn spawn(modules: &[&str], directives: &str, files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        // Started as root, httpd serves as `nobody`.
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let configuration = configuration(address, modules) + directives;
        for (name, content) in files.iter().chain([&("httpd.conf", &*configuration)]) {
            fs::write(folder.path().join(name), content).unwrap();
        }
        let process = Command::new("/usr/sbin/apache2")
            .args(["-D", "FOREGROUND", "-f", "httpd.conf", "-d"])
            .arg(folder.path())
            .env("DIR", folder.path())
            .stderr(fs::File::create(folder.path().join("error.log")).unwrap())
            // It signals its whole group when it stops.
            .process_group(0)
            .spawn()
            .expect("these tests need apache2-bin and libapache2-mod-jk");
        Self { address, process, folder }
    }

    fn comes_up(&mut self) -> bool {
        let deadline = Instant::now() + Duration::from_secs(20);
        while self.process.try_wait().unwrap().is_none() && Instant::now() < deadline {
            if self.folder.path().join("httpd.pid").exists() {
                return TcpStream::connect(self.address).is_ok();
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        false
    }
}

fn configuration(address: SocketAddr, modules: &[&str]) -> String {
    let load = |name| format!("LoadModule {name}_module /usr/lib/apache2/modules/mod_{name}.so\n");
    let loads: String = ["mpm_event", "authz_core"].iter().chain(modules).map(load).collect();
    format!(
        "{loads}
        Listen {address}
        ServerName front.test
        User nobody
        Group nogroup
        DocumentRoot .
        DefaultRuntimeDir .
        PidFile httpd.pid
        ErrorLog error.log
        ServerLimit 1
        ThreadsPerChild 32
        MaxRequestWorkers 32
        MaxKeepAliveRequests 0
        LimitRequestFieldSize 30000
        "
    )
}

impl Drop for Httpd {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.log());
        }
        // `Child::kill` would leave its workers running, and its semaphores behind.
        if self.process.try_wait().unwrap().is_none() {
            let terminate = format!("kill {}", self.process.id());
            Command::new("sh").args(["-c", &terminate]).status().unwrap();
            self.process.wait().unwrap();
        }
    }
}
