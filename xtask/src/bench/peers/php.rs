//! Starts php-fpm, Debian's MediaWiki on it, and a web server in front.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use super::server::free_address;
use super::{Launcher, Peer, Server, debian_version};
use crate::tools::{installed, output, program};

/// `pm.max_children`.
pub(crate) const PHP_WORKERS: u32 = 8;
const SOCKET: &str = "fpm.sock";

/// The page `Stuck` hangs, as on a lock. A list of changes waits 1.5 s, as for a large database.
const WIKI_SETTINGS: &str = "
$wgServer = WebRequest::detectServer();
$wgCacheDirectory = __DIR__;
$wgDebugLogGroups = [];
$wgDBerrorLog = false;
$wgJobRunRate = 0;
$wgHooks['BeforeInitialize'][] = function (Title $title): void {
    usleep(['Stuck' => 600_000_000, 'RecentChangesLinked' => 1_500_000][$title->getDBkey()] ?? 0);
};
";

/// php-fpm, and the root of its scripts.
pub(crate) struct Php {
    fpm: Server,
    root: PathBuf,
}

impl Launcher<'_> {
    /// A site whose `/hello.php` and front controller say hello.
    pub(crate) fn php_hello(&self) -> Result<Php> {
        let folder = TempDir::new()?;
        let root = folder.path().join("www");
        fs::create_dir(&root)?;
        for name in ["hello.php", "index.php"] {
            fs::write(root.join(name), "<?php echo 'Hello, World!';")?;
        }
        Ok(Php { fpm: self.fpm(folder, "pm = static")?, root })
    }

    /// A wiki with the `pages`, in a pool that grows and shrinks as Debian's does.
    pub(crate) fn mediawiki(&self, pages: &[String]) -> Result<Php> {
        let (root, folder) = (installed("/usr/share/mediawiki", "mediawiki")?, TempDir::new()?);
        self.describe("MediaWiki", &debian_version("mediawiki")?, "SQLite, `pm = dynamic`");
        let settings = folder.path().join("LocalSettings.php");
        let maintenance = |script| -> Result<Command> {
            let mut php = program("php", "php-cli")?;
            php.current_dir(&folder).env("MW_CONFIG_FILE", &settings);
            php.arg(root.join("maintenance").join(script));
            Ok(php)
        };
        let mut install = maintenance("install.php")?;
        install.args([
            "--dbtype=sqlite",
            "--scriptpath=",
            "--skins=Vector",
            "--pass=only-for-this-run",
        ]);
        install.arg("--dbpath").arg(folder.path()).arg("--confpath").arg(folder.path());
        output(install.args(["Wiki", "Admin"]))?;
        fs::write(&settings, fs::read_to_string(&settings)? + WIKI_SETTINGS)?;
        for page in pages {
            fs::write(folder.path().join(page), format!("== {page} ==\nSee the [[Main Page]]."))?;
        }
        output(maintenance("importTextFiles.php")?.args(pages))?;
        let spare = "pm.start_servers = 2\npm.min_spare_servers = 1\npm.max_spare_servers = 3";
        let pool = format!("pm = dynamic\n{spare}\nenv[MW_CONFIG_FILE] = {}", settings.display());
        Ok(Php { fpm: self.fpm(folder, &pool)?, root })
    }

    fn fpm(&self, folder: TempDir, pool: &str) -> Result<Server> {
        let mut php = program("php", "php-cli")?;
        let version = output(php.args(["-r", "echo PHP_MAJOR_VERSION, '.', PHP_MINOR_VERSION;"]))?;
        self.describe("php-fpm", &version, &format!("{PHP_WORKERS} workers, on a unix socket"));
        // The port of its status page shows when it has started.
        let status = free_address()?;
        let config = format!(
            "error_log = fpm.log\n[www]\nlisten = {SOCKET}\npm.max_children = {PHP_WORKERS}\n\
             pm.status_path = /status\npm.status_listen = {status}\n{pool}\n"
        );
        fs::write(folder.path().join("fpm.conf"), config)?;
        let mut fpm = program(&format!("php-fpm{version}"), "php-fpm")?;
        fpm.args([
            "--nodaemonize",
            "--allow-to-run-as-root",
            "--fpm-config",
            "fpm.conf",
            "--prefix",
        ]);
        Server::start(Peer::Php, fpm.arg(folder.path()), folder, status)
    }

    /// nginx has Debian's snippet, which has no way to queue, and so takes no number.
    pub(crate) fn php_front(&self, peer: Peer, php: &Php, workers: Option<u32>) -> Result<Server> {
        let (socket, root) = (php.fpm.folder().join(SOCKET), php.root.display());
        if peer == Peer::Nginx {
            let site = format!(
                r"root {root}; try_files $uri /index.php$is_args$args;
                  location ~ \.php$ {{ include /etc/nginx/snippets/fastcgi-php.conf; fastcgi_pass unix:{}; }}",
                socket.display()
            );
            return self.nginx_with("", "", &site);
        }
        let mut command = self.cofferdam_command(peer, "`proxy --root`")?;
        let address = free_address()?;
        command.args(["proxy", &format!("fcgi+unix:{}", socket.display())]);
        command.args([format!("--root={root}"), format!("--listen={address}")]);
        command.args(workers.map(|workers| format!("--workers={workers}")));
        Server::start(peer, &mut command, TempDir::new()?, address)
    }
}

/// Debian's snippet includes a file from beside nginx's configuration.
pub(super) fn link_nginx_parameters(folder: &Path) -> Result<()> {
    Ok(symlink("/etc/nginx/fastcgi.conf", folder.join("fastcgi.conf"))?)
}
