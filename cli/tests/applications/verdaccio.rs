//! npm and the Verdaccio registry, which put `%2f` in the path of a scoped package.

use std::fs;
use std::process::Command;

use crate::support::Site;
use crate::{Application, Proxy, free_address, installed, output_of, random_bytes};

/// It has no uplinks, so it asks no other registry.
const CONFIG: &str = "
storage: storage
web: { enable: false }
packages:
  '**': { access: $all, publish: $all }
";

#[test]
fn a_scoped_package_is_published_viewed_and_fetched() {
    let (site, address) = (Site::empty(), free_address());
    let _verdaccio = Application::listening_on(
        address,
        installed("node_modules/.bin/verdaccio")
            .args(["--listen", &address.to_string(), "--config"])
            .arg(site.write("config.yaml", CONFIG)),
    );
    let proxy = Proxy::before(address, &[]);
    let registry = format!("//{}/", proxy.address);
    let npm = |arguments: &[&str]| {
        output_of(
            Command::new("npm")
                .current_dir(site.path("lib"))
                .args(arguments)
                .args([format!("--registry=http:{registry}"), format!("--{registry}:_authToken=x")])
                .args(["--no-update-notifier", "--noproxy=127.0.0.1", "--fetch-retries=0"])
                .arg(format!("--userconfig={}", site.path("npmrc").display()))
                .arg(format!("--cache={}", site.path(arguments[0]).display())),
        )
    };

    site.write("lib/package.json", r#"{"name": "@acme/lib", "version": "1.2.3"}"#);
    site.write("lib/data", random_bytes(500_000));
    npm(&["publish"]);
    let tarball = npm(&["view", "@acme/lib", "dist.tarball"]);
    assert_eq!(tarball.trim(), format!("http:{registry}@acme/lib/-/lib-1.2.3.tgz"));

    npm(&["pack", "@acme/lib@1.2.3"]);
    let [fetched, stored] = ["lib/acme-lib-1.2.3.tgz", "storage/@acme/lib/lib-1.2.3.tgz"]
        .map(|name| fs::read(site.path(name)).unwrap());
    assert!(fetched.len() > 500_000 && fetched == stored);
}
