//! Where a generated token goes, and what is shown of the secrets in a request.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

use rustix::process::Signal;

use super::*;

const RESET_TOKEN: &str = "cb3xk2-5f3e9a0c41d7b6e28f3e9a0c41d7b6e2";

/// The command, as a user whose home is `site` runs it.
fn at_home<'a>(site: &Site, command: &'a mut Command) -> &'a mut Command {
    for name in ["COFFERDAM_ADMIN_TOKEN", "XDG_STATE_HOME", "STATE_DIRECTORY"] {
        command.env_remove(name);
    }
    command.env("HOME", site.path("")).current_dir(site.path(""))
}

fn demo(site: &Site, options: &[&str]) -> Process {
    Process::spawn(at_home(site, cofferdam().args(["serve", "--port", "0"]).args(options)))
}

fn status(site: &Site, server: &Process, options: &[&str]) -> Output {
    let mut command = cofferdam();
    command.args(["admin", "status", "--admin", &server.address("admin").to_string()]);
    at_home(site, command.args(options)).output().unwrap()
}

fn mode(path: impl AsRef<Path>) -> u32 {
    fs::metadata(path).unwrap().mode() & 0o777
}

#[test]
fn a_generated_token_is_in_a_private_file_that_the_command_finds_and_not_in_the_log() {
    let site = Site::empty();
    let servers = [demo(&site, &[]), demo(&site, &[])];
    let tokens = servers.each_ref().map(|server| {
        server.await_log("In a terminal");
        let port = server.address("http1").port();
        let folder = site.path(format!(".local/state/cofferdam/127.0.0.1-{port}"));
        assert_eq!([mode(&folder), mode(folder.join("admin-token"))], [0o700, 0o600]);
        let token = fs::read_to_string(folder.join("admin-token")).unwrap();
        assert!(!server.log().contains(&token));
        assert!(status(&site, server, &[]).status.success());
        token
    });
    assert_ne!(tokens[0], tokens[1]);
    let stranger = status(&Site::empty(), &servers[0], &[]);
    assert!(String::from_utf8(stranger.stderr).unwrap().contains("set COFFERDAM_ADMIN_TOKEN"));
}

#[test]
fn a_terminal_is_shown_the_token() {
    let site = Site::empty();
    // The end of its terminal would only make it reload.
    let program = format!("setpriv --pdeathsig KILL '{}'", env!("CARGO_BIN_EXE_cofferdam"));
    let line = format!("exec {program} serve --port 0 --state-dir state");
    let terminal =
        Process::spawn(at_home(&site, Command::new("script").args(["-qfc", &line, "/dev/null"])));
    let shown = terminal.await_log("/#token=");
    assert_eq!(shown.trim(), fs::read_to_string(site.path("state/admin-token")).unwrap());
}

#[test]
fn systemd_or_the_flag_chooses_the_folder_and_a_given_token_is_not_kept() {
    let site = Site::empty();
    let serve = |token: Option<&str>| {
        let mut command = cofferdam();
        at_home(&site, &mut command).args(["serve", "--port", "0"]);
        command.env("STATE_DIRECTORY", site.path("unit"));
        let server = Process::spawn(command.envs(token.map(|it| ("COFFERDAM_ADMIN_TOKEN", it))));
        server.await_log("The dashboard is at");
        server
    };
    assert!(status(&site, &serve(None), &["--state-dir", "unit"]).status.success());
    serve(Some(TOKEN));
    assert!(site.path("unit/key.json").exists() && !site.path("unit/admin-token").exists());
    assert!(!site.path(".local").exists());
}

#[test]
fn a_state_folder_that_cannot_be_written_is_said_once_and_stops_nothing() {
    let site = Site::empty();
    site.write("file", "");
    let mut server = demo(&site, &["--state-dir", "file/state"]);
    server.await_log("could not be saved");
    assert_eq!(get(server.address("http1"), "/demo/hello").status, 200);
    server.signal(Signal::TERM);
    assert_eq!(server.exit_code(), Some(0));
    assert_eq!(server.log().matches("cannot write the state folder").count(), 1);
    assert!(!server.log().contains("token="));
}

#[test]
fn no_report_shows_a_secret_of_a_blocked_request() {
    let site = Site::with_pool(
        "<min>1</min><max>4</max><auto-fence>true</auto-fence><fence-by>query:tenant</fence-by>
         <thread-state-notify><max-thread-active-time>50</max-thread-active-time></thread-state-notify>",
    );
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = format!("<proxy>http://{}</proxy>", silent.local_addr().unwrap());
    site.write_app("demo", &format!("{DEMO}<handler><uri>/confirm</uri>{proxy}</handler>"));
    let server = Operated::serve(&site, &[]);
    let query = "ms=600000&tenant=Zk3xSECRETp2Tb8sWd&SECRET";
    let _blocked = Client::asking(server.web, &format!("/demo/sleep;JSESSIONID=SECRET?{query}"));
    for _ in 0..30 {
        get(server.web, &format!("/demo/reset/MQ/{RESET_TOKEN}/?{query}"));
    }
    let _proxied = Client::asking(server.web, &format!("/demo/confirm/MQ/{RESET_TOKEN}/"));
    eventually("both are reported", || {
        server.process.log().matches("Blocked worker in").count() == 2
    });
    let views = ["threads", "overview", "routes", "advice", "incidents"]
        .map(|it| server.view(it).to_string());
    for text in [&[server.process.log(), server.command("threads")][..], &views].concat() {
        assert!(!text.contains("SECRET") && !text.contains(RESET_TOKEN), "{text}");
    }
    assert!(views[0].contains("/demo/sleep;JSESSIONID=***?ms=***&tenant=***&***"), "{}", views[0]);
}

#[test]
fn the_access_log_masks_credentials_unless_asked_and_is_closed_to_others() {
    let target = "/demo/a;JSESSIONID=SECRET?page=2&access_token=SECRET";
    let referer = format!("https://shop.test/reset/MQ/{RESET_TOKEN}/");
    for options in [
        &["--access-log-format=combined"][..],
        &["--access-log-format=json"],
        &["--show-query-values"],
    ] {
        let site = Site::with_pool("<min>1</min><max>1</max>");
        let [log, pid] = ["log", "pid"].map(|name| site.path(name).display().to_string());
        let server = Operated::serve(
            &site,
            &[&["--access-log", &log, "--pid-file", &pid], options].concat(),
        );
        // The second is malformed, so the listener logs it.
        for more in ["", "No colon\r\n"] {
            let head =
                format!("GET {target} HTTP/1.1\r\nHost: a\r\nReferer: {referer}\r\n{more}\r\n");
            Client::connect(server.web).send(head).reply();
        }
        let read = || fs::read_to_string(&log).unwrap();
        eventually("both are logged", || read().matches('\n').count() == 2);
        let [target, referer] = [target, &referer].map(|url| match options {
            ["--show-query-values"] => url.to_owned(),
            _ => url.replace("SECRET", "***").replace(RESET_TOKEN, "***"),
        });
        assert!(read().matches(&target).count() == 2 && read().contains(&referer), "{}", read());

        fs::rename(&log, site.path("rotated")).unwrap();
        server.process.signal(Signal::USR1);
        eventually("the files are there", || [&log, &pid].iter().all(|it| Path::new(it).exists()));
        for name in ["log", "rotated", "pid"] {
            assert_eq!(mode(site.path(name)) & 0o027, 0, "{name}");
        }
    }
}
