//! Two Tomcats behind the real binary, with curl as the browser.

use std::process::Command;

use crate::curl;
use crate::support::{Process, Site};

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
