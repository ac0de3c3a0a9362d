//! Builds a small domain round the part that a test is about.

use std::path::{Path, PathBuf};

use cofferdam_config::{Diagnostic, Loaded, Loader, Report, Server};

pub(crate) const POOL: &str = "<thread-pool><min>2</min><max>4</max></thread-pool>";
pub(crate) const DESCRIPTOR: &str = "etc/shop/WEB-INF/jeus-web-dd.xml";
pub(crate) const PASSWORD: &str = "hunter2 ";

/// A server with one HTTP listener and one application. Each field is put in the element that it
/// is named after.
#[derive(Clone, Copy)]
pub(crate) struct Domain<'a> {
    pub(crate) server: &'a str,
    pub(crate) listeners: &'a str,
    pub(crate) listener: &'a str,
    pub(crate) engine: &'a str,
    pub(crate) connections: &'a str,
    pub(crate) http: &'a str,
    pub(crate) pool: &'a str,
    pub(crate) deployments: &'a str,
    pub(crate) deployment: &'a str,
    pub(crate) descriptor: &'a str,
}

pub(crate) const PLAIN: Domain<'static> = Domain {
    server: "",
    listeners: "",
    listener: "<listen-port>8080</listen-port>",
    engine: "",
    connections: "",
    http: "",
    pool: "<min>2</min><max>4</max>",
    deployments: "",
    deployment: "",
    descriptor: "",
};

impl Domain<'_> {
    pub(crate) fn xml(self) -> String {
        let Self { server, listeners, listener, engine, connections, http, pool, .. } = self;
        let Self { deployments, deployment, .. } = self;
        format!(
            "<domain><servers><server><name>server1</name>{server}
            <listeners><listener><name>web</name>{listener}</listener>
            <listener><name>spare</name><listen-port>8009</listen-port></listener>{listeners}
            </listeners><web-engine>{engine}<web-connections><http-listener><name>http1</name>
            <server-listener-ref>web</server-listener-ref>{http}
            <thread-pool>{pool}</thread-pool>
            </http-listener>{connections}</web-connections></web-engine></server></servers>
            <deployed-applications><deployed-application><id>shop</id><path>shop</path>{deployment}
            </deployed-application>{deployments}</deployed-applications></domain>"
        )
    }

    pub(crate) fn loader(self) -> Loader {
        let descriptor = format!("<jeus-web-dd>{}</jeus-web-dd>", self.descriptor);
        loader().in_memory([
            ("etc/domain.xml", self.xml().as_str()),
            (DESCRIPTOR, &descriptor),
            ("etc/static/index.html", ""),
            ("etc/cert.pem", ""),
            ("etc/key.pem", ""),
            ("etc/password", "from a file\r\n"),
        ])
    }

    #[track_caller]
    pub(crate) fn load(self) -> Loaded {
        match self.loader().load("etc/domain.xml", None) {
            Ok(loaded) => loaded,
            Err(errors) => panic!("{errors}"),
        }
    }

    #[track_caller]
    pub(crate) fn model(self) -> Server {
        self.load().model
    }

    pub(crate) fn check(self) -> Report {
        self.loader().check("etc/domain.xml", None)
    }

    /// Asserts that loading and checking both find one mistake, whose message has `words`.
    #[track_caller]
    pub(crate) fn refuses(self, words: &str) {
        let Err(failure) = self.loader().load("etc/domain.xml", None) else {
            panic!("it loaded, where `{words}` was expected");
        };
        assert_only(&failure.errors, words);
        assert_eq!(self.check().errors, failure.errors);
    }

    #[track_caller]
    pub(crate) fn warns(self, words: &str) {
        assert_only(&self.load().warnings, words);
    }
}

pub(crate) fn loader() -> Loader {
    Loader::new().handlers(["demo", "orders"]).environment(|name| match name {
        "PASSWORD" => Some(PASSWORD.to_owned()),
        "PORT" => Some("9090".to_owned()),
        "NESTED" => Some("${PORT}".to_owned()),
        "EMPTY" => Some(String::new()),
        _ => None,
    })
}

pub(crate) fn check(content: impl Into<Vec<u8>>) -> Report {
    loader().in_memory([("file.xml", content)]).check("file.xml", None)
}

pub(crate) fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(path)
}

/// A file of the repository's `example/`.
pub(crate) fn example(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../example").join(path)
}

pub(crate) fn pool_ids(report: &Report) -> Vec<&str> {
    report.pools.iter().map(|pool| pool.id.as_str()).collect()
}

#[track_caller]
pub(crate) fn assert_only(found: &[Diagnostic], words: &str) {
    assert_any(found, words);
    assert_eq!(found.len(), 1, "more than `{words}` in {found:#?}");
}

#[track_caller]
pub(crate) fn assert_any(found: &[Diagnostic], words: &str) {
    assert!(found.iter().any(|it| it.to_string().contains(words)), "no `{words}` in {found:#?}");
}
