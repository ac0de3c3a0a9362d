//! The parameters and conditions of service groups.

use crate::support::{Domain, PLAIN};

/// A descriptor with one group for each of `settings`, named `g0`, `g1` and so on.
fn descriptor(settings: &[&str]) -> String {
    let group = |(index, settings)| {
        format!(
            "<service-group><name>g{index}</name><min>1</min><max>1</max>{settings}</service-group>"
        )
    };
    format!(
        "<thread-pool>{}</thread-pool>",
        settings.iter().enumerate().map(group).collect::<String>()
    )
}

#[test]
fn conditions_are_read_from_text_or_attributes() {
    let descriptor = &descriptor(&[r#"<uri>/users/{id}</uri><method>put, POST</method>
        <header>X-B: a=b</header><header name="X-A">1</header><header>X-C</header>
        <query>cmd=big+r%65port</query><query name="a" value=""/>
        <ignore-case>true</ignore-case><ignore-extension>true</ignore-extension>"#]);
    let loaded = Domain { descriptor, ..PLAIN }.load();
    assert_eq!(loaded.warnings, []);
    let group = &loaded.model.applications[0].service_groups[0];
    let pairs =
        group.headers.iter().chain(&group.queries).map(|it| (&*it.name, it.value.as_deref()));
    assert_eq!(
        pairs.collect::<Vec<_>>(),
        [
            ("x-a", Some("1")),
            ("x-b", Some("a=b")),
            ("x-c", None),
            ("a", Some("")),
            ("cmd", Some("big report"))
        ]
    );
    assert_eq!(group.methods, ["POST", "PUT"]);
    assert!(group.ignore_case && group.ignore_extension);
}

#[test]
fn a_malformed_condition_or_a_repeated_pattern_is_refused() {
    let cases: [(&[&str], _); 7] = [
        (&["<uri>/a</uri><method>GET POST</method>"], "is not a method"),
        (&["<uri>/a</uri><header>X Tenant</header>"], "does not name a header"),
        (&["<uri>/a</uri><query>a=1&amp;b=2</query>"], "does not name one query parameter"),
        (&["<uri>/a</uri><query>=1</query>"], "does not name one query parameter"),
        (
            &["<uri>/a/{id}</uri>", "<uri>/%61/{name}/</uri>"],
            "already belongs to service group `g0`",
        ),
        (&["<uri>/a</uri>", "<uri>/a</uri><ignore-case>true</ignore-case>"], "already belongs"),
        (
            &["<uri>/a</uri><method>GET,PUT</method>", "<uri>/a</uri><method>put,GET</method>"],
            "already belongs",
        ),
    ];
    for (groups, words) in cases {
        Domain { descriptor: &descriptor(groups), ..PLAIN }.refuses(words);
    }
}

#[test]
fn another_frameworks_pattern_is_a_warning() {
    for uri in
        ["/u/:id/x", "/u/&lt;int:id>", "/u/[id]", "/u/{id:[0-9]+}", "/u/{id}.json", "/u(.:format)"]
    {
        let descriptor = &descriptor(&[&format!("<uri>{uri}</uri>")]);
        Domain { descriptor, ..PLAIN }.warns("matches only that very text");
    }
    let descriptor = "<handler><uri>/u/{id}</uri><name>demo</name></handler>";
    Domain { descriptor, ..PLAIN }.warns("a handler's has no parameters");
}

#[test]
fn only_groups_that_tie_are_warned_of() {
    let post = "<uri>/a</uri><method>POST</method>";
    for groups in [
        [post, "<uri>/a</uri><header>X-A</header>"],
        [post, "<uri>/a</uri><method>PUT,POST</method>"],
        ["<uri>/A</uri>", "<uri>/a</uri><ignore-case>true</ignore-case>"],
        ["<uri>/a</uri><ignore-extension>true</ignore-extension>", "<uri>/a.json</uri>"],
    ] {
        Domain { descriptor: &descriptor(&groups), ..PLAIN }.warns("ties with service group `g0`");
    }
    for groups in [
        [post, "<uri>/a</uri>"],
        [post, "<uri>/a</uri><method>GET</method>"],
        ["<uri>/a</uri><query>c=1</query>", "<uri>/a</uri><query>c=2</query>"],
        ["<uri>/A,/a.json,/</uri>", "<uri>/a,/{x}</uri>"],
        ["<uri>/a/{id}</uri>", "<uri>/a/%7Bid%7D,/a/b:run</uri>"],
    ] {
        assert_eq!(Domain { descriptor: &descriptor(&groups), ..PLAIN }.load().warnings, []);
    }
}
