//! A request's target, as logs, reports and alerts show it.

use cofferdam_router::mask_url;

/// A report shows no more of a target than this.
const LONGEST: usize = 300;

/// Returns it cut to a readable length, masked unless the server `shows_secrets`, and in ASCII.
pub(crate) fn shown_target(target: &str, shows_secrets: bool) -> String {
    let target = &target[..target.floor_char_boundary(LONGEST)];
    let text = if shows_secrets { target.to_owned() } else { mask_url(target).to_string() };
    text.as_bytes().escape_ascii().to_string()
}
