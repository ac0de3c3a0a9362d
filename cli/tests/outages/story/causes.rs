//! Which incident each outage gives.

use std::fs;

use super::*;

#[test]
fn a_hung_route_is_one_incident_from_its_start_to_its_cure() {
    for upstreams in [1, 2] {
        let mut site = Site::start(upstreams, "--workers 8");
        let incident = site.play_hung_route();
        assert_cause(&incident, ["route", "hang"], "The other 4 routes are well.");
        site.apps.iter().for_each(|app| app.change(|it| it.is_sick = false));
        eventually("it ends", || {
            site.send(vec![page(0), "/report".into()]);
            site.process.log().contains("Incident 1 ended")
        });
        assert_eq!(site.process.log().matches("Incident ").count(), 2, "{}", site.process.log());
    }
}

#[test]
fn a_hung_object_is_named() {
    let order = |id| format!("/orders/{id}/change");
    let incident = Site::start(1, "--workers 8")
        .play_hang(|number| vec![page(number), order(100 + number), hanging(&order(7))]);
    assert_cause(&incident, ["url", "hang"], "/orders/7/change");
}

#[test]
fn a_hung_client_is_named() {
    let from = |number, address| format!("{}\nX-Forwarded-For: {address}", page(number));
    let incident = Site::start(1, "--workers 8").play_hang(|number| {
        vec![from(number, "198.51.100.1"), hanging(&from(number, "192.0.2.1"))]
    });
    assert_cause(&incident, ["client", "hang"], "192.0.2.1");
}

#[test]
fn a_hung_operation_is_named() {
    let script = |action, id| format!("/index.php?action={action}&id={id}");
    let incident = Site::start(1, "--workers 8")
        .play_hang(|id| vec![script("view", id), hanging(&script("export", 5000 + id))]);
    assert_cause(&incident, ["operation", "hang"], "action=export");
}

#[test]
fn a_hung_host_is_named() {
    let on = |number, host| format!("{}\nHost: {host}", page(number));
    let incident = Site::start(1, "--workers 8")
        .play_hang(|number| vec![on(number, "shop.test"), hanging(&on(number, "blog.test"))]);
    assert_cause(&incident, ["host", "hang"], "blog.test");
    assert!(incident["route"].is_null(), "{incident:#}");
}

#[test]
fn a_rarely_asked_route_that_hangs_is_named_while_it_harms_nobody() {
    let mut site = Site::start(1, "--workers 8");
    site.warm_up(|number| vec![page(number), "/report".into()]);
    site.apps[0].change(|it| it.is_sick = true);
    let report = |number: usize| (number % 100 == 1).then(|| hanging("/report"));
    let incident = site.play(|number| report(number).into_iter().chain([page(number)]).collect());
    assert_cause(&incident, ["route", "hang"], "`GET /report`");
    assert_eq!(incident["losses"]["bystanders"], 0);
}

#[test]
fn a_hang_is_one_incident_when_the_number_of_workers_is_too_high_or_unknown() {
    for flags in ["--workers 16", ""] {
        Site::start(1, flags).play_hung_route();
    }
}

#[test]
fn a_greedy_client_is_named() {
    let mut site = Site::start(1, "--workers 2");
    let from = |address| format!("/report\nX-Act: sleep 100\nX-Forwarded-For: {address}");
    site.warm_up(|_| vec![from("198.51.100.1")]);
    eventually("an incident", || {
        site.send(vec![from("192.0.2.1"); 3]);
        site.send(vec![from("192.0.2.1"), from("192.0.2.1"), from("198.51.100.1")]);
        site.process.log().contains("Incident 1 began")
    });
    assert_eq!(site.incidents().len(), 1, "{}", site.process.log());
    assert_cause(&site.incidents()[0], ["client", "overload"], "192.0.2.1");
}

#[test]
fn a_hung_dependency_is_one_incident_for_all_its_routes() {
    let paths = ["/report", "/invoice", "/export"];
    let incident = Site::start(1, "--workers 8")
        .play_hang(|number| vec![page(number), hanging(paths[number % 3])]);
    assert!(
        incident["cause"]["symptom"] == "hang" && incident["upstream"].is_null(),
        "{incident:#}"
    );
    let mut values = incident["cause"]["values"].as_array().unwrap().iter();
    assert!(values.all(|it| paths.contains(&&it.as_str().unwrap()[4..])), "{incident:#}");
}

#[test]
fn a_route_that_only_fails_is_named() {
    let mut site = Site::start(1, "--workers 8");
    site.warm_up(|number| vec![page(number), "/report".into()]);
    let incident = site.play(|number| vec![page(number), page(0), "/report\nX-Act: fail".into()]);
    assert_cause(&incident, ["route", "fail"], "`GET /report` fail");
}

#[test]
fn overload_blames_no_route() {
    let mut site = Site::start(1, "--workers 2");
    let slow = |number| format!("{}\nX-Act: sleep 100", page(number));
    site.warm_up(|number| vec![slow(number)]);
    // No client may give up just as it is answered, so the losses are not compared.
    eventually("an incident", || {
        site.send((0..4).map(slow).collect());
        site.process.log().contains("Incident 1 began")
    });
    (0..40).for_each(|_| site.send((0..4).map(slow).collect()));
    eventually("it counts losses", || site.incidents()[0]["lost"] != 0);
    assert_eq!(site.incidents().len(), 1, "{}", site.process.log());
    assert_cause(&site.incidents()[0], ["pool", "overload"], "overloaded");
}

#[test]
fn streams_that_take_every_thread_are_named() {
    let mut site = Site::start(1, "--workers 8");
    site.warm_up(|number| vec![page(number)]);
    let _listeners = Vec::from_iter((1..=8).map(|count| {
        let mut listener = Client::connect(site.web);
        listener.send("GET /events HTTP/1.1\r\nHost: a\r\nX-Act: stream text/event-stream\r\n\r\n");
        site.apps[0].await_state("the stream has begun", |it| it.streaming == count);
        thread::sleep(PACE);
        listener
    }));
    let incident = site.play(|number| vec![page(number)]);
    assert_cause(&incident, ["route", "overload"], "Too many requests for `GET /events`");
}

#[test]
fn a_client_that_gives_up_just_before_its_answer_counts_as_lost() {
    let mut site = Site::start(1, "--workers 8");
    site.warm_up(|number| vec![page(number), "/report".into()]);
    let too_slow = format!("/report\nX-Act: sleep {}", (GIVE_UP_AFTER + 3 * PACE).as_millis());
    site.play(|number| {
        (number < 4).then(|| too_slow.clone()).into_iter().chain([page(number)]).collect()
    });
}

#[test]
fn a_stopped_application_is_down() {
    let mut site = Site::start(1, "--workers 8");
    site.warm_up(|number| vec![page(number)]);
    site.apps[0].stop();
    let incident = site.play(|number| vec![page(number)]);
    assert_cause(&incident, ["upstream", "down"], "is down");
    assert_eq!(site.view("overview")["service"]["incidents"][0]["id"], 1);
}

#[test]
fn a_frozen_application_is_marked_and_no_route_is_blamed() {
    for upstreams in [1, 2] {
        let mut site = Site::start(upstreams, "--workers 8");
        site.warm_up(|number| vec![page(number)]);
        site.apps[0].change(|it| it.is_paused = true);
        let incident = site.play(|number| vec![page(number)]);
        let words = format!("{}` does not answer", site.apps[0].address);
        assert_cause(&incident, ["upstream", "hang"], &words);
        // Beside one that answers, it gets a second request, to show that it is not just the first.
        assert!(upstreams == 1 || incident["lost"].as_u64() >= Some(2), "{incident:#}");
        assert_eq!(site.view("upstreams").to_string().matches("stalled").count(), 1);

        site.apps[0].change(|it| it.is_paused = false);
        eventually("it ends", || {
            site.send((0..4).map(page).collect());
            site.process.log().contains("Incident 1 ended")
        });
        assert_eq!(site.incidents().len(), 1);
    }
}

#[test]
fn with_no_number_no_route_is_held_back_for_a_frozen_upstream_beside_one_that_answers() {
    let mut site = Site::start(2, "");
    site.warm_up(|number| vec![page(number), "/report".into(), "/rare".into()]);
    site.apps[0].change(|it| it.is_paused = true);
    site.play(|number| vec![page(number), page(number + 1), "/report".into()]);
    let routes = site.view("routes");
    assert!(!routes.to_string().contains(r#""fenced":true"#), "{routes:#}");
    for target in [page(0), page(1), "/report".into(), "/rare".into()].iter().cycle().take(12) {
        assert!(is_served(site.web, target), "{target}");
    }
}

#[test]
fn under_observe_the_incident_says_what_a_fence_would_have_done() {
    let incident = Site::start(1, "--workers 8 --observe").play_hung_route();
    assert_cause(&incident, ["route", "hang"], "would have held these requests back");
    assert!(
        incident["losses"]["refused"] == 0 && incident["losses"]["bystanders"] != 0,
        "{incident:#}"
    );
}

#[test]
fn under_observe_a_hang_gives_clients_what_they_get_with_no_fences() {
    let play = |fences: &str| {
        let (app, folder) = (Application::start(4), TempDir::new().unwrap());
        let mut write = cofferdam();
        write.args(["proxy", &app.address.to_string(), "--listen", "127.0.0.1:0"]);
        assert!(write.args(["--workers", "4", "--write"]).arg(folder.path()).output().is_ok());
        let domain = folder.path().join("domain.xml");
        let text = fs::read_to_string(&domain).unwrap();
        fs::write(&domain, text.replace("<auto-fence>true", &format!("<auto-fence>{fences}")))
            .unwrap();
        let process = Process::spawn(cofferdam().arg("serve").arg(domain));
        let web = process.address("http1");
        assert!((0..40).all(|number| is_served(web, &page(number)) && is_served(web, "/report")));

        app.change(|it| it.is_sick = true);
        let mut hung = Vec::new();
        let pages_served = [(); 4].map(|()| {
            hung.push(Client::connect(web));
            let request = "GET /report HTTP/1.1\r\nHost: a\r\nX-Act: hang\r\n\r\n";
            hung.last_mut().unwrap().send(request);
            thread::sleep(10 * PACE);
            is_served(web, "/cart")
        });
        let hanging = app.state().hanging;
        app.change(|it| it.is_sick = false);
        let statuses = Vec::from_iter(hung.iter_mut().map(|it| it.reply().status));
        ((pages_served, hanging, statuses), process.log().contains("`GET /report` hang"))
    };
    let [(observed, is_named), (unfenced, _), (fenced, _)] = thread::scope(|scope| {
        ["observe", "false", "true"]
            .map(|it| scope.spawn(move || play(it)))
            .map(|it| it.join().unwrap())
    });
    assert_eq!((&observed, is_named), (&unfenced, true));
    assert_eq!((observed.0, fenced.0), ([true, true, true, false], [true; 4]));
}

#[test]
fn healthy_traffic_is_no_incident() {
    let mut site = Site::start(1, "--workers 8");
    for number in 0..120 {
        let mut requests = vec![page(number)];
        requests.extend((number % 30 == 5).then(|| "/report\nX-Act: sleep 2000".into()));
        requests.extend((number % 30 == 20).then(|| "/cart\nX-Act: fail".into()));
        site.send(requests);
    }
    assert_eq!(site.incidents(), [] as [Value; 0]);
    assert_eq!(site.view("overview")["service"]["state"], "well");
}
