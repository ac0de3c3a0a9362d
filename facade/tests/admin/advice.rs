//! Advice, and what comes of taking it.

use super::*;

const BASE: &str = "<base><name>all</name><min>2</min><max>2</max><max-queue>2</max-queue></base>";
const SHARED: &str = "context/demo/all";

fn describe(site: &Site, groups: &str) {
    let handler = "<handler><uri>/api, /api/보고서%20&amp;%20co</uri><name>demo</name></handler>";
    site.write_app("demo", &format!("<thread-pool>{BASE}{groups}</thread-pool>{handler}"));
}

#[test]
fn advice_names_the_prefix_that_turned_slow_and_its_service_group_frees_the_rest() {
    let site = Site::with_pool("<min>1</min><max>1</max>");
    describe(&site, "");
    let server = Operated::serve(&site, &[]);
    let prefix = "/api/%EB%B3%B4%EA%B3%A0%EC%84%9C%20%26%20co";
    let mut client = Client::connect(server.web);
    for number in 0..200 {
        assert_eq!(client.ask(&format!("/demo/api/cart/{number}")).reply().status, 200);
    }
    let advice = || server.view("advice")["advice"][1].clone();
    assert_eq!((&advice()["crowding"], &advice()["suggested"]["min"]), (&Value::Null, &1.into()));

    let slow = format!("/demo{prefix}/stuck?ms=60000");
    let flood = || [(); 8].map(|()| Client::asking(server.web, &slow));
    let first_wave = flood();
    server.await_pool(SHARED, "queued", 2);
    assert_eq!(client.ask("/demo/api/hello").reply().status, 503);
    eventually("the advice names it", || advice()["crowding"]["prefix"] == prefix);
    let (advice, text) = (advice(), server.command("advice"));
    assert!(text.contains(&format!("      <uri>{prefix}</uri>\n")), "{text}");
    assert_eq!(server.view("status")["changes"], serde_json::json!([]));

    describe(&site, advice["crowding"]["service_group"].as_str().unwrap());
    server.command(&format!("deploy demo {}", site.path("demo").display()));
    let _still_flooding = (first_wave, flood());
    let group =
        server.view(&format!("explain?url=/demo{}", prefix.replace('%', "%25")))["pool"].clone();
    server.await_pool(group.as_str().unwrap(), "busy", 2);
    (0..50).for_each(|_| assert_eq!(client.ask("/demo/api/hello").reply().status, 200));
}
