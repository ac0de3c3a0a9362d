//! The layer in a real tonic server, called by tonic's client over loopback.

use std::time::Duration;

use cofferdam_pool::layer::BulkheadLayer;
use tonic::Code;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Endpoint, Server};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

#[tokio::test]
async fn a_refused_call_is_unavailable_and_a_stream_keeps_its_place() {
    let layer = BulkheadLayer::new(1, |head| Some(head.uri.path().into())).queue(0);
    let monitor = layer.monitor();
    let incoming = TcpIncoming::bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", incoming.local_addr().unwrap());
    let (_reporter, health) = tonic_health::server::health_reporter();
    let server = Server::builder().layer(layer.clone()).add_service(health);
    tokio::spawn(server.serve_with_incoming(incoming));
    let mut client = HealthClient::new(Endpoint::new(url).unwrap().connect().await.unwrap());
    let request = HealthCheckRequest::default;

    client.check(request()).await.unwrap();
    let unknown = client.check(HealthCheckRequest { service: "none".into() }).await.unwrap_err();
    assert_eq!(unknown.code(), Code::NotFound);
    let mut watch = client.watch(request()).await.unwrap().into_inner();
    watch.message().await.unwrap().unwrap();

    let refused = client.check(request()).await.unwrap_err();
    assert_eq!((refused.code(), refused.message()), (Code::Unavailable, "the queue is full"));
    assert_eq!(monitor.totals().answers, [0, 1, 0, 1, 1]);

    drop(watch);
    let freed = async {
        while layer.stats().running > 0 {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), freed).await.unwrap();
    client.check(request()).await.unwrap();
}
