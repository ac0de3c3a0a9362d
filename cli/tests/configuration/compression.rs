//! `<compression>`.

use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

use flate2::read::GzDecoder;

use crate::fronts::{Fronts, HANDLERS, WIRES, Wire, text};
use crate::support::{Client, eventually};

const GZIP: &str = "-HAccept-Encoding: br, gzip;q=0.5";

fn compressing() -> Fronts {
    let fronts = Fronts::start();
    assert_eq!(fronts.fetch(Wire::Http1, "/site/page.txt", &[GZIP]).1, text(1000));
    fronts.reload("", "<compression><mime-type>text/*</mime-type></compression>", "");
    fronts
}

fn gunzip(bytes: &[u8]) -> Vec<u8> {
    let mut plain = Vec::new();
    GzDecoder::new(bytes).read_to_end(&mut plain).unwrap();
    plain
}

#[test]
fn short_and_long_bodies_arrive_whole_from_every_handler() {
    let fronts = compressing();
    for size in [256, 65_536, 150_001] {
        fronts.site.write("site/page.txt", text(size));
        let options = [GZIP, &format!("-HX-Size: {size}")];
        for wire in WIRES {
            for target in ["/site/page.txt", HANDLERS[0], HANDLERS[1]] {
                let (reply, body) = fronts.fetch(wire, target, &options);
                let (head, _) = fronts.fetch(wire, target, &[options[0], options[1], "-I"]);
                assert!(body.len() < size * 3 / 4 && gunzip(&body) == text(size), "{reply:?}");
                for reply in [reply, head] {
                    assert_eq!(reply.header("content-encoding"), Some("gzip"), "{wire:?} {target}");
                    assert_eq!(reply.header("vary"), Some("Accept-Encoding"));
                    let length = reply.header("content-length");
                    assert!(length.is_none_or(|it| it == body.len().to_string()), "{reply:?}");
                }
            }
        }
    }
    // Bytes that do not shrink, through curl's own zlib.
    let mut random = fastrand::Rng::with_seed(2);
    let noise: Vec<u8> = (0..200_000).map(|_| random.u8(..)).collect();
    fronts.site.write("site/noise.txt", &noise);
    let output = fronts.curl(Wire::Http1, "/site/noise.txt", &["--compressed"]).output().unwrap();
    assert!(output.status.success() && output.stdout == noise);
}

#[test]
fn what_must_stay_as_it_is_does() {
    let fronts = compressing();
    for target in HANDLERS {
        for (options, varies) in [
            (&[][..], true),
            (&["-HAccept-Encoding: *, gzip; q=0"], true),
            (&[GZIP, "-HCache-Control: no-transform"], true),
            (&[GZIP, "-HX-Set: Cache-Control: No-Transform"], false),
            (&[GZIP, "-HX-Set: Content-Type: image/png"], false),
            (&[GZIP, "-HX-Set: Content-Type: text/event-stream"], false),
            (&[GZIP, "-HX-Set: Content-Encoding: br"], false),
            (&[GZIP, "-HX-Set: Content-Digest: sha-256=:x:"], false),
        ] {
            let (reply, body) = fronts.fetch(Wire::Http1, target, options);
            assert!(body == text(1000), "{target} {options:?}");
            assert_eq!(reply.header("vary").is_some(), varies, "{target} {options:?}");
        }
        assert_eq!(fronts.fetch(Wire::Http1, target, &[GZIP, "-HX-Size: 255"]).1, text(255));
        let (reply, _) = fronts.fetch(Wire::Http1, target, &[GZIP, "-HX-Set: Vary: Cookie"]);
        assert!(reply.head.contains("Cookie") && reply.head.contains("Accept-Encoding"));
    }
}

#[test]
fn validators_and_ranges_never_mix_the_two_forms() {
    let fronts = compressing();
    for wire in WIRES {
        let fetch = |options: &[&str]| fronts.fetch(wire, "/site/page.txt", options);
        let (plain, zipped) = (fetch(&[]).0, fetch(&[GZIP]).0);
        let (strong, weak) = (plain.header("etag").unwrap(), zipped.header("etag").unwrap());
        assert_eq!((weak, zipped.header("accept-ranges")), (&*format!("W/{strong}"), None));
        for tag in [strong, weak] {
            let (reply, _) = fetch(&[GZIP, &format!("-HIf-None-Match: {tag}")]);
            assert_eq!((reply.status, reply.header("etag")), (304, Some(tag)));
            assert_eq!(reply.header("vary"), Some("Accept-Encoding"));
        }
        let (reply, body) = fetch(&[GZIP, "-r", "100-"]);
        assert_eq!((reply.status, &*body), (206, &text(1000)[100..]));
        let (reply, body) = fetch(&[GZIP, "-r", "100-", &format!("-HIf-Range: {weak}")]);
        assert_eq!((reply.status, gunzip(&body)), (200, text(1000)));
    }
}

#[test]
fn a_stream_is_never_held_back_and_a_broken_one_stays_broken() {
    let fronts = compressing();
    for wire in WIRES {
        for target in HANDLERS {
            for kind in ["text/plain", "text/event-stream"] {
                let options =
                    ["--compressed", "-HX-Pause: 1", &format!("-HX-Set: Content-Type: {kind}")];
                let mut curl =
                    fronts.curl(wire, target, &options).stdout(Stdio::piped()).spawn().unwrap();
                let (mut output, mut line) =
                    (BufReader::new(curl.stdout.take().unwrap()), String::new());
                output.read_line(&mut line).unwrap();
                fronts.pages.resume();
                assert_eq!(line, "first\n", "{wire:?} {target} {kind}");
                assert_eq!(std::io::read_to_string(output).unwrap().as_bytes(), text(1000));
                assert!(curl.wait().unwrap().success());
            }
            let broken = fronts.curl(wire, target, &[GZIP, "-HX-Break: 1"]).output().unwrap();
            assert!(GzDecoder::new(&*broken.stdout).read_to_end(&mut Vec::new()).is_err());
        }
    }
}

#[test]
fn a_flood_of_compression_leaves_another_pool_its_own() {
    let fronts = Fronts::start();
    let group = "<thread-pool><service-group><name>big</name><uri>/big.txt</uri>
        <min>1</min><max>2</max></service-group></thread-pool>";
    fronts.reload("", "<compression><mime-type>text/plain</mime-type></compression>", group);
    fronts.site.write("site/big.txt", text(1 << 20).repeat(8));
    let ask = |_| {
        let mut client = Client::connect(fronts.server.address("web").unwrap());
        client.send("GET /site/big.txt HTTP/1.1\r\nHost: a\r\nAccept-Encoding: gzip\r\n\r\n");
        client
    };
    let flood: Vec<_> = (0..32).map(ask).collect();
    eventually("all of them are being sent", || fronts.server.in_flight() == 32);
    assert_eq!(gunzip(&fronts.fetch(Wire::Http1, "/site/page.txt", &[GZIP]).1), text(1000));
    assert!(fronts.server.in_flight() >= 32);
    flood.into_iter().for_each(Client::reset);
    eventually("their compression ends with them", || fronts.server.in_flight() == 0);
}
