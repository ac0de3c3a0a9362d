//! Words for what an operator does through the API, for the record and for incidents.

use cofferdam_engine::lifecycle::Engine;
use serde_json::Value;

/// The arguments that are worth recording. None of them is a secret.
const SHOWN: [&str; 9] =
    ["pool", "id", "name", "button", "upstream", "draining", "min", "max", "max_queue"];

pub(crate) struct Action {
    /// The one pool that it concerns, if it is not for the whole server.
    pub(crate) pool: Option<String>,
    pub(crate) description: String,
}

impl Action {
    /// Call it before the command runs, while a request that it interrupts is still there.
    /// Returns `None` for a dry run.
    pub(crate) fn of(command: &str, arguments: &Value, engine: &Engine) -> Option<Self> {
        if arguments["dry_run"] == true {
            return None;
        }
        if let Some(id) = arguments["request_id"].as_str() {
            return engine.threads().into_iter().find_map(|thread| {
                let request = thread.request.filter(|request| request.id == id)?;
                let description =
                    format!("{command} {} {} (request {id})", request.method, request.url);
                Some(Self { pool: Some(thread.pool), description })
            });
        }
        let command = match arguments["observe"].as_bool() {
            Some(true) => "switch observe on",
            Some(false) => "switch observe off",
            None => command,
        };
        let mut description = command.to_owned();
        for key in SHOWN {
            match &arguments[key] {
                Value::String(name) => description += &format!(" {name}"),
                Value::Number(number) => {
                    description += &format!(", {} {number}", key.replace('_', "-"))
                }
                Value::Bool(is_on) => description += &format!(", {key} {is_on}"),
                _ => {}
            }
        }
        Some(Self { pool: arguments["pool"].as_str().map(str::to_owned), description })
    }
}
