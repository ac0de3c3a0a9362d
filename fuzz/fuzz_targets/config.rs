//! Any file gives a sound model or a mistake with a place, and what `check` refuses never loads.
#![no_main]

use cofferdam_config::{Loader, Report};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    // The other files are those that the seeds name.
    let names =
        ["domain.xml", "apps/shop/WEB-INF/jeus-web-dd.xml", "apps/plain/index.html", "a.pem"];
    let descriptor = include_bytes!("../../example/apps/shop/WEB-INF/jeus-web-dd.xml");
    let loader = Loader::new().environment(|name| (name != "UNSET").then(|| "1".into()));

    let as_domain = loader.clone().in_memory(names.into_iter().zip([file, descriptor, b"", b"x"]));
    let report = as_domain.check("domain.xml", None);
    check_report(&report, file.len().max(descriptor.len()));
    match as_domain.load("domain.xml", None) {
        Ok(loaded) => assert!(report.ok, "{:?} loaded, despite {report:?}", loaded.model),
        Err(refusal) => assert!(!refusal.errors.is_empty()),
    }

    let as_descriptor = loader.in_memory([(names[1], file)]);
    if let Err(refusal) = as_descriptor.load_application("apps/shop", "shop", None) {
        assert!(!refusal.errors.is_empty());
    }
});

fn check_report(report: &Report, longest_file: usize) {
    assert_eq!(report.ok, report.errors.is_empty());
    for diagnostic in report.errors.iter().chain(&report.warnings).chain(&report.notes) {
        assert!(diagnostic.line <= longest_file + 1, "{diagnostic:?}");
        assert!(!diagnostic.to_string().contains(char::is_control), "{diagnostic:?}");
    }
    assert!(!report.ok || report.pools.iter().all(|pool| pool.min <= pool.max && pool.max > 0));
}
