//! The memory map of this process, as proc_pid_maps(5) describes it.

use std::ops::Range;
use std::{fs, io};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Mapping {
    pub(super) range: Range<u64>,
    pub(super) is_code: bool,
    pub(super) file_offset: u64,
    /// Empty if no file backs it. It ends in ` (deleted)` if the file has been replaced.
    pub(super) path: String,
}

/// In order of address.
pub(super) struct Maps(Vec<Mapping>);

impl Maps {
    pub(super) fn read() -> io::Result<Self> {
        let bytes = fs::read("/proc/self/maps")?;
        Ok(Self(String::from_utf8_lossy(&bytes).lines().filter_map(parse).collect()))
    }

    pub(super) fn containing(&self, address: u64) -> Option<&Mapping> {
        let index = self.0.partition_point(|mapping| mapping.range.end <= address);
        self.0.get(index).filter(|mapping| mapping.range.contains(&address))
    }

    pub(super) fn code_at(&self, address: u64) -> Option<&Mapping> {
        self.containing(address).filter(|mapping| mapping.is_code)
    }
}

fn parse(line: &str) -> Option<Mapping> {
    let hex = |text| u64::from_str_radix(text, 16).ok();
    let mut fields = line.splitn(6, ' ');
    let (start, end) = fields.next()?.split_once('-')?;
    Some(Mapping {
        range: hex(start)?..hex(end)?,
        is_code: fields.next()?.contains('x'),
        file_offset: hex(fields.next()?)?,
        // The device and the inode come first.
        path: fields.nth(2).unwrap_or_default().trim_start().to_owned(),
    })
}
