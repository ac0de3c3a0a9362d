//! Tomcat behind the real binary.

use std::process::Command;

use crate::curl;
use crate::support::{Client, Process, Site, eventually, get};

const JARS: &str =
    "/usr/share/java/tomcat10-embed-core.jar:/usr/share/java/tomcat10-annotations-api.jar";
const ROUTES: [&str; 2] = ["node1", "node2"];

/// Returns the route, the user, the path and the link.
fn visit(arguments: &[&str]) -> [String; 4] {
    let answer = curl(arguments);
    let fields: Vec<_> = answer.split('|').map(String::from).collect();
    fields.try_into().unwrap_or_else(|_| panic!("the shop answered {answer:?}"))
}

#[test]
fn logins_survive_and_paths_read_the_same() {
    let site = Site::with_pool("<min>1</min><max>4</max>");
    let shop = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/proxy/Shop.java");
    let mut java = Command::new("java");
    java.current_dir(site.path("")).args(["-XX:TieredStopAtLevel=1", "-cp", JARS, shop]);
    let tomcats = Process::spawn(java.args(ROUTES));
    let proxy = |route| format!("<proxy route='{route}'>http://{}</proxy>", tomcats.address(route));
    let proxies = ROUTES.map(proxy).concat();

    for sticky in ["", "<sticky>jvm-route</sticky>", "<sticky>none</sticky>"] {
        site.write_app("demo", &format!("<handler><uri>/</uri>{proxies}{sticky}</handler>"));
        let server = site.serve(&[]);
        let origin = format!("http://{}", server.address("http1"));
        let url = format!("{origin}/demo/");
        for (user, home) in [("ann", "node1"), ("bob", "node2")] {
            let jar = site.path(format!("{user}{}", sticky.len()));
            let jar = jar.to_str().unwrap();
            let [route, _, _, link] = visit(&["-c", jar, "-d", &format!("user={user}"), &url]);
            let users = [(); 4].map(|()| visit(&["-b", jar, &url])[1].clone());
            assert_eq!(route, home);
            if sticky.contains("none") {
                assert_eq!(users, ["nobody", user, "nobody", user]);
                continue;
            }
            assert_eq!(users, [user; 4], "{sticky}");
            if sticky.contains("jvm-route") {
                assert_eq!(
                    [(); 2].map(|()| visit(&[&format!("{origin}{link}")])[1].clone()),
                    [user; 2]
                );
            }
        }
        let path = &visit(&["--path-as-is", &format!("{url}x/../a%3Bb%2541%20+%C3%A9;v=1")])[2];
        assert_eq!(path, "/a;b%41 +é");
    }
}

fn descriptor_in_the_readme() -> &'static str {
    let readme = include_str!(concat!("../../", env!("CARGO_PKG_README")));
    readme.split_once("```xml").unwrap().1.split_once("```").unwrap().0
}

#[test]
fn reports_never_take_more_than_sixteen_threads_whether_hung_streamed_or_abandoned() {
    let site = Site::with_pool("<min>1</min><max>32</max>");
    let reports = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/proxy/Reports.java");
    let mut java = Command::new("java");
    java.current_dir(site.path("")).args(["-XX:TieredStopAtLevel=1", "-cp", JARS, reports]);
    let tomcat = Process::spawn(&mut java);
    site.write(
        "demo/WEB-INF/jeus-web-dd.xml",
        descriptor_in_the_readme().replace("127.0.0.1:8081", &tomcat.address("tomcat").to_string()),
    );
    let upload = format!(
        "PUT /reports HTTP/1.1\r\nHost: a\r\nContent-Length: 70000\r\n\r\n{}",
        "x".repeat(70_000)
    );
    let [hung, streamed] =
        ["hung", "streamed"].map(|it| format!("GET /reports/{it} HTTP/1.1\r\nHost: a\r\n\r\n"));
    for (request, leave) in [
        (&hung, drop as fn(Client)),
        (&hung, Client::reset),
        (&streamed, drop),
        (&streamed, Client::reset),
        (&upload, drop),
    ] {
        let server = site.serve(&[]);
        let address = server.address("http1");
        let threads_in_reports = || get(address, "/").body;
        let ask = |_| {
            let mut client = Client::connect(address);
            client.send(request);
            client
        };
        let clients: Vec<_> = (0..16).map(ask).collect();
        eventually("the reports have begun", || threads_in_reports() == "16");
        clients.into_iter().for_each(leave);
        let retries: Vec<_> = (0..64).map(ask).collect();
        for _ in 0..100 {
            assert_eq!(threads_in_reports(), "16");
        }
        drop(retries);
        drop(server);
        let tomcat = tomcat.address("tomcat");
        eventually("the reports have ended", || get(tomcat, "/resume").body == "0");
    }
}
