//! `cofferdam check`: the files' own rules, and then the same validator that a start uses.

use std::sync::Arc;

use cofferdam_config::{Finding, Report, Server};
use cofferdam_engine::lifecycle::dry_run;
use cofferdam_engine::spec::{Problem, ServerSpec};
use cofferdam_proxy::ProxyExtension;
use cofferdam_telemetry::ConfiguredAlerts;

use super::Domain;

impl Domain {
    /// Reports every mistake in its file, which may also be a fragment or a descriptor.
    pub fn check(&self) -> Report {
        let Some(path) = &self.path else { return Report::default() };
        self.loader().check_with(path, self.server.as_deref(), &|model| self.judge(model))
    }

    fn judge(&self, model: &Server) -> Vec<Finding> {
        let mut spec = ServerSpec::default();
        if let Err(error) = self.add_server(model, &mut spec) {
            return vec![Finding { part: None, text: error.to_string(), is_error: true }];
        }
        let mut errors = spec.validate().0;
        if errors.is_empty() {
            errors =
                dry_run(&spec, &[Arc::new(ProxyExtension), Arc::new(ConfiguredAlerts::default())])
                    .0;
        }
        let errors = errors.into_iter().map(|problem| finding(problem, true));
        errors.chain(spec.warnings().0.into_iter().map(|it| finding(it, false))).collect()
    }
}

fn finding(Problem { part, cause }: Problem, is_error: bool) -> Finding {
    let text = match &part {
        Some((kind, name)) => format!("{kind} `{name}`: {cause}"),
        None => cause.to_string(),
    };
    Finding { part, text, is_error }
}
