//! Says why this build takes no stack traces.

const CAUSE: &str = if cfg!(feature = "stack-traces") {
    "stack traces need Linux on x86-64"
} else {
    "the program was built without the `stack-traces` feature"
};

pub(super) enum Snapshot {}

pub(super) fn snapshots(os_thread_ids: &[u32]) -> Vec<Result<Snapshot, String>> {
    os_thread_ids.iter().map(|_| Err(CAUSE.to_owned())).collect()
}

impl Snapshot {
    pub(super) fn function_names(self) -> super::Frames {
        match self {}
    }
}
