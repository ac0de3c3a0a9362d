//! Changes in the files that a plan hides in closures and sinks, or that may hold a secret.

use cofferdam_config::Server;

pub(crate) fn unshown_differences(before: &Server, after: &Server) -> Vec<String> {
    let rewired = after.connections.iter().filter(|it| {
        before.connections.iter().any(|earlier| earlier.name == it.name && earlier.kind != it.kind)
    });
    let rewired = rewired.map(|it| format!("the port or protocol settings of {}", it.name));
    let sinks = [
        ("smtp-handler", before.smtp != after.smtp),
        ("alert-webhook", before.alert_webhook != after.alert_webhook),
    ];
    let sinks = sinks.into_iter().filter(|(_, changed)| *changed).map(|(name, _)| name.to_owned());
    rewired.chain(sinks).map(|part| format!("change {part}")).collect()
}
