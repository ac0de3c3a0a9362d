//! Asks the kernel only for what it has in memory, so that a selector never waits for a disk.
//!
//! `None` means that the answer needs the disk, or that the system cannot tell. A worker must ask.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

/// Changes whenever a file is replaced, written, or given other permissions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity {
    device: u64,
    inode: u64,
    length: u64,
    changed: (i64, i64),
}

impl Identity {
    /// Returns that of what `path` leads to now, unless finding it would need the disk.
    pub fn at(path: &std::ffi::CStr) -> Option<Self> {
        identity(path)
    }

    pub(super) fn of(file: &Metadata) -> Self {
        let changed = (file.ctime(), file.ctime_nsec());
        Self { device: file.dev(), inode: file.ino(), length: file.len(), changed }
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::ffi::CStr;
    use std::fs::File;
    use std::io::IoSliceMut;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags, ResolveFlags, StatxFlags};
    use rustix::io::ReadWriteFlags;

    use super::Identity;

    /// Returns the identity of what `path` leads to now.
    pub(crate) fn identity(path: &CStr) -> Option<Identity> {
        // `O_PATH` opens nothing, so no file system or device is called.
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        let file = rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::CACHED);
        let flags = AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC;
        let status = rustix::fs::statx(file.ok()?, c"", flags, StatxFlags::BASIC_STATS).ok()?;
        Some(Identity {
            device: rustix::fs::makedev(status.stx_dev_major, status.stx_dev_minor),
            inode: status.stx_ino,
            length: status.stx_size,
            changed: (status.stx_ctime.tv_sec, status.stx_ctime.tv_nsec.into()),
        })
    }

    pub(crate) fn is_deleted(file: &File) -> Option<bool> {
        let flags = AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC;
        Some(rustix::fs::statx(file, c"", flags, StatxFlags::NLINK).ok()?.stx_nlink == 0)
    }

    /// Reads at least one byte, and returns how many.
    pub(crate) fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> Option<usize> {
        let buffers = &mut [IoSliceMut::new(buffer)];
        rustix::io::preadv2(file, buffers, offset, ReadWriteFlags::NOWAIT).ok().filter(|it| *it > 0)
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    pub(crate) fn identity(_: &std::ffi::CStr) -> Option<super::Identity> {
        None
    }

    pub(crate) fn is_deleted(_: &std::fs::File) -> Option<bool> {
        None
    }

    pub(crate) fn read_at(_: &std::fs::File, _: &mut [u8], _: u64) -> Option<usize> {
        None
    }
}

pub(super) use system::{identity, is_deleted, read_at};
