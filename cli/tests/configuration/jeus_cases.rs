//! Each file in `jeus-cases` gives the result that its first line states.

use std::fs;
use std::path::Path;
use std::process::Command;

use cofferdam::{Domain, Server};
use cofferdam_config::{ConnectionKind, Diagnostic, Loader, Report};

use crate::smtp::SmtpServer;
use crate::support::{Client, Process, Site, cofferdam, eventually, get};

/// A copy, because the tests change ports and write logs.
pub(crate) fn cases() -> Site {
    let site = Site::empty();
    let from = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/configuration/jeus-cases/.");
    assert!(Command::new("cp").arg("-R").arg(from).arg(site.path("")).status().unwrap().success());
    site
}

struct Case {
    site: Site,
    report: Report,
}

impl Case {
    fn new(file: &str) -> Self {
        Self::edited(file, "", "")
    }

    /// The file becomes `domain.xml`, and `check` must give the exit status of its report.
    fn edited(file: &str, from: &str, to: &str) -> Self {
        let site = cases();
        let text = fs::read_to_string(site.path(file)).unwrap();
        assert!(text.contains(from));
        let path = site.write("domain.xml", text.replacen(from, to, 1));
        let report = Domain::new(&path).handler("demo", cofferdam::Files::new(".")).check();
        let status = cofferdam().arg("check").arg(&path).output().unwrap().status;
        assert_eq!(status.code(), Some(if report.ok { 0 } else { 1 }));
        Self { site, report }
    }

    #[track_caller]
    fn passes(self, warnings: &[&str]) -> Self {
        assert_eq!(self.report.errors, []);
        assert_all(&self.report.warnings, warnings);
        self
    }

    #[track_caller]
    fn notes(self, words: &str) -> Self {
        assert!(
            self.report.notes.iter().any(|it| it.to_string().contains(words)),
            "{:#?}",
            self.report
        );
        self
    }

    fn model(&self) -> cofferdam_config::Server {
        Loader::new().load(self.site.path("domain.xml"), None).unwrap().model
    }

    /// The application that serves `url` on `server`.
    fn explain(&self, server: &str, url: &str) -> Option<String> {
        let builder =
            Server::builder().domain(Domain::new(self.site.path("domain.xml")).server(server));
        match builder.explain(url, None) {
            Ok(explanation) => {
                serde_json::to_value(explanation).unwrap()["application"].as_str().map(Into::into)
            }
            Err(error) => {
                assert!(error.to_string().contains("(404)"), "{error}");
                None
            }
        }
    }

    fn serve(&self) -> Process {
        let text = fs::read_to_string(self.site.path("domain.xml")).unwrap();
        self.site.write("domain.xml", text.replace(">18480<", ">0<").replace(">18481<", ">0<"));
        self.site.serve(&[])
    }
}

#[track_caller]
fn assert_all(found: &[Diagnostic], expected: &[&str]) {
    let matches = found.iter().zip(expected).all(|(it, words)| it.to_string().contains(words));
    assert!(matches && found.len() == expected.len(), "expected {expected:?} in {found:#?}");
}

fn status(server: &Process, target: &str) -> u16 {
    get(server.address("front"), target).status
}

const ON_STORE: &str = "http://store.example.test:18480/shop/";

#[test]
fn m01_the_targets_of_jeus_7() {
    let case = Case::new("m01-jeus7-targets.xml").passes(&[]);
    assert_eq!(case.explain("alpha", ON_STORE).unwrap(), "shop");
    assert_eq!(case.explain("alpha", "/shop/"), None);
    assert_eq!(case.explain("beta", "/shop/"), None);
    assert_eq!(case.explain("beta", ON_STORE), None);
}

#[test]
fn m04_admin_http_is_not_bound() {
    let case = Case::new("m04-admin-http.xml").passes(&[]).notes("`ADMIN-HTTP` is skipped");
    let model = case.notes("listener `BASE` is not bound").model();
    assert_eq!(model.connections.iter().map(|it| &it.name).collect::<Vec<_>>(), ["front"]);

    let alone = Case::edited("m10-blocked-absent.xml", ">front<", ">ADMIN-HTTP<");
    let alone = alone.passes(&["the server's only web connection"]);
    assert_eq!(get(alone.serve().address("ADMIN-HTTP"), "/shop/").status, 200);
}

#[test]
fn m05_the_default_host_is_a_fallback_only_if_asked() {
    let (file, desk) = ("m05-default-host-fallback.xml", "http://store.example.test:18480/desk/");
    let case = Case::new(file).passes(&[]).notes("<default-host-fallback>");
    assert_eq!(case.explain("alpha", desk), None);
    for parent in ["<web-engine>", "<virtual-host>"] {
        let on = format!("{parent}<default-host-fallback>true</default-host-fallback>");
        let case = Case::edited(file, parent, &on).passes(&[]);
        assert_eq!(case.explain("alpha", desk).unwrap(), "desk");
        assert_eq!(case.explain("alpha", ON_STORE).unwrap(), "shop");
        assert_eq!(case.explain("alpha", "/shop/"), None);
    }
}

#[test]
fn m06_denied_files_give_404() {
    let case = Case::edited("m06-deny-download/domain.xml", "<path>", "<path>m06-deny-download/")
        .passes(&[]);
    case.site.write("m06-deny-download/vault/open.txt", "");
    let server = case.serve();
    let paths = ["keys.dat", "private/a.txt", "plan.txt", "open.txt"];
    assert_eq!(paths.map(|it| status(&server, &format!("/vault/{it}"))), [404, 404, 404, 200]);
}

#[test]
fn m07_the_sender_is_the_login() {
    let login = Case::new("m07-smtp-login.xml").passes(&[]).model().smtp.unwrap().login.unwrap();
    assert_eq!((&*login.username, login.password.expose()), ("mailer", "invented"));
}

#[test]
fn m08_a_dynamic_cluster_is_a_warning() {
    let case = Case::new("m08-dynamic-cluster.xml").passes(&["made from a template are not run"]);
    assert_eq!(case.explain("alpha", "/shop/"), None);
}

#[test]
fn m09_m10_nothing_is_blocked_unless_the_file_says_so() {
    let case =
        Case::new("m09-blocked-defaults.xml").passes(&["add <deny-last-space-character>true"]);
    assert_eq!(case.explain("alpha", "/shop/a%20").unwrap(), "shop");
    let case = Case::new("m10-blocked-absent.xml").passes(&[]);
    for url in ["/shop/a%23b", "/shop/a%2eb"] {
        assert_eq!(case.explain("alpha", url).unwrap(), "shop");
    }
    assert!(include_str!("../../../docs/migrating.md").contains("`%00`, `%23`, `%2e`"));
}

#[test]
fn m11_the_log_is_written_and_the_header_is_sent() {
    let case = Case::new("m11-access-log-and-headers.xml").passes(&[]);
    let server = case.serve();
    assert_eq!(get(server.address("front"), "/shop/").header("x-frame-options"), Some("DENY"));
    let log = || fs::read_to_string(case.site.path("hits.log")).unwrap();
    eventually("the line is written", || log().contains("\"GET /shop/ HTTP/1.1\" 200 5"));
}

#[test]
fn m12_a_webtob_connector_keeps_use_nio() {
    let case =
        Case::new("m12-webtob-blocking-default.xml").passes(&["<hth-count>", "<webtob-backup>"]);
    let case = case.notes("JEUS 7 and 8 block by default");
    assert!(matches!(&case.model().connections[0].kind, ConnectionKind::Webtob(it) if it.use_nio));
    assert_eq!(case.explain("alpha", "/shop/").unwrap(), "shop");
}

#[test]
fn m13_m15_m16_warn_of_the_difference() {
    let case = Case::new("m13-web-engine-off.xml").passes(&["where JEUS would not"]);
    assert_eq!(status(&case.serve(), "/shop/"), 200);
    let case = Case::new("m15-no-target.xml").passes(&["runs on every server"]);
    assert_eq!(case.explain("alpha", "/shop/").unwrap(), "shop");
    Case::new("m16-aliasing/WEB-INF/jeus-web-dd.xml")
        .passes(&["`/pics/` is ignored: aliases are not served, so their paths give 404"]);
}

#[test]
fn r01_r10_the_query_is_limited() {
    let case = Case::new("r01-querystring-default.xml").passes(&[]);
    let server = case.serve();
    assert_eq!(
        [8192, 8193].map(|it| status(&server, &format!("/shop/?{}", "a".repeat(it)))),
        [200, 414]
    );
    let case = Case::new("r10-parameter-count.xml").passes(&[]);
    let server = case.serve();
    assert_eq!(
        [1000, 1001].map(|it| status(&server, &format!("/shop/?{}", "a&".repeat(it)))),
        [200, 400]
    );
}

#[test]
fn r02_r03_obsolete_settings_of_a_pool_are_skipped() {
    for case in [
        Case::new("r02-auto-tuning-off.xml").passes(&[]),
        Case::edited("r02-auto-tuning-off.xml", ">false<", ">true<")
            .passes(&["min and max are used instead"]),
        Case::new("r03-step-and-max-wait-queue.xml").passes(&[]).notes("<max-wait-queue>, <step>"),
    ] {
        let pool = &case.report.pools[0];
        assert_eq!(
            (&*pool.id, pool.min, pool.max, pool.max_queue),
            ("connection/front", 2, 4, None)
        );
    }
}

#[test]
fn r04_the_host_may_be_text() {
    let case = Case::new("r04-virtual-host-as-text.xml").passes(&[]);
    assert_eq!(case.explain("alpha", ON_STORE).unwrap(), "shop");
    assert_eq!(case.explain("alpha", "/shop/"), None);
}

#[test]
fn r05_a_host_name_with_a_port_matches_only_that_port() {
    // The application is on the default host, so it is out of reach where the virtual host matches.
    let case = Case::new("r05-host-name-with-port.xml").passes(&[]);
    assert_eq!(case.explain("alpha", ON_STORE), None);
    for url in ["http://store.example.test:81/shop/", "http://store.example.test/shop/"] {
        assert_eq!(case.explain("alpha", url).unwrap(), "shop");
    }
    let case = Case::edited("r05-host-name-with-port.xml", "test:18480", "test:80");
    assert_eq!(case.explain("alpha", "http://store.example.test/shop/"), None);
}

#[test]
fn r06_r09_addresses_have_the_forms_and_defaults_of_jeus() {
    let model = Case::new("r06-listener-default-port.xml").passes(&[]).model();
    assert!(
        matches!(&model.connections[0].kind, ConnectionKind::Http(it) if it.address.port() == 9736)
    );
    let model = Case::new("r09-tmax-address.xml").passes(&[]).model();
    let ConnectionKind::Tmax(link) = &model.connections[0].kind else { panic!("{model:?}") };
    assert_eq!((&*link.host, link.port), ("127.0.0.1", 18490));
}

#[test]
fn r08_r12_r14_have_one_error_that_says_what_to_write() {
    for (file, words) in [
        (
            "r08-webtob-domain-socket.xml",
            "<domain-socket-address> cannot be honoured: the gateway is dialled only over TCP; write <network-address>",
        ),
        (
            "r12-webmain.xml",
            "WEBMain.xml of JEUS 6 or older, which is not read; write a domain.xml: each listener and its <thread-pool> go in",
        ),
        ("r14-webtob-secure.xml", "<secure> cannot be honoured"),
    ] {
        assert_all(&Case::new(file).report.errors, &[words]);
    }
}

#[test]
fn r11_a_ratio_of_one_mails_when_every_worker_is_blocked() {
    let smtp = SmtpServer::start(&[]);
    let case = Case::edited("r11-ratio-of-one.xml", "18491", &smtp.port.to_string()).passes(&[]);
    case.site.write_app("shop", crate::DEMO);
    let server = case.serve();
    let _blocked =
        [(); 4].map(|()| Client::asking(server.address("front"), "/shop/sleep?ms=20000"));
    let mail = smtp.next_mail().to_string();
    assert!(mail.contains("connection/front"), "{mail}");
}
