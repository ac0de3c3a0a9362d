//! The examples in the manual are true.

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
