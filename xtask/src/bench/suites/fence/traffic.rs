//! The traffic of each workload.

use std::net::Ipv4Addr;

use super::schedule::Flow;
use super::workload::Phases;
use super::{Application, Workload};

/// The healthy load during an incident, as a share of the places.
const LOAD: f64 = 0.4;
const BYSTANDERS: [&str; 5] =
    ["/shop/cart", "/shop/search", "/products/{slug}", "/api/users/{id}", "/api/orders"];
const OTHER_HALF: [&str; 5] =
    ["/reports", "/billing/invoices", "/billing/plans", "/api/teams/{id}", "/api/events"];
const SLOW_ROUTES: [&str; 10] = [
    "/reports/sales",
    "/reports/stock",
    "/reports/tax",
    "/reports/staff",
    "/reports/returns",
    "/exports/orders",
    "/exports/users",
    "/exports/items",
    "/exports/events",
    "/exports/logs",
];
const BURST_PERIOD: f64 = 5.0;

const SHOP_PAGES: [&str; 5] =
    ["/products", "/products/{id}", "/customers/{id}", "/orders", "/orders/{id}"];
const INVOICE_PAGES: [&str; 3] = ["/invoices", "/invoices/{id}", "/customers/{id}/invoices"];
/// As in `shop.py`.
const REPORT_SECONDS: f64 = 0.3;
const GREEDY_CLIENT: Ipv4Addr = Ipv4Addr::new(127, 200, 0, 1);

impl Workload {
    pub(super) fn flows(self, application: Application, phases: Phases) -> Vec<Flow> {
        let (mean, most) = (application.mean_seconds(), application.most_healthy_load());
        let well = |paths: &[&'static str], load: f64| Flow::spread(paths, mean, move |_| load);
        let hung = |path, loads| Flow::culprit(path, mean, loads, phases);
        // It is quiet at first, is flooded during the incident, and is in steady use afterwards.
        let flooded = |path| hung(path, [0.02, 0.3, 0.05]);
        let beside = |flow| (well(&BYSTANDERS, LOAD - 0.05), vec![flow]);
        let post = |flow| Flow { method: "POST", ..flow };
        let save = |path, load| post(Flow::new(path, mean, move |_| load));
        // A quarter of the shop's traffic saves orders.
        let shop = |mut more: Vec<Flow>| {
            more.push(save("/orders/{id}", 0.07));
            (well(&SHOP_PAGES, 0.21), more)
        };
        let graphql = |operation, flow| Flow { operation: Some(operation), ..post(flow) };
        let (mut flows, more) = match self {
            Self::Row => shop(vec![post(hung("/orders/7", [0.002, 0.025, 0.025]))]),
            Self::Table => {
                let mut invoices = Vec::from(INVOICE_PAGES.map(|path| hung(path, [0.02; 3])));
                invoices.push(post(hung("/invoices/{id}", [0.02; 3])));
                shop(invoices)
            }
            Self::Resolver => (
                ["Product", "Customer", "Order"]
                    .map(|it| graphql(it, save("/graphql", 0.08)))
                    .into(),
                vec![graphql("Invoice", hung("/graphql", [0.06; 3]))],
            ),
            Self::Greedy => {
                let flood =
                    Flow::culprit("/reports/sales", REPORT_SECONDS, [0.0, 2.0, 0.05], phases);
                let others = Flow::new("/reports/sales", REPORT_SECONDS, |_| 0.07);
                shop(vec![Flow { client: Some(GREEDY_CLIENT), ..flood }, others])
            }
            Self::Reload => shop(Vec::new()),
            Self::Overload => {
                let load = move |at| if at < phases.onset { 0.5 } else { 3.0 };
                (Flow::spread(&BYSTANDERS, mean, load), Vec::new())
            }
            Self::Quiet => beside(flooded("/reports")),
            Self::Slow => beside(Flow { hangs_ms: 5000, ..flooded("/reports") }),
            Self::Id => beside(flooded("/api/users/{id}/export")),
            Self::Slug => beside(flooded("/wiki/{slug}")),
            Self::Method => beside(Flow { method: "PUT", ..flooded("/api/orders") }),
            Self::Unseen => beside(hung("/admin/rebuild", [0.0, 0.3, 0.05])),
            Self::Busiest => {
                (well(&BYSTANDERS, LOAD / 2.0), vec![hung("/api/feed", [LOAD / 2.0; 3])])
            }
            Self::Half => (
                well(&BYSTANDERS, LOAD / 2.0),
                OTHER_HALF.map(|path| hung(path, [LOAD / 10.0; 3])).into(),
            ),
            Self::Steady => (well(&BYSTANDERS, most), Vec::new()),
            Self::Bursts => {
                let load = move |at: f64| {
                    if at % BURST_PERIOD < BURST_PERIOD - 1.0 { most / 2.0 } else { most * 2.0 }
                };
                (Flow::spread(&BYSTANDERS, mean, load), Vec::new())
            }
            Self::TwoSeconds => (
                well(&BYSTANDERS, most * 0.15),
                Flow::spread(&SLOW_ROUTES, 2.0, move |_| most * 0.85),
            ),
            Self::Saturated => {
                let load = move |at| if at < phases.onset / 2.0 { 0.3 } else { 1.3 };
                (Flow::spread(&["/api/feed"], 0.2, load), Vec::new())
            }
        };
        flows.extend(more);
        flows
    }
}
