//! Waits on a selector for a flag that wakes nobody, such as that of a drain.

use std::time::Duration;

use cofferdam_connector::reactor::sleep;

const CHECK_INTERVAL: Duration = Duration::from_millis(500);

pub(super) async fn until(mut condition: impl FnMut() -> bool) {
    while !condition() {
        sleep(CHECK_INTERVAL).await;
    }
}
