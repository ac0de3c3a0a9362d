//! A domain with every element of JEUS that has a default, at that default.

use std::collections::BTreeMap;

use cofferdam::Domain;

use crate::support::Site;

/// A path, and then for JEUS 7 and 8: `=DEFAULT`, `required`, `optional` or `absent`.
const ELEMENTS: &str = include_str!("../../../config/tests/fixtures/jeus-elements.tsv");

/// Each is one of a choice, or asks for TLS with a keystore. The manual says what to write for them.
const REPLACED: [&str; 3] = ["ssl", "secure", "domain-socket-address"];

#[derive(Default)]
struct Element {
    usage: &'static str,
    children: BTreeMap<&'static str, Element>,
}

impl Element {
    fn schema(column: usize) -> Self {
        let mut root = Self::default();
        for line in ELEMENTS.lines().skip(1) {
            let fields: Vec<_> = line.split('\t').collect();
            let element = fields[0]
                .split('/')
                .fold(&mut root, |it, name| it.children.entry(name).or_default());
            element.usage = fields[column];
        }
        root
    }

    fn has_default(&self) -> bool {
        self.usage.starts_with('=')
            || self.usage != "absent" && self.children.values().any(Self::has_default)
    }

    /// Writes what has a default, and what that requires. `ours` gives more children for an element.
    fn write(&self, parent: &str, name: &str, ours: &dyn Fn(&str) -> Option<String>) -> String {
        let is_wanted = self.has_default()
            || self.usage == "required"
            || name == "virtual-host" && parent == "web-engine";
        let Some(mut content) = ours(name).filter(|_| is_wanted) else { return String::new() };
        for (child, element) in &self.children {
            content += &element.write(name, child, ours);
        }
        if self.children.is_empty() {
            content += self.usage.strip_prefix('=').unwrap_or_else(|| sample(parent, name));
        }
        format!("<{name}>{content}</{name}>\n")
    }
}

fn sample<'a>(parent: &'a str, name: &str) -> &'a str {
    match (parent, name) {
        (_, "min" | "max" | "number" | "port" | "server-count") => "4",
        ("listener", "name") | ("http-listener", "server-listener-ref") => "base",
        ("system-logging", "name") => "jeus",
        (_, "smtp-host-address") => "localhost",
        (_, "from-address" | "to-address") => "ops@example.test",
        (_, "mime-type") => "text/html",
        (_, "path") => "app",
        _ => parent,
    }
}

/// Returns the errors and the warnings, and checks that the applications were read.
fn check(version: usize, ours: &dyn Fn(&str) -> Option<String>) -> [Vec<String>; 2] {
    let (schema, site) = (Element::schema(version - 6), Site::empty());
    let ports = ["ajp13-listener", "tcp-listener"].into_iter().zip(1..);
    let ports = ports.map(|(name, port)| {
        format!("<listener><name>{name}</name><listen-port>{port}</listen-port></listener>")
    });
    let listeners = format!("<listeners>{}", ports.collect::<String>());
    let domain =
        schema.children["domain"].write("", "domain", ours).replace("<listeners>", &listeners);
    let descriptor = schema.children["jeus-web-dd"].write("", "jeus-web-dd", ours);
    assert!(domain.matches("</").count() > 150 && descriptor.contains("<enable-jsp>true<"));
    site.write("app/WEB-INF/jeus-web-dd.xml", descriptor);
    site.identity("tls.pem", "localhost");
    let report = Domain::new(site.write("domain.xml", domain)).check();
    assert_eq!(report.pools.len(), 5, "{report:#?}");
    let skipped = report.notes.iter().find(|it| it.cause.contains("are skipped")).unwrap();
    assert!(
        skipped.cause.contains("<enable-jsp>") && skipped.cause.ends_with("<wjp-version>"),
        "{skipped}"
    );
    [report.errors, report.warnings].map(|all| all.into_iter().map(|it| it.cause).collect())
}

#[test]
fn only_secrets_and_framing_are_missing() {
    for version in [7, 8] {
        let [mut errors, _] = check(version, &|name| (!REPLACED.contains(&name)).then(String::new));
        errors.sort();
        let expected = [
            "<tcp-listener> has no <dispatch-path>",
            "<tcp-listener> has no <framing>",
            "<tmax-connector> has no <secret>",
            "<webtob-connector> has no <secret>",
            "AJP listener `ajp13-listener` requires a <secret>, and has none",
        ];
        assert_eq!(errors, expected, "JEUS {version}");
    }
}

#[test]
fn with_those_and_pem_files_no_default_is_an_error() {
    let secret = "<secret>0123456789abcdef0123456789</secret>";
    let ours = |name: &str| {
        Some(match name {
            "ajp13-listener" | "tmax-connector" => secret.into(),
            "webtob-connector" => format!("{secret}<ssl><ca-file>tls.pem</ca-file></ssl>"),
            "tcp-listener" => "<framing>line</framing><dispatch-path>/app</dispatch-path>".into(),
            "ssl" => {
                "<certificate-file>tls.pem</certificate-file><key-file>tls.pem</key-file>".into()
            }
            _ => String::new(),
        })
    };
    for version in [7, 8] {
        let [errors, warnings] = check(version, &ours);
        assert_eq!(errors, [""; 0], "JEUS {version}");
        assert!(!warnings.iter().any(|it| it.contains("has no setting")), "{warnings:#?}");
    }
}
