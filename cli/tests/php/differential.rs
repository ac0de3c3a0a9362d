//! The same URLs go to nginx with Debian's PHP snippet, and to cofferdam.

use std::net::{SocketAddr, TcpStream};
use std::os::unix::fs::symlink;
use std::process::Command;

use crate::support::{Client, Process, Reply, Site, eventually, free_port};
use crate::{Fpm, VARIABLES, proxy};

const COMPARED: &str = "SCRIPT_FILENAME SCRIPT_NAME PATH_INFO DOCUMENT_ROOT PHP_SELF QUERY_STRING \
    REQUEST_METHOD REQUEST_SCHEME SERVER_PROTOCOL SERVER_NAME SERVER_PORT SERVER_ADDR REMOTE_ADDR \
    HTTPS CONTENT_TYPE CONTENT_LENGTH GATEWAY_INTERFACE HTTP_HOST HTTP_COOKIE PHP_AUTH_USER HTTP_PROXY \
    HTTP_X_FORWARDED_PROTO";

const ALIKE: &str = "/ /?a=b&c=%20 /index.php /index.php? /index.php/ /index.php/a/b?c=d /app.php \
    /app.php/a.php/b /app.php/a%20b/%C3%A9 /app.php/Steins;Gate /app.php/a%2Fb /app.php/a%3Fb /app.php/100%25 \
    /%61pp.php /app%2Ephp //app.php /./app.php /admin/../app.php /admin /admin/ /admin/?a=b /admin//index.php \
    /admin/index.php/a /admin/missing /with%20space/a.php /blog/2026/hello?p=1 /blog/ /a+b /%C3%A9 \
    /missing.php /missing.php/a /style.css /style.css?v=2 /style.css/a /docs /docs/ /uploads/a.jpg \
    /uploads/a.jpg/x.php /uploads/a.jpg/.php /uploads/a.jpg%20.php /uploads/a.jpg%00.php /uploads/a.jpg%2Fx.php \
    /app.php%20 /app.php. /app.PHP /app.phpx /../app.php /%zz /.well-known/security.txt /.well-known/webfinger \
    /.missing /linked/a.txt";

/// nginx sends or runs each of these.
const REFUSED: &str = "/.env /.git/config /.hidden.php /config.php.bak /config.php~ /config.php.txt /a.inc \
    /a.phtml /a.phar /UPPER.PHP /artisan /composer.json /dump.sql /uploads/shell.php /vendor/tool.php \
    /vendor/notes.txt /denied/a.txt /denied/a.php /source.txt /app.php;.css /admin/%2e%2e/app.php \
    /admin%2F..%2Fapp.php";

fn site() -> Site {
    let site = Site::empty();
    let scripts = "index.php app.php admin/index.php .hidden.php config.php.bak config.php~ a.phtml UPPER.PHP \
        artisan uploads/a.jpg.php uploads/shell.php vendor/autoload.php vendor/tool.php denied/a.php";
    for name in scripts.split(' ').chain(["with space/a.php"]) {
        site.write(format!("www/{name}"), VARIABLES);
    }
    let files = "style.css docs/index.html .well-known/security.txt .env .git/config a.inc \
        a.phar config.php.txt composer.json dump.sql vendor/notes.txt denied/a.txt ../shared/a.txt";
    for name in files.split(' ') {
        site.write(format!("www/{name}"), name);
    }
    site.write("www/uploads/a.jpg", format!("JFIF{VARIABLES}"));
    site.write("www/denied/.htaccess", "Require all denied");
    symlink("../shared", site.path("www/linked")).unwrap();
    symlink("app.php", site.path("www/source.txt")).unwrap();
    site
}

fn nginx(site: &Site, fpm: &Fpm) -> (Process, SocketAddr) {
    let address = SocketAddr::from(([127, 0, 0, 1], free_port()));
    let paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
    let paths = paths.map(|name| format!("{name}_temp_path temp;")).concat();
    let (root, socket) = (site.path("www"), fpm.upstream.trim_start_matches("fcgi+"));
    symlink("/etc/nginx/fastcgi.conf", site.path("fastcgi.conf")).unwrap();
    let config = format!(
        r"daemon off; master_process off; pid nginx.pid; events {{}}
          http {{ {paths} access_log off; absolute_redirect off;
            server {{ listen {address}; server_name site.test; root {}; index index.php index.html;
              location / {{ try_files $uri $uri/ /index.php$is_args$args; }}
              location ~ \.php(/|$) {{ include /etc/nginx/snippets/fastcgi-php.conf; fastcgi_pass {socket}; }}
          }} }}",
        root.display()
    );
    site.write("nginx.conf", config);
    let mut nginx = Command::new("nginx");
    let process =
        Process::spawn(nginx.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(site.path("")));
    eventually("nginx listens", || TcpStream::connect(address).is_ok());
    (process, address)
}

fn ask(address: SocketAddr, method: &str, target: &str) -> Reply {
    let body =
        if method == "GET" { "\r\n" } else { "Content-Type: a/b\r\nContent-Length: 2\r\n\r\nhi" };
    let headers = "Cookie: a=1; b=2\r\nAuthorization: Basic YTpi\r\nProxy: http://127.0.0.1:1";
    let host = format!("site.test:{}", address.port());
    let request = format!("{method} {target} HTTP/1.1\r\nHost: {host}\r\n{headers}\r\n{body}");
    Client::connect(address).send(request).reply()
}

/// What a client or a script can tell from an answer. An empty variable is as good as none.
fn outcome(address: SocketAddr, method: &str, target: &str) -> String {
    let reply = ask(address, method, target);
    let content = match reply.status {
        200 if reply.body.starts_with('{') => {
            let json = reply.json();
            let line = |name| format!("{name}={} ", json[name].as_str().unwrap_or_default());
            // A path that has a dot segment or begins with two slashes is passed on in canonical form.
            let is_respelt = target.starts_with("//") || target.contains("./");
            COMPARED.split(' ').chain((!is_respelt).then_some("REQUEST_URI")).map(line).collect()
        }
        200 => reply.body.clone(),
        _ => reply.header("location").unwrap_or_default().to_owned(),
    };
    // Some versions of Debian's snippet leave the port out of `HTTP_HOST`.
    let content = content.replace(&address.port().to_string(), "PORT").replace(":PORT", "");
    format!("{} {content}", reply.status)
}

#[test]
fn statuses_and_variables_agree_with_nginx_or_are_safer() {
    let site = site();
    let fpm = Fpm::start(&site, 2);
    let ((_nginx, theirs), (_proxy, ours)) = (nginx(&site, &fpm), proxy(&site, &[&fpm.upstream]));
    let posts =
        ["/", "/app.php/a?b", "/blog/hello", "/style.css", "/missing.php"].map(|it| ("POST", it));
    let mut differences = Vec::new();
    for (method, target) in ALIKE.split(' ').map(|it| ("GET", it)).chain(posts) {
        let [theirs, ours] = [theirs, ours].map(|address| outcome(address, method, target));
        if theirs != ours {
            differences.push(format!("{method} {target}\n  nginx: {theirs}\n  ours:  {ours}"));
        }
    }
    for target in REFUSED.split(' ') {
        let [theirs, ours] = [theirs, ours].map(|address| ask(address, "GET", target).status);
        if theirs != 200 || !matches!(ours, 400 | 403 | 404) {
            differences.push(format!("{target}: nginx {theirs}, ours {ours}"));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
