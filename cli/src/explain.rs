//! `cofferdam explain`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use cofferdam::Server;

use crate::demo;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The configuration
    domain_xml: PathBuf,
    /// A whole URL, or a path on the default host
    url: String,
    /// Which of the file's servers to ask
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// The listener or connector. By default the one on the URL's port, or else the first
    #[arg(long, value_name = "NAME")]
    connection: Option<String>,
    /// The request's method
    #[arg(long, default_value = "GET")]
    method: String,
    /// A header of the request. May be repeated
    #[arg(long = "header", value_name = "NAME: VALUE")]
    headers: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let builder = Server::builder().domain(demo::domain(&args.domain_xml, args.server));
    let headers: Vec<_> = args.headers.iter().map(String::as_str).collect();
    let explanation =
        builder.explain_request(&args.method, &args.url, &headers, args.connection.as_deref())?;
    let text = if args.json {
        serde_json::to_string_pretty(&explanation)?
    } else {
        explanation.to_string()
    };
    writeln!(io::stdout(), "{text}")?;
    Ok(ExitCode::SUCCESS)
}
