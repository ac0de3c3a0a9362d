//! What the spool costs, and what happens when it has no room.

use std::fs;
use std::io::Write;
use std::net::SocketAddr;
use std::process::Command;
use std::sync::{Barrier, mpsc};
use std::thread;

use crate::message::{Message, ok, upstream};
use crate::support::{Client, Process, Site, cofferdam, eventually, get};
use crate::{LONG_PATIENCE, Proxy, random_bytes};

const MIB: usize = 1 << 20;

fn begin_upload(address: SocketAddr, length: usize) -> Client {
    let mut client = Client::connect(address);
    client.0.get_ref().set_read_timeout(Some(LONG_PATIENCE)).unwrap();
    client.send(format!("PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: {length}\r\n\r\n"));
    client
}

fn kilobytes(process: &Process, field: &str) -> usize {
    let status = fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap();
    status.split_once(field).unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
}

/// Returns the size of each file that `process` has open in `site`.
fn open_files(process: &Process, site: &Site) -> Vec<usize> {
    let descriptors = fs::read_dir(format!("/proc/{}/fd", process.id())).unwrap().flatten();
    descriptors
        .filter(|it| fs::read_link(it.path()).is_ok_and(|file| file.starts_with(site.path(""))))
        .filter_map(|it| Some(fs::metadata(it.path()).ok()?.len() as usize))
        .collect()
}

#[test]
fn a_hundred_uploads_of_a_gibibyte_in_all_take_little_memory_and_leave_no_file() {
    let content = random_bytes((1_usize << 30).div_ceil(100));
    let expected = content.clone();
    let application = upstream(move |request, stream| {
        stream.write_all(&ok((request.body == expected).to_string()))
    });
    let site = Site::empty();
    let dir = site.path("").display().to_string();
    let proxy = Proxy::before(application, &["--spool-dir", &dir, "--response-timeout", "5m"]);
    assert_eq!(get(proxy.address, "/").body, "false");
    let before = kilobytes(&proxy.process, "VmRSS:");

    // All are in the spool at once, and then all want a place at once.
    let (last_byte, all_but_sent) = (content.len() - 1, Barrier::new(100));
    thread::scope(|scope| {
        for _ in 0..100 {
            scope.spawn(|| {
                let mut client = begin_upload(proxy.address, content.len());
                let sent = client.0.get_mut().write_all(&content[..last_byte]);
                all_but_sent.wait();
                sent.unwrap();
                assert_eq!(client.send(&content[last_byte..]).reply().body, "true");
            });
        }
    });
    let grown = kilobytes(&proxy.process, "VmHWM:") - before;
    println!("memory grew by {grown} kB");
    assert!(grown < 32_000, "memory grew by {grown} kB");
    eventually("every file is closed", || open_files(&proxy.process, &site).is_empty());
    assert_eq!(fs::read_dir(site.path("")).unwrap().count(), 0);
}

#[test]
fn an_upload_that_trickles_yields_the_spool_and_never_reaches_the_upstream() {
    let (record, lengths) = mpsc::channel();
    let application = upstream(move |request, stream| {
        record.send(request.body.len()).unwrap();
        stream.write_all(&ok(""))
    });
    let site = Site::empty();
    let dir = site.path("").display().to_string();
    let proxy = Proxy::before(application, &["--spool-dir", &dir, "--spool-limit", "4MiB"]);

    let too_large = begin_upload(proxy.address, 5 * MIB).reply();
    assert!(too_large.status == 413 && too_large.body.contains("spool"), "{too_large:?}");

    let mut trickling = begin_upload(proxy.address, 3 * MIB + 1);
    trickling.send(random_bytes(3 * MIB));
    eventually("it is on disk", || open_files(&proxy.process, &site).first() > Some(&(2 * MIB)));
    assert_eq!(
        begin_upload(proxy.address, 3 * MIB).send(random_bytes(3 * MIB)).reply().status,
        200
    );
    let evicted = trickling.reply();
    assert!(evicted.status == 503 && evicted.body.contains("spool"), "{evicted:?}");
    eventually("its file is closed", || open_files(&proxy.process, &site).is_empty());
    assert_eq!(lengths.try_iter().collect::<Vec<_>>(), [3 * MIB]);
}

#[test]
fn with_no_spool_an_upload_is_streamed() {
    let application =
        upstream(|request, stream| stream.write_all(&ok(request.body.len().to_string())));
    let proxy = Proxy::before(application, &["--spool-limit", "0"]);
    assert_eq!(begin_upload(proxy.address, MIB).send(random_bytes(MIB)).reply().body, "1048576");
}

#[test]
fn a_limit_on_the_size_of_files_refuses_uploads_and_loses_no_download() {
    let content = random_bytes(30 * MIB);
    let response = ok(&content);
    let application = upstream(move |_, stream| stream.write_all(&response));
    let proxy = Proxy::run(
        Command::new("prlimit").arg("--fsize=1000000").arg(cofferdam().get_program()).args([
            "proxy",
            &application.to_string(),
            "--workers",
            "4",
            "--listen",
            "127.0.0.1:0",
        ]),
    );
    let mut slow = Client::asking(proxy.address, "/");
    proxy.process.await_log("cannot write to the spool");
    assert!(Message::read(&mut slow.0).unwrap().body == content);

    let refused = begin_upload(proxy.address, 2 * MIB).send(random_bytes(2 * MIB)).reply();
    assert!(refused.status == 503 && refused.body.contains("spool"), "{refused:?}");
}

#[test]
fn an_unusable_temporary_folder_stops_only_a_server_that_buffers_uploads() {
    let application = upstream(|_, stream| stream.write_all(&ok("hello")));
    let site = Site::with_pool("<min>0</min><max>4</max>");
    let serve = |setting: &str| {
        let proxy = format!("<proxy workers='4'>http://{application}</proxy>");
        site.write_app("demo", &format!("<handler><uri>/</uri>{proxy}{setting}</handler>"));
        let mut serve = cofferdam();
        Process::spawn(
            serve.arg("serve").arg(site.path("domain.xml")).env("TMPDIR", site.path("gone")),
        )
    };
    let warned = serve("<buffer-uploads>false</buffer-uploads>");
    assert_eq!(get(warned.address("http1"), "/demo").body, "hello");
    warned.await_log("the spool folder");

    let mut refused = serve("");
    assert_eq!(refused.exit_code(), Some(1));
    refused.await_log("error: server: the spool folder");
}
