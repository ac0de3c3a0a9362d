//! The flags of `cofferdam proxy` for static files.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use cofferdam::monitor::Policy;
use cofferdam::{App, Files, Workers};

use super::paths::folder;
use super::xml_text::{Lines, escape_path};

/// The files have a pool of their own, so that they never wait behind the application.
const POOL: &str = "static";
/// These only open files. Cached files and the rest of a download need none.
const THREADS: usize = 16;
const BLOCKED_AFTER: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// Serve the URLs below PREFIX from DIR, with cache headers and any .br, .zst or .gz copies. It may repeat
    #[arg(long = "static", value_name = "PREFIX=DIR", value_parser = mount)]
    mounts: Vec<(String, PathBuf)>,
    /// How long clients keep those files, other than HTML and those with a hash in their name
    #[arg(long, default_value = "60s", value_name = "TIME", requires = "mounts", value_parser = super::time)]
    static_max_age: Duration,
}

fn mount(text: &str) -> anyhow::Result<(String, PathBuf)> {
    let (prefix, dir) = text.split_once('=').context("write it as /static=/srv/shop/static")?;
    let prefix = prefix.trim_matches('/');
    ensure!(!prefix.is_empty(), "the prefix / would leave no URL for the application");
    ensure!(
        prefix.chars().all(|it| it.is_ascii_alphanumeric() || "/-._~".contains(it)),
        "a prefix may have only letters, digits and /-._~"
    );
    Ok((format!("/{prefix}"), folder(dir).map_err(|cause| anyhow::anyhow!("{dir}: {cause}"))?))
}

impl Args {
    pub(super) fn describe(&self, mut app: App) -> App {
        if self.mounts.is_empty() {
            return app;
        }
        for (prefix, dir) in &self.mounts {
            app = app.handler(prefix, Files::new(dir).max_age(self.static_max_age).precompressed());
        }
        let workers = Workers::new(0..=THREADS).watch(Policy::new(BLOCKED_AFTER));
        app.group(POOL, self.prefixes(), workers)
    }

    /// Returns elements for `<jeus-web-dd>`.
    pub(super) fn elements(&self) -> anyhow::Result<String> {
        let mut lines = Lines::new(2);
        for (prefix, dir) in &self.mounts {
            lines.add("<handler>");
            lines.add(format!("  <uri>{prefix}</uri>"));
            lines.add(format!("  <folder>{}</folder>", escape_path(dir)?));
            lines.add(format!("  <max-age>{}</max-age>", self.static_max_age.as_millis()));
            lines.add("</handler>");
        }
        if !self.mounts.is_empty() {
            let (uris, blocked_after) = (self.prefixes().join(","), BLOCKED_AFTER.as_millis());
            lines.add(format!(
                "<thread-pool>
    <service-group>
      <name>{POOL}</name>
      <uri>{uris}</uri>
      <min>0</min>
      <max>{THREADS}</max>
      <thread-state-notify>
        <max-thread-active-time>{blocked_after}</max-thread-active-time>
      </thread-state-notify>
    </service-group>
  </thread-pool>"
            ));
        }
        Ok(lines.text)
    }

    fn prefixes(&self) -> Vec<&str> {
        self.mounts.iter().map(|(prefix, _)| prefix.as_str()).collect()
    }
}
