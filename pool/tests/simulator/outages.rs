//! Outages of a generated site at 30% load. A figure is the percentage of the bystanders that get a
//! worker within a second.

use cofferdam_pool::admission::{Condition, LabelKind, Settings};

use crate::outcome::Table;
use crate::play::{Kind, Play, Request, is_thorough, seeds, sizes};
use crate::site::{LONG, SHORT, Site, Times, VALUES};

const HANG: f64 = f64::INFINITY;

/// Four workers are sometimes too few to tell a hung route from a hung URL.
const NEARLY_ALL: [f64; 4] = [95.0, 99.0, 99.0, 99.0];

pub(crate) type Outage = fn(&mut Site);

pub(crate) fn play(outage: Outage, workers: usize, times: Times, seed: u64) -> Play {
    let mut site = Site::new(workers, 0.3, times, seed);
    outage(&mut site);
    site.play()
}

/// The fifth busiest route hangs, and its clients retry.
pub(crate) fn one_route(site: &mut Site) {
    for at in site.trouble(site.rate / 2.0) {
        site.add(at, Some(4), None);
    }
    site.sicken(HANG, |route, _| route == 4);
}

/// The same, when each answer of that route begins before it hangs.
fn after_first_bytes(site: &mut Site) {
    one_route(site);
    let on_route = site.requests.iter_mut().filter(|it| it.0 == 4);
    on_route.for_each(|it| it.1.kind = Kind::Chunked);
}

/// `one_route` behind a balancer that hides the clients.
fn one_address(site: &mut Site) {
    one_route(site);
    site.requests.iter_mut().for_each(|it| it.1.client = Some(1));
}

/// One URL of the busiest route with a parameter hangs, and many clients keep asking for it.
fn one_object(site: &mut Site) {
    let route = site.routes.iter().position(|it| it.0.contains('{'));
    for at in site.trouble(site.rate / 5.0) {
        site.add(at, route, Some(VALUES - 1)).sicken(HANG);
    }
}

/// One busy client's rows are locked, so its requests hang on every route.
fn tenant(site: &mut Site) {
    site.sicken(HANG, |_, request| request.client == Some(1));
}

/// The database takes no more writes, on any route.
fn writes(site: &mut Site) {
    site.sicken(HANG, |_, request| !request.target.starts_with("GET"));
}

/// Every operation is `/index.php?action=`, and one of them hangs.
fn one_url(site: &mut Site) {
    for index in 0..site.requests.len() {
        let id = site.zipf(VALUES);
        let (route, request) = &mut site.requests[index];
        request.target = format!("GET /index.php?action={}&id={id}", site.words[*route]);
    }
    site.sicken(HANG, |route, _| route == 4);
}

/// One client's script asks for twice what the application can do, over all routes.
fn greedy_client(site: &mut Site) {
    for at in site.trouble(site.rate * 7.0) {
        let request = site.add(at, None, None);
        (request.client, request.is_bystander) = (Some(999), false);
    }
}

/// A service that every fifth route calls stops answering.
fn dependency(site: &mut Site) {
    site.sicken(HANG, |route, _| route % 5 == 2);
}

/// The same service takes 10 s.
fn slow_dependency(site: &mut Site) {
    site.sicken(10.0, |route, _| route % 5 == 2);
}

/// Clients that are each seen once ask for cold pages of ten routes, which take 2 s. That is three
/// times what the application can do.
fn crawler(site: &mut Site) {
    for at in site.trouble(1.5 * site.workers as f64) {
        let (route, value, bot) =
            (1 + 2 * site.rng.usize(..10), site.rng.usize(..VALUES), site.visitor());
        let request = site.add(at, Some(route), Some(value));
        request.client = bot;
        request.sicken(2.0);
    }
}

/// Three times what the application can do, all of it ordinary. At best a third succeed.
pub(crate) fn crowd(site: &mut Site) {
    for at in site.trouble(site.rate * 9.0) {
        site.add(at, None, None);
    }
}

/// `floors` are for the mean over the seeds, at each number of workers. They are lower by
/// `allowance` with no number, and by a further third on 4 workers.
#[track_caller]
fn assert_floors(name: &str, outage: Outage, floors: [f64; 4], allowance: f64) {
    let mut table = Table::default();
    let long = is_thorough().then(|| (LONG, &sizes()[..3]));
    for (times, sizes) in [(SHORT, sizes())].into_iter().chain(long) {
        for is_told in [true, false] {
            let number = if is_told { "" } else { ", no number" };
            table.row(format!("{name}, after {} s{number}", times.onset));
            for (&workers, floor) in sizes.iter().zip(floors) {
                let settings =
                    if is_told { Settings::at_most(workers) } else { Settings::unknown() };
                let run = |seed| play(outage, workers, times, seed).with(settings).run();
                let allowance = if workers == 4 { floor / 3.0 + allowance } else { allowance };
                let floor = if is_told { floor } else { floor - allowance };
                table.cell(floor, seeds().map(|seed| run(seed).bystanders_started()));
            }
        }
    }
    table.assert_floors();
}

macro_rules! floors {
    ($($outage:ident: $floors:expr, $allowance:expr;)*) => {
        mod bystanders_survive {
            use super::NEARLY_ALL;
            $(#[test]
            fn $outage() {
                super::assert_floors(stringify!($outage), super::$outage, $floors, $allowance);
            })*
        }
    };
}

floors! {
    one_route: NEARLY_ALL, 0.0;
    one_address: NEARLY_ALL, 0.0;
    after_first_bytes: NEARLY_ALL, 0.0;
    writes: [60.0, 95.0, 99.0, 99.0], 0.0;
    one_object: NEARLY_ALL, 0.0;
    tenant: NEARLY_ALL, 0.0;
    one_url: NEARLY_ALL, 0.0;
    greedy_client: NEARLY_ALL, 0.0;
    dependency: [10.0, 55.0, 70.0, 90.0], 10.0;
    slow_dependency: [10.0, 55.0, 70.0, 90.0], 10.0;
    crawler: [45.0, 70.0, 80.0, 85.0], 10.0;
    crowd: [30.0; 4], 0.0;
}

/// Every request is late now and then, which must not spread the blame.
#[test]
fn bystanders_survive_on_a_machine_that_stutters() {
    let mut table = Table::default();
    let cases: [(&str, Outage, f64); 4] = [
        ("one_object", one_object, 97.0),
        ("tenant", tenant, 97.0),
        ("one_url", one_url, 97.0),
        ("dependency", dependency, 50.0),
    ];
    for (name, outage, floor) in cases {
        table.row(format!("{name}, with stutters of 0.3 s"));
        for workers in [8, 16] {
            let run = |seed| Play { stutter: 0.3, ..play(outage, workers, SHORT, seed) }.run();
            table.cell(floor, seeds().map(|seed| run(seed).bystanders_started()));
        }
    }
    table.assert_floors();
}

#[test]
fn the_blame_falls_on_what_the_late_requests_have_in_common() {
    let cases: [(Outage, LabelKind); 6] = [
        (one_route, LabelKind::Route),
        (one_address, LabelKind::Route),
        (one_object, LabelKind::Url),
        (tenant, LabelKind::Client),
        (one_url, LabelKind::Operation),
        (crawler, LabelKind::Newcomers),
    ];
    for (outage, kind) in cases {
        for seed in seeds() {
            let outcome = play(outage, 16, SHORT, seed).run();
            assert_eq!(outcome.blamed_at(SHORT.onset + 5.0), [kind], "seed {seed}");
            assert_eq!(outcome.stats_at(SHORT.onset + 5.0).condition, Condition::Blamed);
        }
    }
}

/// Each asks once, for a URL of its own. They are far more than the table of labels holds.
#[test]
fn a_flood_of_new_clients_leaves_the_regular_ones_in_service() {
    let count = if is_thorough() { 1_000_000 } else { 20_000 };
    let mut site = Site::new(8, 0.3, SHORT, 0);
    let route = site.routes.iter().position(|it| it.0.contains('{'));
    for (number, at) in site.trouble(f64::from(count) / 20.0).into_iter().enumerate() {
        let visitor = site.visitor();
        let request = site.add(at, route, None);
        request.target += &format!("?visit={number}");
        (request.client, request.is_bystander) = (visitor, false);
    }
    let outcome = site.play().run();
    let is_regular = |client| client < 30;
    let started =
        outcome.started(|it| it.arrival > SHORT.onset && it.client.is_some_and(is_regular));
    println!("{count} new clients: {started:.1}% of the regular ones start within a second");
    assert!(started >= 99.0);
}

/// One client with half of the traffic hangs, on the same four routes that the others use.
#[test]
fn large_tenant() {
    let mut table = Table::default();
    table.row("large_tenant".into());
    for (workers, floor) in [(8, 90.0), (16, 99.0)] {
        let started = seeds().map(|seed| {
            let mut site = Site::new(workers, 0.3, SHORT, seed);
            for (_, request) in &mut site.requests {
                let page = ["", "cart", "search", "settings"][site.rng.usize(..4)];
                request.target = format!("GET /{page}");
                request.client = request.client.filter(|_| site.rng.bool()).or(Some(999));
            }
            site.sicken(HANG, |_, request| request.client == Some(999));
            site.play().run().bystanders_started()
        });
        table.cell(floor, started);
    }
    table.assert_floors();
}

/// They have just been learned, so that none has a usual time yet.
#[test]
fn three_new_routes_hang_and_are_flooded() {
    let mut table = Table::default();
    table.row("three new routes hang, with a number and without".into());
    for settings in [Settings::at_most(16), Settings::unknown()] {
        let started = seeds().map(|seed| {
            let mut site = Site::new(16, 0.15, SHORT, seed);
            for target in ["GET /billing", "GET /payments", "GET /refunds"] {
                for at in [10.0, 11.0, 12.0].into_iter().chain(site.trouble(13.0)) {
                    let mut request = Request::new(at, target, site.client(), 0.02);
                    request.sicken(HANG);
                    site.add_other(request);
                }
            }
            site.play().with(settings).run().bystanders_started()
        });
        table.cell(40.0, started);
    }
    table.assert_floors();
}

#[test]
fn an_overload_is_nobodys_fault() {
    for seed in seeds() {
        let outcome = play(crowd, 8, SHORT, seed).run();
        assert_eq!(outcome.stats_at(SHORT.onset + 3.0).condition, Condition::Overloaded);
        assert!(outcome.fences.is_empty(), "seed {seed}: {:?}", outcome.fences);
    }
}

#[test]
fn the_culprit_is_served_within_five_seconds_of_its_cure() {
    let mut table = Table::default();
    let cases: [(&str, Outage); 4] = [
        ("one_route", one_route),
        ("tenant", tenant),
        ("one_url", one_url),
        ("dependency", dependency),
    ];
    for (name, outage) in cases {
        table.row(format!("{name}, once cured"));
        for workers in [4, 16] {
            let run = |seed| play(outage, workers, SHORT, seed).run();
            let served = |seed| run(seed).started(|it| it.arrival >= SHORT.cured + 5.0);
            table.cell(99.9, seeds().map(served));
        }
    }
    table.assert_floors();
}

#[test]
fn observing_changes_no_result_and_still_names_the_culprit() {
    for seed in seeds() {
        let play = play(one_route, 8, SHORT, seed).with(Settings::at_most(8).observe(true));
        let (observed, plain) = (play.run(), play.without_fences().run());
        assert!(observed.starts == plain.starts, "seed {seed}");
        assert_eq!(observed.blamed_at(SHORT.onset + 3.0), [LabelKind::Route], "seed {seed}");
        assert_eq!(observed.fences[0].2.label.kind, LabelKind::Route, "seed {seed}");
    }
}
