//! Files that are huge, deep or damaged.

use std::fs;

use crate::support::*;

const MANY: usize = 10_000;

fn many(item: impl Fn(usize) -> String) -> String {
    (0..MANY).map(item).collect()
}

#[test]
fn files_past_a_limit_are_refused() {
    let attributes: String = (0..33).map(|n| format!(" a{n}=''")).collect();
    let namespaces: String = (0..33).map(|n| format!("<a xmlns:n{n}='u'>")).collect();
    for (xml, words) in [
        ("<a>".repeat(1_000_000), "deeper than the limit of 64"),
        (format!("<domain{attributes}/>"), "limit of 32 attributes"),
        (namespaces, "32 namespaces"),
        (" ".repeat((8 << 20) + 1), "larger than the limit of 8 MiB"),
    ] {
        assert_only(&check(xml).errors, words);
    }
    let deepest = format!("<jeus-web-dd>{}{}</jeus-web-dd>", "<a>".repeat(63), "</a>".repeat(63));
    assert!(check(deepest).ok);
}

#[test]
fn the_size_limit_holds_on_disk() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(1 << 30).unwrap();
    assert_only(&loader().check(file.path(), None).errors, "larger than the limit");
}

#[test]
fn ten_thousand_groups_load() {
    let groups = many(|n| {
        let size = "<min>0</min><max>1</max>";
        format!("<service-group><name>g{n}</name><uri>/{n}</uri>{size}</service-group>\n")
    });
    let uris = many(|n| format!("/{n},"));
    let descriptor = &format!(
        "<thread-pool>{groups}</thread-pool><handler><uri>{uris}</uri><name>demo</name></handler>"
    );
    let application = Domain { descriptor, ..PLAIN }.model().applications.remove(0);
    assert_eq!(application.service_groups.len(), MANY);
    assert_eq!(application.handlers[0].uris.len(), MANY);
}

#[test]
fn ten_thousand_mistakes_each_get_their_line() {
    let pool = &format!("<min>1</min><max>1</max>{}", many(|_| "\n<max-queu/>".into()));
    let errors = Domain { pool, ..PLAIN }.check().errors;
    assert!(errors.iter().map(|error| error.line).eq(7..7 + MANY));
}

#[test]
fn a_long_value_is_cut_short_in_its_message() {
    let pool = &format!("<min>1</min><max>{}</max>", "가".repeat(MANY));
    assert!(Domain { pool, ..PLAIN }.check().errors[0].cause.chars().count() < 300);
}

/// Deletes, repeats or overwrites a line or a few bytes.
fn damage(original: &str, random: &mut fastrand::Rng) -> Vec<u8> {
    let mut lines: Vec<Vec<u8>> = original.lines().map(Into::into).collect();
    let (at, other) = (random.usize(..lines.len()), random.usize(..lines.len()));
    match random.u8(..4) {
        0 => drop(lines.remove(at)),
        1 => lines.insert(at, lines[other].clone()),
        2 => lines.swap(at, other),
        _ => {
            let byte = random.usize(..lines[at].len());
            lines[at][byte] = random.choice(*b"<>&/$-0,% \xff\0").unwrap();
        }
    }
    lines.join(&b'\n')
}

#[test]
fn a_damaged_file_loads_whole_or_says_why() {
    let read = |path| fs::read_to_string(example(path)).unwrap();
    let paths =
        ["domain.xml", "apps/shop/WEB-INF/jeus-web-dd.xml", "apps/plain/WEB-INF/jeus-web-dd.xml"];
    let originals = paths.map(read);
    let (mut loaded, mut refused) = (0, 0);
    for seed in 0..600 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut contents = originals.clone().map(String::into_bytes);
        let victim = random.usize(..2);
        contents[victim] = damage(&originals[victim], &mut random);
        match loader().in_memory(paths.into_iter().zip(contents)).load("domain.xml", None) {
            Ok(ok) => {
                let counts = (ok.model.connections.len(), ok.model.applications.len());
                assert!(counts == (1, 3) || ok.warnings.len() > 1, "seed {seed}: {ok:#?}");
                loaded += 1;
            }
            Err(failure) => {
                assert!(!failure.errors.is_empty(), "seed {seed}");
                assert!(failure.errors.iter().all(|it| it.line > 0), "seed {seed}: {failure}");
                assert_eq!(failure.to_string().lines().count(), failure.errors.len());
                refused += 1;
            }
        }
    }
    assert!(loaded > 50 && refused > 50, "{loaded} loaded, {refused} refused");
}
