//! Finds the routes that crowd a pool, and a service group that takes them and no others.

use super::routes::Route;
use crate::traffic::Load;

/// A crowding route's requests take this many times as long as the rest.
const SLOWNESS_FACTOR: f64 = 4.0;
/// A route with less of the worker time than this is not worth naming.
const SMALLEST_SHARE: f64 = 0.01;

/// The requests that a service group should take.
#[derive(Debug)]
pub(super) struct Selection {
    pub(super) app: String,
    /// The heaviest is first.
    pub(super) uris: Vec<String>,
    pub(super) method: Option<String>,
    pub(super) query: Option<String>,
    pub(super) load: Load,
}

/// Returns the group for the routes that have most of the worker time of `all`, and are far slower
/// than the rest.
pub(super) fn select(routes: &[(Route, Load)], all: Load) -> Option<Selection> {
    let slow = slow_routes(routes, all);
    let is_quick = |route: &&Route| slow.iter().all(|(it, _)| it != *route);
    let quick: Vec<_> = routes.iter().map(|(route, _)| route).filter(is_quick).collect();
    let rules: Vec<_> = slow.iter().filter_map(|(route, _)| rule_for(route, &quick)).collect();
    let first = rules.first()?;
    let mut taken: Vec<&Route> = Vec::new();
    for rule in &rules {
        let fits =
            (&rule.app, &rule.method, &rule.query) == (&first.app, &first.method, &first.query);
        if fits && !taken.iter().any(|earlier| earlier.covers(rule)) {
            taken.push(rule);
        }
    }
    let mut load = Load::default();
    for (route, its_load) in routes {
        if taken.iter().any(|rule| rule.covers(route)) {
            load += *its_load;
        }
    }
    let uris = taken.iter().map(|rule| format!("/{}", rule.segments.join("/"))).collect();
    let Route { app, method, query, .. } = first.clone();
    Some(Selection { app, uris, method, query, load })
}

/// The heaviest is first.
fn slow_routes(routes: &[(Route, Load)], all: Load) -> Vec<&(Route, Load)> {
    let mut slow: Vec<_> =
        routes.iter().filter(|it| it.1.share_of(all) >= SMALLEST_SHARE).collect();
    let heaviest =
        slow.iter().map(|it| it.1).max_by_key(|load| load.worker_time).unwrap_or_default();
    slow.retain(|it| it.1.service_time() * 2.0 * SLOWNESS_FACTOR >= heaviest.service_time());
    slow.sort_by(|a, b| b.1.service_time().total_cmp(&a.1.service_time()));
    // Leave out the quickest, until those that remain stand well apart from the rest.
    while let Some((_, quickest)) = slow.last() {
        let mut load = Load::default();
        for (_, its_load) in &slow {
            load += *its_load;
        }
        let rest = all - load;
        let stands_apart = quickest.service_time() > SLOWNESS_FACTOR * rest.service_time();
        if rest.requests > 0 && load.share_of(all) >= 0.5 && stands_apart {
            break;
        }
        slow.pop();
    }
    slow.sort_by_key(|it| std::cmp::Reverse(it.1.worker_time));
    slow
}

/// Returns the simplest rule that takes `slow` and no `quick` route, which would wait with it.
fn rule_for(slow: &Route, quick: &[&Route]) -> Option<Route> {
    let whole = slow.segments.len();
    let without_last_parameters =
        slow.segments.iter().rposition(|it| !is_parameter(it)).map_or(0, |last| last + 1);
    // A handler that serves nothing quick can go whole, unless it is an API's root.
    let is_one_feature = slow.segments.get(..slow.handler_depth).is_some_and(|uri| {
        let has_ids = slow.segments[..without_last_parameters].iter().any(|it| is_parameter(it));
        !has_ids && uri.last().is_some_and(|word| !is_api_root(word))
    });
    let rule = |depth: usize, by_method: bool, by_query: bool| Route {
        segments: slow.segments[..depth].to_vec(),
        method: slow.method.clone().filter(|_| by_method),
        query: slow.query.clone().filter(|_| by_query),
        ..slow.clone()
    };
    let mut rules = Vec::from_iter(is_one_feature.then(|| rule(slow.handler_depth, false, false)));
    rules.extend([
        rule(without_last_parameters, false, false),
        rule(whole, false, false),
        rule(whole, false, true),
        rule(whole, true, false),
        rule(whole, true, true),
    ]);
    // A group on `/` takes the whole application, unless its conditions keep the rest out.
    let is_narrow =
        |it: &Route| !it.segments.is_empty() || it.method.is_some() || it.query.is_some();
    rules.into_iter().find(|rule| is_narrow(rule) && !quick.iter().any(|route| rule.covers(route)))
}

impl Route {
    /// Whether a service group with this route's URI and conditions would take `other`.
    fn covers(&self, other: &Route) -> bool {
        let mut pairs = self.segments.iter().zip(&other.segments);
        self.app == other.app
            && self.segments.len() <= other.segments.len()
            && pairs.all(|(mine, theirs)| is_parameter(mine) || mine == theirs)
            && (self.method.is_none() || self.method == other.method)
            && (self.query.is_none() || self.query == other.query)
    }
}

fn is_parameter(segment: &str) -> bool {
    segment.starts_with('{')
}

fn is_api_root(word: &str) -> bool {
    word == "api" || matches!(word.as_bytes(), [b'v', b'0'..=b'9', ..])
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// Each route is `[METHOD ]PATH[?QUERY]`, with `|` after its handler's URI, and its time in ms.
    fn suggestion(routes: &[(&str, u64)]) -> Option<String> {
        let mut all = Load::default();
        let mut parse = |&(text, millis): &(&str, u64)| {
            let (method, target) = text.split_once(' ').unwrap_or(("GET", text));
            let (path, query) =
                target.split_once('?').map_or((target, None), |it| (it.0, Some(it.1)));
            let route = Route {
                segments: path
                    .split(['/', '|'])
                    .filter(|it| !it.is_empty())
                    .map(Into::into)
                    .collect(),
                handler_depth: path.split_once('|').map_or(0, |it| it.0.matches('/').count()),
                method: Some(method.into()),
                query: query.map(Into::into),
                ..Route::default()
            };
            let load = Load::of_one(Some(Duration::from_millis(millis)));
            all += load;
            (route, load)
        };
        let routes: Vec<_> = routes.iter().map(&mut parse).collect();
        let Selection { uris, method, query, .. } = select(&routes, all)?;
        Some(
            [method, Some(uris.join(",")), query]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join(" "),
        )
    }

    #[test]
    fn the_group_takes_the_slow_routes_and_leaves_the_quick_ones() {
        let cases: [(&[_], _); 13] = [
            (&[("/reports/{id}", 900), ("/cart", 2)], Some("/reports")),
            (&[("/reports/{id}", 900), ("/reports", 2)], Some("/reports/{id}")),
            (&[("/reports|/daily", 900), ("/cart", 2)], Some("/reports")),
            (&[("/shop|/daily", 900), ("/shop|/cart", 2)], Some("/shop/daily")),
            (&[("/api|/reports", 900), ("/login", 2)], Some("/api/reports")),
            (&[("/a|/users/{id}/export", 900), ("/login", 2)], Some("/a/users/{id}/export")),
            (&[("/a", 400), ("/b", 900), ("/c", 30), ("/d", 1)], Some("/b,/a")),
            (&[("POST /orders", 900), ("/orders", 2)], Some("POST /orders")),
            (&[("/app.do?cmd=a", 900), ("/app.do?cmd=b", 2)], Some("/app.do cmd=a")),
            (&[("/reports/{id}", 900)], None),
            (&[("/orders/{id}", 900), ("/orders/{id}/history", 2)], None),
            (&[("/reports", 900), ("/cart", 700)], None),
            (&[("/", 900), ("/cart", 2)], None),
        ];
        for (routes, expected) in cases {
            assert_eq!(suggestion(routes).as_deref(), expected, "{routes:?}");
        }
    }
}
