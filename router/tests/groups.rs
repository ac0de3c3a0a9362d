//! Service groups with parameters and conditions.

mod common;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use cofferdam_router::{BlockedPatterns, BuildError, Connection, Context, Group, Router};
use common::{GET, Head, seeded};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

/// Each group's pool is its index.
type Groups = Router<Option<usize>, (), ()>;

fn build(groups: impl IntoIterator<Item = Group>) -> Result<Groups, BuildError> {
    let mut context = Context::new("/app", ());
    for (index, group) in groups.into_iter().enumerate() {
        context = context.service_group(group, Some(index));
    }
    Router::builder().context(context).build()
}

fn find(router: &Groups, path: &str, head: Head) -> Option<usize> {
    let (connection, blocked) = (Connection::new(&None), BlockedPatterns::new());
    *router.resolve(connection, &blocked, "", path, &head, |()| false).unwrap().route.pool()
}

#[test]
fn only_a_whole_segment_in_plain_braces_is_a_parameter() {
    let uris = ["/users/{id}/export", "/a/%7Bid%7D", "/b/{id}.json", "/c/{}", "/d/{id}"];
    let router = build(uris.map(|uri| Group::new([uri]))).unwrap();
    for (path, group) in [
        ("/app/users/7/export", Some(0)),
        ("/app/users/7;v=1//export/all", Some(0)),
        ("/app/users/7", None),
        ("/app/users//export", None),
        ("/app/a/{id}", Some(1)),
        ("/app/a/7", None),
        ("/app/b/{id}.json", Some(2)),
        ("/app/b/7.json", None),
        ("/app/c/7", None),
        ("/app/d/", None),
    ] {
        assert_eq!(find(&router, path, GET), group, "{path}");
    }
}

#[test]
fn case_and_extension_can_be_ignored() {
    let group = Group::new(["/reports", "/été"]).ignore_case(true).ignore_extension(true);
    let router = build([group, Group::new(["/orders"])]).unwrap();
    for path in ["/app/Reports/7", "/app/reports.json", "/app/REPORTS.csv/", "/app/%C3%89T%C3%89"] {
        assert_eq!(find(&router, path, GET), Some(0), "{path}");
    }
    for path in ["/app/Orders", "/app/orders.json", "/app/reports.d/7", "/APP/../app/reportsx"] {
        assert_eq!(find(&router, path, GET), None, "{path}");
    }
}

#[test]
fn conditions_hold_however_the_request_spells_them() {
    let all = || Group::new(["/"]);
    let router = build([
        all().query("cmd", Some("big report")).query("year", None),
        all().header("X-Tenant", Some("acme")),
        all().method("get").method("PUT"),
    ])
    .unwrap();
    let post = Head { method: "POST", ..GET };
    for (head, group) in [
        (Head { query: "year&cmd=big+report", ..post }, Some(0)),
        (Head { query: "cmd=x&%63md=big%20report&year=1", ..post }, Some(0)),
        (Head { query: "cmd=big%2Breport&year", ..post }, None),
        (Head { query: "cmd=big+report", ..post }, None),
        (Head { headers: &[("x-tenant", "a"), ("x-tenant", "b, acme")], ..post }, Some(1)),
        (Head { headers: &[("x-tenant", "acme2")], ..post }, None),
        (Head { method: "put", ..GET }, Some(2)),
        (Head { method: "HEAD", ..GET }, Some(2)),
    ] {
        assert_eq!(find(&router, "/app", head), group, "{head:?}");
    }
}

#[test]
fn a_condition_that_no_request_can_meet_is_an_error() {
    for group in [Group::new(["/"]).method("GET,PUT"), Group::new(["/"]).header("a: b", None)] {
        assert!(matches!(build([group]), Err(BuildError::BadCondition { .. })));
    }
}

#[test]
fn ten_thousand_patterns_route_without_allocating() {
    let group =
        |n| Group::new([format!("/{{lang}}/r{n}/{{id}}")]).ignore_case(true).query("a", None);
    let router = build((0..10_000).map(group)).unwrap();
    let head = Head { query: "%61=1", ..GET };
    let route = || assert_eq!(find(&router, "/app/en/R7777/1.json", head), Some(7777));
    assert_eq!(allocation_counter::measure(route).count_total, 0);
}

#[derive(Clone, Debug)]
struct Model {
    segments: Vec<&'static str>,
    /// A method, a header and a query parameter, each asked for or not.
    conditions: [bool; 3],
    ignore_case: bool,
    ignore_extension: bool,
}

impl Model {
    fn group(&self) -> Group {
        let mut group = Group::new([format!("/{}", self.segments.join("/"))]);
        let [method, header, query] = self.conditions;
        group = if method { group.method("POST") } else { group };
        group = if header { group.header("h", None) } else { group };
        group = if query { group.query("q", Some("1")) } else { group };
        group.ignore_case(self.ignore_case).ignore_extension(self.ignore_extension)
    }

    fn literals(&self) -> Vec<Option<&str>> {
        self.segments.iter().map(|it| Some(*it).filter(|it| !it.starts_with('{'))).collect()
    }

    fn matches(&self, path: &[&str], has: [bool; 3]) -> bool {
        let fold = |text: &str| if self.ignore_case { text.to_lowercase() } else { text.into() };
        let segment_matches = |(index, wanted): (usize, Option<&str>)| {
            let (Some(wanted), given) = (wanted, path[index]) else { return true };
            let may_cut = self.ignore_extension && index + 1 == path.len();
            fold(given) == fold(wanted) || (may_cut && fold(given) == fold(wanted) + ".x")
        };
        self.segments.len() <= path.len()
            && self.literals().into_iter().enumerate().all(segment_matches)
            && (0..3).all(|index| has[index] || !self.conditions[index])
    }
}

fn find_linearly(models: &[Model], path: &[&str], has: [bool; 3]) -> Option<usize> {
    (0..models.len()).filter(|&index| models[index].matches(path, has)).max_by_key(|&index| {
        let model = &models[index];
        let literals: Vec<_> = model.literals().iter().map(Option::is_some).collect();
        (literals.len(), literals, model.conditions.contains(&true), Reverse(index))
    })
}

fn models() -> impl Strategy<Value = Vec<Model>> {
    let rare = || prop::bool::weighted(0.25);
    let segments = vec(select(&["a", "a", "A", "b", "a.x", "{p}", "{q}"][..]), 0..4);
    let model = (segments, [rare(), rare(), rare()], rare(), rare()).prop_map(
        |(segments, conditions, ignore_case, ignore_extension)| Model {
            segments,
            conditions,
            ignore_case,
            ignore_extension,
        },
    );
    vec(model, 0..10)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn groups_agree_with_a_linear_matcher(
        models in models(),
        requests in vec((vec(select(&["a", "A", "b", "a.x", "A.x"][..]), 0..5), any::<[bool; 3]>()), 40),
    ) {
        let distinct: BTreeSet<_> = models.iter().map(|it| (it.literals(), it.conditions)).collect();
        let router = build(models.iter().map(Model::group));
        prop_assert_eq!(router.is_ok(), distinct.len() == models.len());
        let Ok(router) = router else { return Ok(()) };
        for (segments, has) in requests {
            let head = Head {
                method: if has[0] { "POST" } else { "GET" },
                headers: if has[1] { &[("h", "")] } else { &[] },
                query: if has[2] { "q=1" } else { "q=2" },
            };
            let path = format!("/app/{}", segments.join("/"));
            prop_assert_eq!(find(&router, &path, head), find_linearly(&models, &segments, has), "{}", path);
        }
    }
}
