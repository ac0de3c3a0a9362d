//! An echo server on the bare reactor: a protocol is any async function of a connection.
//!
//! Run `cargo run -p cofferdam-connector --example echo`, and connect to the address that it prints.

use std::error::Error;
use std::time::Duration;

use cofferdam_connector::reactor::{Reactor, SocketOptions};
use cofferdam_connector::server::{Connection, Port, Service};

async fn echo(connection: Connection) {
    let client = connection.peer().remote;
    let (input, output) = futures_lite::io::split(connection);
    match futures_lite::io::copy(input, output).await {
        Ok(bytes) => println!("echoed {bytes} bytes to {client}"),
        Err(error) => println!("lost {client}: {error}"),
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let reactor = Reactor::builder().start()?;
    let port = Port::bind("127.0.0.1:0".parse()?, &SocketOptions::default())?;
    let listener = port.serve(reactor.handle(), Service::new(echo));
    println!("Echoing on {}. Press Enter to stop.", listener.address());

    std::io::stdin().read_line(&mut String::new())?;
    listener.close().wait_closed(Duration::from_secs(1));
    Ok(())
}
