//! Owners, repositories and titles, on generated tables of routes.

use std::collections::HashMap;
use std::hash::Hash;

use super::{App, word};

const COLLECTIONS: [&str; 12] = [
    "issues",
    "pulls",
    "releases",
    "labels",
    "milestones",
    "hooks",
    "comments",
    "reviews",
    "builds",
    "snippets",
    "pipelines",
    "sprints",
];

/// The routes of a code host. `{repository}` stands for two segments.
fn table(app: &mut App, base: &str) -> Vec<String> {
    let mut routes = vec![format!("{base}/{{repository}}"), format!("{base}/search")];
    for collection in COLLECTIONS {
        let action = ["comments", "lock", "history", "rerun"][app.below(4)];
        let endings = [String::new(), "/{id}".into(), format!("/{{id}}/{action}")];
        routes.extend(endings.map(|end| format!("{base}/{{repository}}/{collection}{end}")));
        routes.push(format!("/users/{{user}}/{collection}"));
    }
    for index in 1..routes.len() {
        routes.swap(index, app.below(index + 1));
    }
    routes
}

/// The share of the pairs whose second member is the most common one for their first.
fn agreement<A: Eq + Hash, B: Eq + Hash>(pairs: impl Iterator<Item = (A, B)>) -> f64 {
    let (mut counts, mut total) = (HashMap::<A, HashMap<B, u32>>::new(), 0.0);
    for (first, second) in pairs {
        *counts.entry(first).or_default().entry(second).or_default() += 1;
        total += 1.0;
    }
    f64::from(counts.values().filter_map(|it| it.values().max()).sum::<u32>()) / total
}

#[test]
fn a_code_hosts_routes_are_learned_from_a_thousand_requests() {
    let few = ["acme/website", "acme/api", "alice/dotfiles", "bob/parser", "bob/search", "eve/x-1"];
    for (seed, base, is_small) in
        (0..10).flat_map(|seed| [(seed, "", true), (seed, "/repos", true), (seed, "/repos", false)])
    {
        let mut app = App { seed, ..App::new() };
        let routes = table(&mut app, base);
        let mut seen = Vec::new();
        for _ in 0..2000 {
            let most = app.below(routes.len());
            let (index, rank) = (app.below(most + 1), app.popular_rank());
            let repository = match is_small {
                true => few[app.below(few.len())].to_owned(),
                false => format!("{}/{}", word(rank), word(rank + 7)),
            };
            let path = routes[index]
                .replace("{repository}", &repository)
                .replace("{user}", repository.split('/').next().unwrap())
                .replace("{id}", &rank.to_string());
            seen.push((index, app.answer(&path, 200)));
        }
        let later = || seen[1000..].iter().copied();
        let (whole, pure) = (agreement(later()), agreement(later().map(|(a, b)| (b, a))));
        assert!(whole > 0.93 && pure > 0.97, "seed {seed}, {base}, {is_small}: {whole}, {pure}");
    }
}

#[test]
fn common_words_stay_routes_among_names() {
    let mut app = App::new();
    for n in 0..2000 {
        let rank = app.popular_rank();
        app.answer(&format!("/users/{}", word(rank)), 200);
        app.answer(["/users/search", "/users/me", "/users/unread_count"][n % 3], 200);
    }
    assert_eq!(app.template("/users/alice"), "GET /users/{name}");
    assert_eq!(app.template("/users/search"), "GET /users/search");
    assert_eq!(app.template("/users/unread_count"), "GET /users/unread_count");
}

#[test]
fn routes_in_another_language_stay_apart_beside_owners() {
    let app = App::new();
    let routes = ["/kunden", "/kunden/7", "/rechnungen/7", "/rechnungen/7/edit", "/impressum"];
    app.serve(10, &routes);
    app.serve(10, &["/alice/a/issues", "/bob/b/issues", "/carol/c/issues"]);
    assert_eq!(app.template("/dave/d/issues"), "GET /{name}/{name}/issues");
    assert_eq!(
        routes.map(|it| app.template(it)),
        routes.map(|it| format!("GET {}", it.replace('7', "{id}")))
    );
}
