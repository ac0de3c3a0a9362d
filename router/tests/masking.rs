//! What reports and the access log show of a URL.

use cofferdam_router::{mask_credentials, mask_url};
use proptest::prelude::*;

fn logged(url: &str) -> String {
    String::from_utf8(mask_credentials(url.as_bytes()).into_owned()).unwrap()
}

#[test]
fn a_report_shows_only_plain_segments_and_the_names_of_parameters() {
    for (url, shown) in [
        ("/orders/7", "/orders/7"),
        ("/a?", "/a?"),
        (
            "/a;JSessionID=SECRET/b;jsessionid=SECRET?c=d",
            "/a;JSessionID=***/b;jsessionid=***?c=***",
        ),
        ("/a?token=SECRET&page=2", "/a?token=***&page=***"),
        ("/a?next=/b?key=SECRET;c=d", "/a?next=***"),
        ("/a?SECRET&&SECRET==&SECRET=", "/a?***&&***&***"),
    ] {
        assert_eq!(mask_url(url).to_string(), shown);
    }
    let shown = mask_url("/reset/MQ/opensesame/").to_string();
    assert!(shown.starts_with("/reset/#") && !shown.contains("sesame"), "{shown}");
}

#[test]
fn the_log_loses_credentials() {
    for (url, expected) in [
        ("/reset/MQ/cb3xk2-5f3e9a0c41d7b6e28f3e9a0c41d7b6e2/", "/reset/MQ/***/"),
        ("/cart;JSESSIONID=1A.node1?page=2", "/cart;JSESSIONID=***?page=2"),
        (
            "/a?user%5Bpassword%5D=x&PWD=y&PHPSESSID=z",
            "/a?user%5Bpassword%5D=***&PWD=***&PHPSESSID=***",
        ),
        ("/a?X-Amz-Signature=1&X-Amz-Expires=60", "/a?X-Amz-Signature=***&X-Amz-Expires=60"),
        ("/callback?code=Zk3xQ9vLp2Tb8sWd&lang=en", "/callback?code=***&lang=en"),
        ("/a/eyJh.eyJz.c2ln?t=eyJh.eyJz.c2ln&eyJh.eyJz.c2ln", "/a/***?t=***&***"),
        ("/login?next=%2Fa%3Ftoken%3Dx&lang=en", "/login?next=***&lang=en"),
        ("https://me:p@ss@shop.test/a?api_key=x", "https://***@shop.test/a?api_key=***"),
    ] {
        assert_eq!(logged(url), expected);
    }
}

#[test]
fn the_log_keeps_ids_files_and_searches() {
    for url in [
        "/orders/0b9e4c1e-7a52-4f0e-9d3b-2c6a8f1e5d47?page=2&q=red+shoes&token=",
        "/static/password-meter/app.3f2a9c1b.js?v=3f2a9c1b7d",
        "/keyboards/B08N5WRWNW?sort_key=price&code=US&ticket=1234",
        "/password/reset/done/?next=%2Fcart%3Fpage%3D2",
        "https://tokens.test/@me/Zk3xQ9vLp2Tb8sWd",
    ] {
        assert_eq!(logged(url), url);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_token_is_masked_whatever_comes_before_it(
        start in "(/|//|:|@|;|=|&|\\?|%2F|http|reset|token|eyJ\\.\\.|é|a){0,12}",
    ) {
        let url = format!("{start}?a&token=SECRET");
        prop_assert!(!logged(&url).contains("SECRET"));
        prop_assert!(!mask_url(&url).to_string().contains("SECRET"));
    }
}
