//! Common mistakes get a compiler error that says what to write.

use std::process::Command;
use std::{env, fs};

/// Compiles `statement` against the latest build of the library, which lies beside this test.
fn errors_of(statement: &str) -> String {
    let (folder, test) = (tempfile::tempdir().unwrap(), env::current_exe().unwrap());
    let libraries = test.parent().unwrap();
    let builds = fs::read_dir(libraries).unwrap().map(Result::unwrap).filter(|file| {
        let name = file.file_name().into_string().unwrap();
        name.starts_with("libcofferdam-") && name.ends_with(".rlib")
    });
    let latest = builds.max_by_key(|file| file.metadata().unwrap().modified().unwrap()).unwrap();
    let source = format!("use cofferdam::*; fn main() {{ {statement}; }}");
    fs::write(folder.path().join("main.rs"), source).unwrap();
    let output = Command::new("rustc")
        .args(["--edition=2024", "--emit=metadata", "--extern"])
        .arg(format!("cofferdam={}", latest.path().display()))
        .args(["-L".as_ref(), libraries, "--out-dir".as_ref(), folder.path()])
        .arg(folder.path().join("main.rs"))
        // The compiler quotes our source, whose paths are relative to the workspace.
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
        .output();
    String::from_utf8(output.unwrap().stderr).unwrap()
}

#[test]
fn a_closure_that_returns_its_response_is_pointed_to_handler_fn() {
    for handler in [r#"|_| Ok(reply::text("hi"))"#, r#"reply::text("hi")"#] {
        let errors = errors_of(&format!(r#"_ = App::new("a", "/").handler("/", {handler})"#));
        assert!(errors.contains("`handler_fn(|request| ..)`"), "{errors}");
    }
}

#[test]
fn a_test_request_with_a_unit_body_is_pointed_to_an_empty_string() {
    let errors = errors_of("_ = Server::builder().test().unwrap().send(http::Request::new(()))");
    assert!(errors.contains(r#"write `.body("")`"#), "{errors}");
}
