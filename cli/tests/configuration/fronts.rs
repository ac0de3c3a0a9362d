//! One application with files, a Rust handler and a proxy, reached over HTTP/1, HTTP/2 and AJP.

use std::io::{Read, Write};
use std::process::Command;
use std::sync::Arc;

use cofferdam::{App, Domain, Handler, Listener, Request, Responder, Server, Workers};
use parking_lot::{Condvar, Mutex};

use crate::httpd::Httpd;
use crate::support::{PATIENCE, Reply, Site};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Wire {
    Http1,
    Http2,
    Ajp,
}

pub(crate) const WIRES: [Wire; 3] = [Wire::Http1, Wire::Http2, Wire::Ajp];
/// Where the two handlers are mounted.
pub(crate) const HANDLERS: [&str; 2] = ["/site/rust", "/site/proxy"];

pub(crate) struct Fronts {
    pub(crate) site: Site,
    pub(crate) httpd: Httpd,
    pub(crate) server: Server,
    pub(crate) pages: Pages,
    pub(crate) upstream: Server,
}

/// Text that compresses, but not to nothing.
pub(crate) fn text(length: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..length).map(|_| b"abc \n"[random.usize(..5)]).collect()
}

/// Answers with `X-Size` bytes of text and each header `X-Set: NAME: VALUE`. With `X-Pause`, it
/// sends a first line and waits to be resumed. With `X-Break`, it never finishes.
#[derive(Clone, Default)]
pub(crate) struct Pages(Arc<(Mutex<usize>, Condvar)>);

impl Pages {
    pub(crate) fn resume(&self) {
        *self.0.0.lock() += 1;
        self.0.1.notify_all();
    }
}

impl Handler for Pages {
    fn handle(&self, mut request: Request, responder: Responder) {
        if let Err(error) = request.body_mut().read_to_end(&mut Vec::new()) {
            return responder.fail(error);
        }
        let headers = request.headers();
        let mut head =
            http::Response::builder().header("content-type", "text/plain").body(()).unwrap();
        for line in headers.get_all("x-set").iter().flat_map(|it| it.to_str().unwrap().split(", "))
        {
            let (name, value) = line.split_once(": ").unwrap();
            head.headers_mut()
                .insert(name.parse::<http::HeaderName>().unwrap(), value.parse().unwrap());
        }
        let body =
            text(headers.get("x-size").map_or(1000, |it| it.to_str().unwrap().parse().unwrap()));
        if !headers.contains_key("x-pause") && !headers.contains_key("x-break") {
            return responder.send(head.map(|()| body.into()));
        }
        let (mut writer, mut resumes) = (responder.stream(head), self.0.0.lock());
        writer.write_all(b"first\n").and_then(|()| writer.flush()).unwrap();
        if headers.contains_key("x-pause") {
            let before = *resumes;
            self.0.1.wait_while_for(&mut resumes, |now| *now == before, 2 * PATIENCE);
            _ = writer.write_all(&body).and_then(|()| writer.finish());
        }
    }
}

impl Fronts {
    /// It starts with none of the elements under test, so each arrives by a reload.
    pub(crate) fn start() -> Self {
        let (site, pages) = (Site::empty(), Pages::default());
        let upstream = Server::builder()
            .listener(Listener::http("web", "127.0.0.1:0", Workers::new(1..=4)))
            .app(App::new("all", "/").handler("/", pages.clone()));
        let upstream = upstream.start().unwrap();
        write(&site, &upstream, "", "", "");
        site.write("site/page.txt", text(1000));
        let domain = Domain::new(site.path("domain.xml")).handler("pages", pages.clone());
        let server = Server::builder().domain(domain).start().unwrap();
        let ajp = server.address("ajp").unwrap();
        let directives = format!("ProxyPass / ajp://{ajp}/ secret=s3cret nocanon retry=0");
        let httpd = Httpd::start(&["proxy", "proxy_ajp"], &directives, &[]);
        Self { site, httpd, server, pages, upstream }
    }

    /// Puts these in the engine, in both listeners and in the descriptor.
    pub(crate) fn reload(&self, engine: &str, listener: &str, descriptor: &str) {
        write(&self.site, &self.upstream, engine, listener, descriptor);
        self.server.reload().unwrap();
    }

    pub(crate) fn curl(&self, wire: Wire, target: &str, options: &[&str]) -> Command {
        let web = self.server.address("web").unwrap();
        let address = if wire == Wire::Ajp { self.httpd.address } else { web };
        let mut curl = Command::new("curl");
        curl.args(["-sN", "--path-as-is", "--noproxy", "*", "--max-time", "30", "-H", "Expect:"]);
        curl.args((wire == Wire::Http2).then_some("--http2-prior-knowledge"));
        curl.args(options).arg(format!("http://{address}{target}"));
        curl
    }

    /// Returns the head, and the body as it came.
    #[track_caller]
    pub(crate) fn fetch(&self, wire: Wire, target: &str, options: &[&str]) -> (Reply, Vec<u8>) {
        let output = self.curl(wire, target, options).arg("-i").output().unwrap();
        let end = output.stdout.windows(4).position(|it| it == b"\r\n\r\n");
        let (head, body) =
            output.stdout.split_at(end.unwrap_or_else(|| panic!("{wire:?} {output:?}")) + 4);
        let head = String::from_utf8_lossy(head).into_owned();
        let status = head.split(' ').nth(1).unwrap().parse().unwrap();
        (Reply { status, head, body: String::new() }, body.to_vec())
    }

    #[track_caller]
    pub(crate) fn status(&self, wire: Wire, target: &str, options: &[&str]) -> u16 {
        self.fetch(wire, target, options).0.status
    }
}

fn write(site: &Site, upstream: &Server, engine: &str, listener: &str, descriptor: &str) {
    let (mut ports, mut connections) = (String::new(), String::new());
    for (kind, name, own) in [("http", "web", ""), ("ajp13", "ajp", "<secret>s3cret</secret>")] {
        ports += &format!(
            "<listener><name>{name}</name><listen-address>127.0.0.1</listen-address>
               <listen-port>0</listen-port></listener>"
        );
        connections += &format!(
            "<{kind}-listener><name>{name}</name><server-listener-ref>{name}</server-listener-ref>
               {own}{listener}<thread-pool><min>1</min><max>4</max></thread-pool></{kind}-listener>"
        );
    }
    let engine = format!(
        "<web-engine>{engine}<web-connections>{connections}</web-connections></web-engine>"
    );
    site.write_domain(&format!("<listeners>{ports}</listeners>{engine}"), &["site"]);
    let upstream = upstream.address("web").unwrap();
    let handlers = format!(
        "<handler><uri>/rust</uri><name>pages</name></handler>
         <handler><uri>/proxy</uri><proxy>http://{upstream}</proxy></handler>"
    );
    site.write_app("site", &(handlers + descriptor));
}
