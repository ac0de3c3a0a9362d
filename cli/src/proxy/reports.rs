//! The flags of `cofferdam proxy` for what operators and clients are told in an outage.

use std::collections::BTreeMap;
use std::fs;
use std::path::{self, PathBuf};

use anyhow::{Context, anyhow};
use cofferdam::{ServerBuilder, Webhook};
use http::StatusCode;

use super::xml_text::{Lines, escape, escape_path};

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// Post the start and the end of each incident here. The variable keeps its token out of `ps`
    #[arg(long, value_name = "URL", env = "COFFERDAM_ALERT_WEBHOOK", hide_env_values = true, value_parser = webhook)]
    pub(super) alert_webhook: Option<String>,
    /// The form of those posts
    #[arg(long, default_value = "json", value_name = "FORM", requires = "alert_webhook", value_parser = ["json", "slack", "teams"])]
    alert_format: String,
    /// Send this HTML file with the proxy's own errors: those of these comma-separated statuses, or else all others. It may repeat
    #[arg(long, value_name = "[STATUSES=]FILE", value_parser = error_page)]
    error_page: Vec<ErrorPage>,
}

#[derive(Clone)]
struct ErrorPage {
    /// `None` stands for every other status.
    statuses: Vec<Option<StatusCode>>,
    path: PathBuf,
    html: Vec<u8>,
}

fn webhook(url: &str) -> anyhow::Result<String> {
    Webhook::new(url)?;
    Ok(url.into())
}

fn error_page(text: &str) -> anyhow::Result<ErrorPage> {
    let status = |text: &str| {
        let status = text.parse::<StatusCode>().ok().filter(|it| (400..600).contains(&it.as_u16()));
        status.map(Some).with_context(|| format!("{text:?} is not a status from 400 to 599"))
    };
    let (statuses, file) = match text.split_once('=').filter(|(start, _)| !start.contains('/')) {
        Some((list, file)) => (list.split(',').map(status).collect::<Result<_, _>>()?, file),
        None => (vec![None], text),
    };
    let html = fs::read(file).map_err(|cause| anyhow!("{file}: {cause}"))?;
    Ok(ErrorPage { statuses, path: path::absolute(file)?, html })
}

impl Args {
    pub(super) fn describe(&self, mut builder: ServerBuilder) -> ServerBuilder {
        if let Some(url) = &self.alert_webhook {
            let webhook = Webhook::new(url).expect("the flag's parser has tried it");
            builder = builder.alerts(match self.alert_format.as_str() {
                "slack" => webhook.slack(),
                "teams" => webhook.teams(),
                _ => webhook,
            });
        }
        self.pages().into_iter().fold(builder, |builder, (status, page)| match status {
            Some(status) => builder.status_error_page(status, page.html.clone()),
            None => builder.default_error_page(page.html.clone()),
        })
    }

    /// Returns elements for `<web-engine>`.
    pub(super) fn elements(&self) -> anyhow::Result<String> {
        let mut lines = Lines::new(8);
        if let Some(url) = &self.alert_webhook {
            let (format, url) = (&self.alert_format, escape(url)?);
            lines.add(format!(r#"<alert-webhook format="{format}">{url}</alert-webhook>"#));
        }
        for (status, page) in self.pages() {
            let path = escape_path(&page.path)?;
            lines.add(match status.map(|it| it.as_u16()) {
                Some(status) => {
                    format!(r#"<status-error-page status="{status}">{path}</status-error-page>"#)
                }
                None => format!("<default-error-page>{path}</default-error-page>"),
            });
        }
        Ok(lines.text)
    }

    /// Of two pages for one status, the later one counts.
    fn pages(&self) -> BTreeMap<Option<StatusCode>, &ErrorPage> {
        let pages = self.error_page.iter();
        pages.flat_map(|page| page.statuses.iter().map(move |status| (*status, page))).collect()
    }
}
