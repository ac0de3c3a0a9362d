//! The unwind tables and function names of the program and its libraries.

use std::fs::{self, File};
use std::io::{Cursor, Read, Seek};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use framehop::ExplicitModuleSectionInfo;
use framehop::x86_64::UnwinderX86_64;
use object::read::elf::{ElfFile64, Sym};
use object::{Endianness, Object, ObjectSection, ObjectSegment, ReadCache};

use super::maps::Mapping;

const BLOCK_SIZE: u64 = 16 * 1024;

pub(super) type Unwinder = UnwinderX86_64<Vec<u8>>;
type Elf<'a, R> = ElfFile64<'a, Endianness, &'a ReadCache<R>>;

/// One file's code, as it is mapped.
#[derive(Default)]
pub(super) struct Module {
    pub(super) unwinder: Unwinder,
    /// Where its code starts in memory.
    start: u64,
    /// The functions that overlap each block of the code. It is quicker to fill than to sort.
    blocks: Vec<Vec<Function>>,
    /// The file's string table.
    names: Vec<u8>,
}

#[derive(Clone)]
pub(super) struct Function {
    pub(super) range: Range<u64>,
    name_offset: usize,
}

impl Module {
    pub(super) fn load(mapping: &Mapping) -> Option<Self> {
        if mapping.path == "[vdso]" {
            let length = mapping.range.end - mapping.range.start;
            return Self::parse(Cursor::new(read_memory(mapping.range.start, length)?), mapping);
        }
        // This link still leads to the running program after an upgrade has replaced its file.
        let program = Path::new("/proc/self/exe");
        let path = Path::new(&mapping.path);
        let is_program = fs::read_link(program).is_ok_and(|target| target == path);
        Self::parse(File::open(if is_program { program } else { path }).ok()?, mapping)
    }

    fn parse<R: Read + Seek>(file: R, mapping: &Mapping) -> Option<Self> {
        let file = ReadCache::new(file);
        let elf = Elf::parse(&file).ok()?;
        let bias = load_bias(&elf, mapping)?;
        let Range { start, end } = mapping.range;
        let blocks = vec![Vec::new(); (end - start).div_ceil(BLOCK_SIZE) as usize];
        let mut module = Self { start, blocks, ..Self::default() };
        let tables = unwind_tables(&elf);
        let tables = framehop::Module::new(String::new(), mapping.range.clone(), bias, tables);
        framehop::Unwinder::add_module(&mut module.unwinder, tables);

        // A stripped file still names the functions that it exports.
        let (symbols, names) = match elf.section_by_name(".strtab") {
            Some(names) => (elf.elf_symbol_table(), names),
            None => (elf.elf_dynamic_symbol_table(), elf.section_by_name(".dynstr")?),
        };
        module.names = names.data().ok()?.to_vec();
        let endian = elf.endian();
        for symbol in symbols.symbols() {
            let address = symbol.st_value(endian).wrapping_add(bias);
            if symbol.st_type() == object::elf::STT_FUNC && (start..end).contains(&address) {
                let range = address..end.min(address.saturating_add(symbol.st_size(endian)));
                module.add(Function { range, name_offset: symbol.st_name(endian) as usize });
            }
        }
        Some(module)
    }

    fn add(&mut self, function: Function) {
        let first = (function.range.start - self.start) / BLOCK_SIZE;
        let after_last = (function.range.end - self.start).div_ceil(BLOCK_SIZE);
        for block in &mut self.blocks[first as usize..after_last as usize] {
            block.push(function.clone());
        }
    }

    pub(super) fn function_at(&self, address: u64) -> Option<&Function> {
        let block = self.blocks.get((address.checked_sub(self.start)? / BLOCK_SIZE) as usize)?;
        block.iter().find(|function| function.range.contains(&address))
    }

    pub(super) fn name_at(&self, address: u64) -> Option<String> {
        let tail = self.names.get(self.function_at(address)?.name_offset..)?;
        let name = String::from_utf8_lossy(tail.split(|byte| *byte == 0).next()?);
        // The alternate form leaves out the hash.
        Some(format!("{:#}", rustc_demangle::demangle(&name)))
    }
}

/// Returns what to add to an address in the file to get the address in memory.
fn load_bias<R: Read + Seek>(elf: &Elf<R>, mapping: &Mapping) -> Option<u64> {
    let is_code = |flags| match flags {
        object::SegmentFlags::Elf { p_flags } => p_flags & object::elf::PF_X != 0,
        _ => false,
    };
    let segment = elf.segments().find(|segment| {
        let (offset, size) = segment.file_range();
        is_code(segment.flags()) && mapping.file_offset < offset.saturating_add(size)
    })?;
    let file_start = mapping.range.start.wrapping_sub(mapping.file_offset);
    Some(file_start.wrapping_add(segment.file_range().0).wrapping_sub(segment.address()))
}

fn unwind_tables<R: Read + Seek>(elf: &Elf<R>) -> ExplicitModuleSectionInfo<Vec<u8>> {
    let range = |name| elf.section_by_name(name).map(|it| it.address()..it.address() + it.size());
    let data = |name| Some(elf.section_by_name(name)?.data().ok()?.to_vec());
    ExplicitModuleSectionInfo {
        text_svma: range(".text"),
        got_svma: range(".got"),
        eh_frame_svma: range(".eh_frame"),
        eh_frame: data(".eh_frame"),
        eh_frame_hdr_svma: range(".eh_frame_hdr"),
        eh_frame_hdr: data(".eh_frame_hdr"),
        ..ExplicitModuleSectionInfo::default()
    }
}

pub(super) fn read_memory(address: u64, length: u64) -> Option<Vec<u8>> {
    let mut bytes = vec![0; length as usize];
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut bytes, address).ok()?;
    Some(bytes)
}
