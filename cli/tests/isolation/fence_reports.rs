//! Every fence is shown and has an end, whether a pool or an upstream has raised it.

use std::sync::mpsc::{self, Receiver};

use cofferdam::monitor::{Alert, Phase};
use cofferdam::{Admin, App, Listener, Proxy, Server, Workers};

use crate::mock::{Responding, response};
use crate::support::{Client, PATIENCE, eventually, get};
use crate::{flood, view};

struct Fenced {
    server: Server,
    alerts: Receiver<Alert>,
    _flood: Vec<Client>,
    _upstream: Responding,
}

impl Fenced {
    /// Returns once `/hang` is fenced off, in a pool of `places` before an upstream of four workers.
    fn start(places: usize) -> Self {
        let upstream =
            Responding::new(|head| (!head.contains("/hang?")).then(|| response(200, "fine")));
        let app = App::new("shop", "/").handler("/", Proxy::new([&upstream.url]).workers(4));
        let (sender, alerts) = mpsc::channel();
        let server = Server::builder()
            .listener(Listener::http("web", "127.0.0.1:0", Workers::new(1..=1)))
            .admin(Admin::new("127.0.0.1:0").token("t0ken"))
            .app(app.base("all", Workers::new(1..=places).auto_fence(true)))
            .alerts(move |alert: &Alert| Ok(sender.send(alert.clone())?))
            .start()
            .unwrap();
        let address = server.address("web").unwrap();
        for path in ["/page", "/hang"].repeat(20) {
            assert_eq!(get(address, path).status, 200);
        }
        let fenced =
            Self { server, alerts, _flood: flood(address, "/hang?now", 20), _upstream: upstream };
        eventually("the route is fenced", || {
            assert_eq!(get(address, "/page").status, 200);
            view(&fenced.server, "incidents")["incidents"][0]["fenced"] == true
        });
        assert_eq!(fenced.alerts.recv_timeout(PATIENCE).unwrap().phase(), Phase::Raised);
        fenced
    }
}

#[test]
fn a_fence_is_reported_lifted_when_its_pool_or_its_upstream_goes() {
    for places in [4, 64] {
        let fenced = Fenced::start(places);
        fenced.server.undeploy("shop").unwrap();
        drop(fenced._flood);
        let mut alerts = std::iter::from_fn(|| fenced.alerts.recv_timeout(PATIENCE).ok());
        assert!(alerts.any(|it| it.phase() == Phase::Recovered && it.body().contains("/hang")));
    }
}

#[test]
fn an_upstreams_fence_shows_in_routes_metrics_and_incidents() {
    let fenced = Fenced::start(64);
    let routes = view(&fenced.server, "routes");
    let is_fenced =
        |it: &serde_json::Value| it["fenced"] == true && it.to_string().contains("/hang");
    assert!(routes["routes"].as_array().unwrap().iter().any(is_fenced), "{routes}");
    let metrics = get(fenced.server.admin_address().unwrap(), "/metrics").body;
    let mut gauges = metrics.lines().filter(|it| it.starts_with("cofferdam_pool_fenced_routes"));
    assert!(gauges.any(|it| it.contains("shop") && !it.ends_with(" 0")), "{metrics}");
    eventually("an incident names it", || {
        view(&fenced.server, "incidents").to_string().contains("/hang")
    });
}
