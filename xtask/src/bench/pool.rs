//! The pool against other thread pools.

use super::Options;

pub(super) fn run(_options: &Options) -> anyhow::Result<()> {
    anyhow::bail!("there is no pool benchmark yet")
}
