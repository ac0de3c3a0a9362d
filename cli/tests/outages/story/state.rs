//! What the state folder keeps of an outage.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;

#[test]
fn after_a_kill_the_incident_goes_on_and_the_hung_route_takes_no_more_threads() {
    let mut site = Site::start(1, "--workers 8");
    let before = site.play_hung_route();
    let hung = site.apps[0].state().hanging;
    let saved = |name| fs::read_to_string(site.state.path().join(name)).unwrap_or_default();
    eventually("it is saved", || {
        saved("pools.json").contains(&format!(r#""count":{hung}"#))
            && saved("open-incidents.json")
                .contains(&format!(r#""given_up":{}"#, before["losses"]["given_up"]))
    });
    site.kill_and_restart();
    (0..40).for_each(|number| site.send(vec![hanging("/report"), page(number)]));
    assert_eq!(site.apps[0].state().hanging, hung);
    assert!(is_served(site.web, "/cart"));

    site.apps[0].change(|it| it.is_sick = false);
    eventually("the route is served again", || {
        site.send(vec![page(0), "/report".into()]);
        site.process.log().contains("Incident 1 ended")
    });
    let [after] = &site.incidents()[..] else { panic!("{}", site.process.log()) };
    assert!(after["began"] == before["began"] && after["lost"].as_u64() >= before["lost"].as_u64());
    for file in fs::read_dir(site.state.path()).unwrap().flatten() {
        assert!(file.metadata().ok().is_none_or(|it| it.permissions().mode() & 0o077 == 0));
    }
}

#[test]
fn a_damaged_or_unwritable_state_folder_stops_nothing() {
    let (apps, folder) = ([Application::start(1)], TempDir::new().unwrap());
    let file = |name| folder.path().join(name);
    fs::write(file("key.json"), "{\"format\":1,\"cont").unwrap();
    fs::write(file("pools.json"), [0xff; 100]).unwrap();
    fs::write(file("incidents.json"), r#"{"format":99,"content":[]}"#).unwrap();
    for (state, warning) in [(file(""), "a later version"), (file("key.bad/below"), "cannot write")]
    {
        let (process, [web, _]) = start_proxy(&apps, "", &state);
        process.await_log(warning);
        assert!(is_served(web, "/"));
    }
    assert!(file("incidents.bad").exists());
}

#[test]
fn an_incident_goes_on_through_an_upgrade() {
    let mut site = Site::start(1, "--workers 8");
    site.warm_up(|number| vec![page(number), "/report".into()]);
    let failing = |number| vec![page(number), page(0), "/report\nX-Act: fail".into()];
    let before = site.play(failing);
    let saved = || fs::read_to_string(site.state.path().join("open-incidents.json"));
    let lost = format!(r#""failed":{}"#, before["lost"]);
    eventually("it is saved", || saved().is_ok_and(|it| it.contains(&lost)));
    let post = |name| {
        let request =
            format!("POST /api/{name} HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer t0ken\r\n\r\n");
        Client::connect(site.admin).send(request).reply().json()
    };
    let pid = post("upgrade")["pid"].take();
    eventually("the new process answers", || site.view("status")["pid"] == pid);
    let after = site.incidents();
    post("shutdown");
    assert_eq!(Vec::from_iter(after.iter().map(|it| &it["sentence"])), [&before["sentence"]]);
}
