//! Debian's MediaWiki, with no other web server.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use crate::support::{Site, get};
use crate::{Fpm, curl, output_of, proxy};

const CODE: &str = "/usr/share/mediawiki";
const PASSWORD: &str = "only-for-this-test";

/// Makes `www` what Debian's `/var/lib/mediawiki` is: links to the code, and a folder for uploads.
fn install(site: &Site) {
    site.write("www/images/.keep", "");
    for entry in fs::read_dir("/var/lib/mediawiki").unwrap().map(Result::unwrap) {
        if let Some(target) = fs::read_link(entry.path()).ok().filter(|it| it.starts_with(CODE)) {
            symlink(target, site.path("www").join(entry.file_name())).unwrap();
        }
    }
    let mut php = Command::new("php");
    php.env("MW_CONFIG_FILE", site.path("LocalSettings.php"));
    php.arg(format!("{CODE}/maintenance/install.php")).args([
        "--dbtype=sqlite",
        "--scriptpath=",
        "--skins=Vector",
    ]);
    php.arg("--dbpath").arg(site.path("www/data")).arg("--confpath").arg(site.path(""));
    output_of(php.args(["--pass", PASSWORD, "Wiki", "Admin"]));
    let settings = fs::read_to_string(site.path("LocalSettings.php")).unwrap()
        + "$wgServer = WebRequest::detectServer(); $wgUsePathInfo = true; $wgEnableUploads = true;
           $wgUploadDirectory = __DIR__ . '/www/images'; $wgFileExtensions[] = 'txt';
           $wgCacheDirectory = __DIR__; $wgDebugLogGroups = []; $wgDBerrorLog = false; $wgPingback = false;";
    site.write("LocalSettings.php", settings);
}

/// Returns a hidden field of a form.
fn field(page: &str, name: &str) -> String {
    let input =
        page.split('<').find(|it| it.replace('\'', "\"").contains(&format!("name=\"{name}\"")));
    let value =
        input.unwrap_or_else(|| panic!("no {name} in {page}")).split("value=").nth(1).unwrap();
    format!("{name}={}", value[1..].split(['"', '\'']).next().unwrap())
}

/// Finds the URLs on this server that a page or a style sheet loads.
fn assets(text: &str) -> Vec<String> {
    let after = |start| text.split(start).skip(1).filter_map(|it| it.split(['"', ')', ' ']).next());
    let urls = ["src=\"", "srcset=\"", "stylesheet\" href=\"", "url("].into_iter().flat_map(after);
    urls.filter(|it| it.starts_with('/') && !it.starts_with("//"))
        .map(|it| it.replace("&amp;", "&"))
        .collect()
}

#[test]
fn a_user_logs_in_edits_uploads_and_gets_every_asset() {
    let site = Site::empty();
    install(&site);
    let settings = format!("env[MW_CONFIG_FILE] = {}", site.path("LocalSettings.php").display());
    let fpm = Fpm::with(&site, "fpm", &format!("pm = static\npm.max_children = 2\n{settings}"));
    let (_proxy, address) = proxy(&site, &[&fpm.upstream]);
    let jar = site.path("cookies").display().to_string();
    let browse = |target: &str, arguments: &[&str]| {
        curl(
            &[
                &["--fail", "-L", "-b", &jar, "-c", &jar, &format!("http://{address}{target}")],
                arguments,
            ]
            .concat(),
        )
    };
    let submit = |target: &str, option: &str, fields: &[&str]| {
        browse(target, &fields.iter().flat_map(|field| [option, field]).collect::<Vec<_>>())
    };

    let login = "/index.php?title=Special:UserLogin";
    let (token, password) =
        (field(&browse(login, &[]), "wpLoginToken"), format!("wpPassword={PASSWORD}"));
    let home = submit(
        login,
        "--data-urlencode",
        &["wpName=Admin", &password, &token, "wpEditToken=+\\", "authAction=login"],
    );
    assert!(home.contains(r#""wgUserName":"Admin""#), "{home}");

    let picture = format!("{CODE}/resources/assets/poweredby_mediawiki_88x31.png");
    let token = field(&browse("/index.php/Special:Upload", &[]), "wpEditToken");
    let file = format!("wpUploadFile=@{picture}");
    submit(
        "/index.php/Special:Upload",
        "-F",
        &[&file, "wpDestFile=Über_uns.png", &token, "wpUpload=1"],
    );

    let title = "/index.php/Steins;Gate/%C3%A9%3F";
    let form = browse(&format!("{title}?action=edit"), &[]);
    let hidden = ["wpEditToken", "wpUnicodeCheck", "wpStarttime"].map(|name| field(&form, name));
    let text = "wpTextbox1=Served with no nginx [[File:Über uns.png]]";
    let fields = [&hidden[0], &hidden[1], &hidden[2], text, "wpUltimateParam=1", "wpSave=1"];
    let page = submit(&format!("{title}?action=submit"), "--data-urlencode", &fields);
    assert!(
        page.contains("<p>Served with no nginx") && page.contains("<title>Steins;Gate/é?"),
        "{page}"
    );
    assert!(browse("/rest.php/v1/page/Main_Page", &[]).contains(r#""key":"Main_Page""#));

    let (mut wanted, mut loaded) = (assets(&(home + &form + &page)), BTreeSet::new());
    while let Some(url) = wanted.pop() {
        if loaded.insert(url.clone()) {
            let reply = get(address, &url);
            assert_eq!(reply.status, 200, "{url}");
            assert!(!reply.header("content-type").unwrap().contains("html"), "{url}");
            if reply.header("content-type").unwrap().starts_with("text/css") {
                wanted.extend(assets(&reply.body));
            }
        }
    }
    for start in ["/load.php", "/resources/", "/skins/", "/images/"] {
        assert!(loaded.iter().any(|it| it.starts_with(start)), "nothing of {start} in {loaded:?}");
    }
    let uploaded = loaded.iter().find(|it| it.starts_with("/images/")).unwrap();
    assert_eq!(get(address, uploaded).body, String::from_utf8_lossy(&fs::read(picture).unwrap()));

    for private in [
        "/data/my_wiki.sqlite",
        "/maintenance/update.php",
        "/includes/Setup.php",
        "/vendor/autoload.php",
        "/languages/i18n/en.json",
        "/composer.json",
    ] {
        assert!(site.path(format!("www{private}")).exists(), "{private}");
        assert!(matches!(get(address, private).status, 403 | 404), "{private}");
    }
}
