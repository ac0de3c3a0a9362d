//! The commands of `docs/recipes.md`, with free ports and a socket of the test's in place of theirs.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::support::{Site, cofferdam, free_port, get};
use crate::{Application, Proxy, installed, output_of};

/// Runs the recipe under `heading` in `site`. The proxy waits for the application to start.
fn run(heading: &str, site: &Site, (theirs, ours): (&str, &str)) -> (Proxy, Vec<Application>) {
    let page =
        fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/recipes.md")).unwrap();
    let section = page.split_once(&format!("## {heading}\n")).unwrap().1;
    let script = section.split("```").nth(1).unwrap().replace(theirs, ours);
    let gunicorn = installed("venv/bin/gunicorn");
    let python = Path::new(gunicorn.get_program()).parent().unwrap();
    let applications = script.lines().filter_map(|line| line.strip_suffix('&')).map(|line| {
        let mut shell = Command::new("sh");
        shell.env("PATH", format!("{}:{}", python.display(), env::var("PATH").unwrap()));
        Application::start(shell.args(["-c", line]).current_dir(site.path("")), |_| true)
    });
    let applications = applications.collect();
    let arguments = script.lines().find_map(|line| line.strip_prefix("cofferdam ")).unwrap();
    let mut proxy = cofferdam();
    proxy.args(arguments.split(' ')).args(["--listen=127.0.0.1:0", "--wait-for-upstream=60s"]);
    (Proxy::run(proxy.current_dir(site.path(""))), applications)
}

/// Returns the `Cache-Control` of a static file.
#[track_caller]
fn cache_control(proxy: &Proxy, target: &str) -> String {
    let reply = get(proxy.address, target);
    assert_eq!(reply.status, 200, "{reply:?}");
    reply.header("cache-control").unwrap_or_default().into()
}

#[test]
fn django() {
    let site = Site::empty();
    let django_admin = || installed("venv/bin/django-admin");
    output_of(django_admin().args(["startproject", "mysite"]).arg(site.path("")));
    let settings = fs::read_to_string(site.path("mysite/settings.py")).unwrap();
    let storage = "django.contrib.staticfiles.storage.ManifestStaticFilesStorage";
    let production = format!(
        "DEBUG = False\nALLOWED_HOSTS = ['localhost']\nSTATIC_ROOT = BASE_DIR / 'staticfiles'\n\
         STORAGES = {{'staticfiles': {{'BACKEND': '{storage}'}}}}\n"
    );
    site.write("mysite/settings.py", settings + &production);
    output_of(installed("venv/bin/python").arg(site.path("manage.py")).arg("collectstatic"));

    let (proxy, _gunicorn) = run("Django", &site, ("8000", &free_port().to_string()));
    let page = get(proxy.address, "/admin/login/");
    let assets: Vec<_> = page.body.split('"').filter(|it| it.starts_with("/static/")).collect();
    assert!(assets.len() > 3, "{page:?}");
    for asset in assets {
        assert!(cache_control(&proxy, asset).contains("immutable"), "{asset}");
    }
}

#[test]
fn rails() {
    let site = Site::empty();
    site.write("public/assets/application-3f2a1b9c.css", "");
    site.write(
        "config.ru",
        r#"require "logger"
        require "action_controller/railtie"
        class Shop < Rails::Application
          config.root = __dir__
          config.eager_load = false
          config.secret_key_base = "test"
          routes.append { root to: "pages#show" }
        end
        class PagesController < ActionController::Base
          def show; render plain: "Rails at #{request.original_url} for #{request.remote_ip}"; end
        end
        run Shop.initialize!"#,
    );
    let (proxy, _puma) = run("Rails", &site, ("3000", &free_port().to_string()));
    assert_eq!(get(proxy.address, "/").body, "Rails at http://localhost/ for 127.0.0.1");
    assert!(cache_control(&proxy, "/assets/application-3f2a1b9c.css").contains("immutable"));
}

#[test]
fn node() {
    let site = Site::empty();
    site.write("public/app.js", "");
    site.write(
        "server.js",
        "require('http').createServer((request, response) => response.end(`Node ${request.url}`))
            .listen(process.env.PORT, '127.0.0.1')",
    );
    let (proxy, _node) = run("Node", &site, ("3000", &free_port().to_string()));
    assert_eq!(get(proxy.address, "/cart").body, "Node /cart");
    assert_eq!(cache_control(&proxy, "/assets/app.js"), "max-age=60");
}

#[test]
fn php() {
    let site = Site::empty();
    site.write("public/index.php", "<?php echo 'PHP ', $_SERVER['REQUEST_URI'];");
    let socket = site.path("fpm.sock").display().to_string();
    let pool = format!("[www]\nlisten = {socket}\npm = static\npm.max_children = 5");
    let settings = format!("error_log = {}\n{pool}", site.path("fpm.log").display());
    let version = "echo PHP_MAJOR_VERSION, '.', PHP_MINOR_VERSION;";
    let version = output_of(Command::new("php").args(["-r", version]));
    let mut fpm = Command::new(format!("/usr/sbin/php-fpm{version}"));
    fpm.args(["--nodaemonize", "--allow-to-run-as-root", "--fpm-config"]);
    let _fpm = Application::start(fpm.arg(site.write("fpm.conf", settings)), |_| true);
    let (proxy, _) = run("PHP", &site, ("/run/php/php-fpm.sock", &socket));
    assert_eq!(get(proxy.address, "/cart").body, "PHP /cart");
}
