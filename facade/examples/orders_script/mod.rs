//! What `orders.rs` and `orders_axum.rs` must both do, as a client sees it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

const PATIENCE: Duration = Duration::from_secs(30);
const TOKEN: &str = "Authorization: Bearer secret\r\n";
const FORM: &str = "Content-Type: application/x-www-form-urlencoded\r\n";
const JSON: &str = "Content-Type: application/json\r\n";

struct Reply {
    status: u16,
    /// In lower case.
    head: String,
    body: Vec<u8>,
}

impl Reply {
    fn json(&self) -> (u16, Value) {
        assert!(self.head.contains("content-type: application/json"), "{}", self.head);
        assert!(self.head.contains("access-control-allow-origin: https://shop.example"));
        (self.status, serde_json::from_slice(&self.body).unwrap())
    }

    fn error(&self) -> u16 {
        assert!(self.json().1["error"].is_string());
        self.status
    }
}

struct Client(SocketAddr);

impl Client {
    /// Over HTTP/1.0, so that a body is all that comes until the connection closes.
    fn send(&self, line: &str, headers: &str, body: &str) -> BufReader<TcpStream> {
        let mut stream = TcpStream::connect(self.0).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let length = body.len();
        let request = format!(
            "{line} HTTP/1.0\r\nOrigin: https://shop.example\r\nContent-Length: {length}\r\n\
             {headers}\r\n{body}"
        );
        stream.write_all(request.as_bytes()).unwrap();
        BufReader::new(stream)
    }

    fn anonymous(&self, line: &str, headers: &str, body: &str) -> Reply {
        let mut stream = self.send(line, headers, body);
        let (head, mut body) = (paragraph(&mut stream).to_lowercase(), Vec::new());
        stream.read_to_end(&mut body).unwrap();
        Reply { status: head[9..12].parse().unwrap(), head, body }
    }

    fn call(&self, line: &str, headers: &str, body: &str) -> Reply {
        self.anonymous(line, &format!("{TOKEN}{headers}"), body)
    }

    fn get(&self, path: &str) -> Reply {
        self.call(&format!("GET {path}"), "", "")
    }
}

/// Reads a head or an event.
fn paragraph(stream: &mut impl BufRead) -> String {
    let lines = stream.lines().map(Result::unwrap).take_while(|line| !line.is_empty());
    lines.collect::<Vec<_>>().join("\n")
}

pub(crate) fn run(address: SocketAddr, folder: &Path) {
    let client = Client(address);
    orders_are_placed_and_announced(&client);
    mistakes_are_json(&client);
    a_browser_gets_cors_and_gzip(&client);
    slow_reports_hold_up_only_each_other(&client);

    let receipt = client.call("PUT /api/orders/1/receipt", "", &"x".repeat(200_000));
    assert_eq!(receipt.json(), (200, json!({ "bytes": 200_000 })));
    assert_eq!(folder.join("receipt-1").metadata().unwrap().len(), 200_000);
    assert_eq!(client.call("DELETE /api/orders/1", "", "").status, 204);
    assert_eq!(client.get("/api/orders/1").error(), 404);
}

fn orders_are_placed_and_announced(client: &Client) {
    // More subscribers than there are workers.
    let mut subscribers: Vec<_> =
        (0..40).map(|_| client.send("GET /api/events", TOKEN, "")).collect();
    for subscriber in &mut subscribers {
        assert!(paragraph(subscriber).contains("text/event-stream"));
    }
    let tea = json!({ "id": 1, "user": 7, "item": "green tea", "cents": 450 });
    let cup = json!({ "id": 2, "user": 8, "item": "cup", "cents": 50 });
    let by_form = client.call("POST /api/orders", FORM, "user=7&item=green+tea&cents=450");
    assert_eq!(by_form.json(), (201, tea.clone()));
    assert_eq!(client.call("POST /api/orders", JSON, &cup.to_string()).json(), (201, cup.clone()));
    for subscriber in &mut subscribers {
        for order in [&tea, &cup] {
            let event = paragraph(subscriber);
            let data = event.strip_prefix("event: placed\ndata: ").unwrap();
            assert_eq!(serde_json::from_str::<Value>(data).unwrap(), *order);
        }
    }
    assert_eq!(client.get("/api/orders/1").json(), (200, tea.clone()));
    assert_eq!(client.get("/api/users/7/export").json(), (200, json!([tea])));
    assert_eq!(client.get("/api/reports/forecast?days=2").json().1, json!({ "cents": 1000.0 }));
}

fn mistakes_are_json(client: &Client) {
    let stranger = client.anonymous("GET /api/orders/1", "", "");
    assert_eq!(stranger.error(), 401);
    assert!(stranger.head.contains("www-authenticate: bearer"));
    assert_eq!(client.get("/api/orders/one").error(), 400);
    assert_eq!(client.get("/api/orders/9").error(), 404);
    assert_eq!(client.get("/elsewhere").error(), 404);
    assert_eq!(client.call("PATCH /api/orders/1", "", "").error(), 405);
    assert_eq!(client.call("POST /api/orders", JSON, "{").error(), 400);
    assert_eq!(client.call("POST /api/orders", FORM, &"x".repeat(5000)).error(), 413);
    let bad_form = client.call("POST /api/orders", FORM, "user=7&item=tea&cents=many");
    assert!([400, 422].contains(&bad_form.error()));
    assert!(bad_form.json().1.to_string().contains("cents"));
}

fn a_browser_gets_cors_and_gzip(client: &Client) {
    let asks = "Access-Control-Request-Method: DELETE\r\n\
                Access-Control-Request-Headers: authorization\r\n";
    let preflight = client.anonymous("OPTIONS /api/orders/1", asks, "");
    assert_eq!(preflight.status, 200);
    assert!(preflight.head.contains("access-control-allow-methods: delete"));
    assert!(preflight.head.contains("access-control-allow-headers: authorization"));

    for path in ["/api/users/7/export", "/api/orders/9"] {
        let zipped = client.call(&format!("GET {path}"), "Accept-Encoding: gzip\r\n", "");
        assert!(zipped.head.contains("content-encoding: gzip"), "{}", zipped.head);
        let mut unzipped = Vec::new();
        flate2::read::GzDecoder::new(&zipped.body[..]).read_to_end(&mut unzipped).unwrap();
        assert_eq!(unzipped, client.get(path).body);
    }
}

fn slow_reports_hold_up_only_each_other(client: &Client) {
    let export = || client.get("/api/users/7/export");
    let (began, mut endless) = (Instant::now(), Vec::new());
    // An export may have taken the place of a report, so the reports are sent until both run.
    let refused = loop {
        endless.push(client.send("GET /api/reports/forecast?days=999999999999", TOKEN, ""));
        std::thread::sleep(Duration::from_millis(100));
        match export() {
            reply if reply.status == 200 => assert!(began.elapsed() < PATIENCE),
            reply => break reply,
        }
    };
    assert_eq!(refused.error(), 503);
    assert_eq!(client.get("/api/orders/1").status, 200);
    drop(endless);
    let left = Instant::now();
    while export().status != 200 {
        assert!(left.elapsed() < PATIENCE / 2, "the reports outlived their clients");
        std::thread::sleep(Duration::from_millis(10));
    }
}
