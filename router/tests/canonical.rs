//! Paths, hosts and blocked patterns, one spelling at a time.

use cofferdam_router::{BlockedPatterns, CanonicalPath, HostError, PathError, canonical_host};

#[test]
fn each_spelling_of_a_path_has_one_canonical_form() {
    let cases = [
        ("/", "/"),
        ("//", "/"),
        ("/.", "/"),
        ("/a/..", "/"),
        ("/a/b/", "/a/b/"),
        ("//a///b//", "/a/b/"),
        ("/a/./b/.", "/a/b"),
        ("/a/b/..", "/a"),
        ("/a/b/../", "/a/"),
        ("/a//../b", "/b"),
        ("/a/.../.b/..c", "/a/.../.b/..c"),
        ("/a;x=1/b;", "/a/b"),
        ("/a/;x=1", "/a/"),
        ("/a;x=%B0%A1", "/a"),
        ("/%61/b", "/a/b"),
        ("/x/%2541", "/x/%41"),
        ("/a%3Bb%3F%23+", "/a;b?#+"),
        ("/%ED%95%9C/글", "/한/글"),
        ("/a?b=/../%zz", "/a"),
    ];
    for (raw, canonical) in cases {
        assert_eq!(CanonicalPath::parse(raw).unwrap().as_str(), canonical, "{raw}");
    }
}

#[test]
fn a_suspicious_path_is_refused_with_its_cause() {
    let cases: [(PathError, &[&str]); _] = [
        (PathError::NotAbsolute, &["", "*", "a/b", "%2Fa", "?/"]),
        (PathError::Fragment, &["/a#b", "/a?b#c"]),
        (PathError::BadEscape, &["/%", "/%4", "/%zz", "/%%41", "/%4/1", "/%+1", "/%한"]),
        (PathError::NotUtf8, &["/%C0%AF", "/%ED%95", "/%ED%A0%80"]),
        (PathError::EncodedSlash, &["/a%2Fb", "/a%2fb", "/a;%2F/b", "/a%2F/../b"]),
        (PathError::Backslash, &["/a\\b", "/a%5cb", "/a;\\"]),
        (PathError::ControlCharacter, &["/%00", "/a\tb", "/\x7f", "/a;%0d%0a", "/%C2%85"]),
        (PathError::EncodedDotSegment, &["/%2e", "/a/.%2E/b", "/a/%2e%2e;x/b"]),
        (PathError::DotSegmentWithParameter, &["/a/..;/b", "/.;x"]),
        (PathError::EmptySegmentWithParameter, &["/;/a", "/a/;x/"]),
        (PathError::AboveRoot, &["/..", "/a/../../a", "//../a"]),
    ];
    for (error, paths) in cases {
        for raw in paths {
            assert_eq!(CanonicalPath::parse(raw), Err(error), "{raw:?}");
        }
    }
}

#[test]
fn encoding_escapes_only_what_an_upstream_would_misread() {
    let path = CanonicalPath::parse("/a%3Bb/%2541%3F%23 한/x=1,y+z@:~").unwrap();
    assert_eq!(path.encoded(), "/a%3Bb/%2541%3F%23%20%ED%95%9C/x=1,y+z@:~");
}

#[test]
fn a_session_id_is_kept_only_if_it_is_safe_to_append() {
    let cases = [
        ("/a;jsessionid=1F.node1", Some("1F.node1")),
        ("/a;x;jsessionid=Zm9v==;y/b?c", Some("Zm9v==")),
        ("/a;jsessionid=old/b;jsessionid=new", Some("new")),
        ("/a;jsessionid=1/../b", Some("1")),
        ("/a;jsessionid=", None),
        ("/a;jsessionid=1 HTTP", None),
        ("/a;jsessionid=%252F", None),
        ("/a%3Bjsessionid=1", None),
        ("/a?b;jsessionid=1", None),
    ];
    for (raw, id) in cases {
        assert_eq!(CanonicalPath::parse(raw).unwrap().into_owned().session_id(), id, "{raw}");
    }
}

#[test]
fn each_spelling_of_a_host_has_one_canonical_form() {
    let cases: [(&str, &[&str]); _] = [
        ("shop.test", &["shop.test:8080", "SHOP.Test", "shop.test.:", "%53hop%2etest%2E"]),
        ("127.0.0.1", &["127.0.0.1:80"]),
        ("[::1]", &["[::1]", "[::1]:80", "[0:0:0:0:0:0:0:0001]"]),
        ("[fe80::a]", &["[FE80::A]"]),
        ("", &[""]),
    ];
    for (canonical, spellings) in cases {
        for raw in spellings {
            assert_eq!(canonical_host(raw).as_deref(), Ok(canonical), "{raw}");
        }
    }
}

#[test]
fn a_malformed_host_is_refused_with_its_cause() {
    let long = "a".repeat(256);
    let cases: [(HostError, &[&str]); _] = [
        (
            HostError::InvalidCharacter,
            &["me@a", "a b", "a/b", "a,b", "a%", "a%3A80", "%2561", "한"],
        ),
        (HostError::EmptyLabel, &[":80", ".", ".a", "a..b", "a.."]),
        (HostError::InvalidPort, &["a:b", "a:+1", "a:-1", "a:65536", "a:1:2", "::1", "[::1]80"]),
        (HostError::InvalidIpv6, &["[", "[]", "[::g]", "[::1", "[fe80::1%25eth0]"]),
        (HostError::TooLong, &[&long]),
    ];
    for (error, hosts) in cases {
        for raw in hosts {
            assert_eq!(canonical_host(raw), Err(error), "{raw}");
        }
    }
}

#[test]
fn each_blocked_pattern_blocks_only_its_own_paths() {
    let none = BlockedPatterns::new;
    let cases: [(BlockedPatterns, &[&str], &[&str]); _] = [
        (none().encoded("").decoded(""), &[], &["/a%20", "/%00"]),
        (none().deny_last_space(true), &["/a%20", "/a ", "/a%20;x", "/a%20/."], &["/a%20b"]),
        (none().deny_null(true), &["/a%00b", "/\0"], &["/a%2500"]),
        (none().encoded("%2e"), &["/a%2eb", "/a%2Eb"], &["/a.b", "/"]),
        (none().decoded("/a/b"), &["/a/%62", "/a/./b", "/a;x/b"], &["/a/B", "/a/%2562"]),
        (none().decoded(";"), &["/a;x", "/a%3Bx"], &["/a"]),
    ];
    for (patterns, blocked, allowed) in cases {
        for path in blocked {
            assert!(patterns.blocks(path), "{patterns:?} allows {path:?}");
        }
        for path in allowed {
            assert!(!patterns.blocks(path), "{patterns:?} blocks {path:?}");
        }
    }
}
