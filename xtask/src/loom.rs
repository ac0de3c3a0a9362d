//! Runs the loom models.

pub(crate) fn run() -> anyhow::Result<()> {
    anyhow::bail!("there are no loom models yet")
}
