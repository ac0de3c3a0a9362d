//! The examples in the manual are true.

use std::fs;

use cofferdam_config::Report;

use crate::support::*;

const MANUAL: &str = include_str!("../../../docs/configuration.md");

fn examples(language: &str) -> impl Iterator<Item = &'static str> {
    MANUAL.split("```").filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

#[test]
fn the_two_whole_files_make_a_server() {
    let paths = ["domain.xml", "apps/shop/WEB-INF/jeus-web-dd.xml"];
    let files = examples("xml").filter(|it| it.starts_with("<domain>") || it.starts_with("<jeus"));
    let loader = loader().in_memory(paths.into_iter().zip(files));
    let loaded = loader.load("domain.xml", None).unwrap();
    assert_eq!(loaded.warnings, []);
    assert_eq!(loaded.model.applications[0].service_groups[0].pool.id, "context/shop/reports");
}

#[test]
fn the_message_shown_is_the_one_given() {
    let domain = examples("xml").next().unwrap().replace("max-queue>", "max-queu>");
    assert_eq!(
        format!("{}\n", check(domain).errors[0]).replace("file.xml", "domain.xml"),
        examples("text").next().unwrap()
    );
}

/// An example may show only the part of a file that it is about.
const SURROUNDINGS: [&str; 8] = [
    "...",
    "<web-engine>...</web-engine>",
    "<http-listener>...</http-listener>",
    "<http-listener>...<thread-pool><min>1</min><max>1</max></thread-pool></http-listener>",
    "<http-listener><thread-pool><min>1</min><max>1</max>...</thread-pool></http-listener>",
    "<jeus-web-dd>...</jeus-web-dd>",
    "<thread-pool>...</thread-pool>",
    "<jeus-web-dd><handler><uri>/</uri><proxy>http://a</proxy>...</handler></jeus-web-dd>",
];

#[test]
fn every_xml_example_passes_a_check() {
    let root = fixture("../../..");
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages =
        pages.chain([root.join("README.md")]).filter(|it| it.extension() == Some("md".as_ref()));
    let text: String = pages.map(|page| fs::read_to_string(page).unwrap()).collect();
    let examples: Vec<_> = text.split("```").filter_map(|it| it.strip_prefix("xml\n")).collect();
    assert!(examples.len() > 10);
    // `Valve` is Tomcat's.
    for example in examples.into_iter().filter(|it| !it.starts_with("<Valve")) {
        let reports: Vec<_> = SURROUNDINGS
            .iter()
            .map(|outer| {
                let files = [("file.xml", outer.replace("...", example))];
                loader().environment(|_| Some("1".into())).in_memory(files).check("file.xml", None)
            })
            .collect();
        let is_read = |report: &Report| {
            let text = format!("{report:?}");
            report.ok && !text.contains("are skipped") && !text.contains("is ignored")
        };
        assert!(reports.iter().any(is_read), "{example}{reports:#?}");
    }
}
