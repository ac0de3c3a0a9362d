//! The files of `--write` are the server that the flags describe.

use std::fs;

use clap::{Args as _, Command, FromArgMatches};
use cofferdam::{Domain, Server};

use super::{Args, files, server};
use crate::{init, serve};

/// `DIR` is a folder whose name needs escaping, and `PEM` a file in it.
const LINES: &[&str] = &[
    "127.0.0.1:8000 --workers 4",
    "fcgi+unix:php.sock FCGI://App:9000 --root DIR",
    "a:1 b:2 --client-by cookie:a&b --observe --important /up?a&b --important 10.0.0.0/8",
    "unix:shop.sock,HTTP://App:81/ --workers 9 --hold-streams all --spool-limit 0",
    "a:1 b:2 --workers 1 --no-sticky --health-check /up?a&b --hold-streams none",
    "a:1 --workers 1 --response-timeout 2501500us --stream-timeout 5m --spool-dir DIR",
    "a:1 --workers 1 --pass-header API_KEY,a&b",
    "a:1 --fence-by cmd --error-page PEM --error-page 502,504=PEM --error-page 502=PEM",
    "a:1 --fence-by ?a[] --alert-webhook https://chat.test/a?b&c --alert-format slack",
    "a:1 --fence-by header:X-Tenant",
    "a:1 --static /static/=DIR --static media/up=DIR --static-max-age 1h",
    "a:1 --proxy-protocol --wait-for-upstream 0s",
    "a:1 --proxy-protocol --trusted-proxies 10.0.0.0/8 --cert PEM --key PEM --redirect-from [::]:80",
    "https://a --workers 2 --http2 --ca-file PEM --trusted-proxies 10.1.2.3/8,::1",
    "a:1 --workers 2 --listen [::]:443 --cert PEM --key PEM --redirect-from localhost:80",
    "a:1 --workers 2 --cert PEM --key PEM --host-cert Blog.test.,b.test:443=PEM --well-known-root DIR",
];

fn command() -> Command {
    Args::augment_args(Command::new("proxy").no_binary_name(true))
}

#[test]
fn the_written_files_load_as_an_equal_spec() {
    for line in LINES {
        let site = tempfile::Builder::new().prefix("<a> & ${B}").tempdir().unwrap();
        let (dir, pem) = (site.path(), site.path().join("tls.pem"));
        fs::write(&pem, "").unwrap();
        let words = line.split(' ').map(|word| match word.strip_suffix("DIR") {
            Some(start) => format!("{start}{}", dir.display()),
            None => word.replace("PEM", pem.to_str().unwrap()),
        });
        let args = Args::from_arg_matches(&command().try_get_matches_from(words).unwrap()).unwrap();
        args.check().unwrap();
        init::write_files(dir, &files::generate(&args).unwrap(), init::READABLE).unwrap();
        let from_files = Server::builder().domain(Domain::new(dir.join("domain.xml")));
        let from_flags = server::describe(&args, Server::builder());
        let mut from_files = from_files.spec().unwrap();
        // A builder keeps its webhook among its sinks, which are no part of the spec.
        let webhook = from_files.webhook.take().map(|it| it.url.expose().to_owned());
        assert_eq!(webhook, args.reports.alert_webhook);
        assert_eq!(from_files, from_flags.spec().unwrap(), "{line}");
    }
}

#[test]
fn those_lines_have_every_flag_that_is_saved() {
    let (proxy, serve) = (command(), serve::Options::augment_args(Command::new("serve")));
    for flag in proxy.get_arguments().filter_map(|it| it.get_long()) {
        let is_unsaved =
            flag == "write" || serve.get_arguments().any(|it| it.get_long() == Some(flag));
        let is_tried = LINES.join(" ").split(' ').any(|word| word.strip_prefix("--") == Some(flag));
        assert!(is_unsaved || is_tried, "add --{flag} to LINES");
    }
}
