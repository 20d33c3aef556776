//! From a cubin's sections and symbols to its kernels.
//!
//! Static shared memory is the size of the section `.nv.shared.<kernel>`. Dynamic shared memory is not
//! recorded. A kernel whose section is not aligned for it has none, but a static array may have the same
//! alignment, so that alignment shows only that there may be some.
//!
//! Subroutines share their entry's section. Their spills are kept apart, as `ptxas -v` keeps them.

use crate::attributes::{self, Attribute};
use crate::bytes::u16_at;
use crate::elf::{Elf, Function, Symbol};
use crate::header::{Header, is_cubin};
use crate::sass::{Access, Census, MachineCode, Space, Transfer};
use crate::{Body, Callee, Cubin, DynamicShared, Kernel, Malformed, Origin, Unmarked, marks};
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::OnceLock;
use tilespill_ptx::scan::threads_in;

const LANGUAGE_TILE_IR: u32 = 7;
/// From Hopper on, a linked shared section starts with the driver's reserved bytes.
pub const RESERVED_SHARED_BYTES: u32 = 1024;
/// A module that declares dynamic shared memory gives each kernel a shared section aligned to this.
const DYNAMIC_SHARED_ALIGNMENT: u64 = 16;
/// What the linker writes for a stack that it cannot bound.
const UNBOUNDED_STACK: u32 = u32::MAX;
/// Chains of calls are followed this far.
const MAX_CALL_DEPTH: usize = 256;

pub fn cubin(bytes: &[u8]) -> Result<Cubin<'_>, Malformed> {
    if !is_cubin(bytes) {
        return Err(Malformed::new("it is not a cubin"));
    }
    let elf = Elf::parse(bytes)?;
    let header = Header::read(bytes, &elf)?;
    let entries = || elf.functions.iter().filter(|(_, function)| function.is_entry);
    let aligned_for_dynamic_shared = |entry: &Function<'_>| {
        let section = elf.section(&format!(".nv.shared.{}", entry.name));
        section.is_some_and(|section| section.alignment >= DYNAMIC_SHARED_ALIGNMENT)
    };
    let all_aligned = entries().all(|(_, entry)| aligned_for_dynamic_shared(entry));

    let reader = Reader { elf: &elf, header: &header };
    let mut kernels = Vec::new();
    for (&symbol, entry) in entries() {
        let may_be_dynamic = if !header.linked {
            // Shared memory has not been laid out yet.
            true
        } else if header.made_by_linker {
            aligned_for_dynamic_shared(entry)
        } else {
            all_aligned
        };
        kernels.push(reader.kernel(symbol, may_be_dynamic)?);
    }
    Ok(Cubin {
        target: header.target,
        embedded_ptx: elf.data(".nv_debug_ptx_txt"),
        assembler_version: header.assembler_version,
        assembler_flags: header.assembler_flags,
        kernels,
        bytes,
    })
}

struct Reader<'r, 'a> {
    elf: &'r Elf<'a>,
    header: &'r Header,
}

/// A code section, with the spills of all the functions in it.
struct MarkedCode<'a> {
    code: MachineCode<'a>,
    section: usize,
    marks: Result<Vec<Access>, Unmarked>,
    jump_tables: Vec<(u32, Vec<u32>)>,
}

impl<'a> MarkedCode<'a> {
    /// `may_spill_to_shared` is false where there is no static shared memory for spills to go to.
    fn body(&self, range: Range<u32>, may_spill_to_shared: bool) -> Body<'a> {
        let census = Census::of(self.code, range.clone());
        let spills = match &self.marks {
            Ok(marks) => Ok(marks.iter().copied().filter(|spill| range.contains(&spill.offset)).collect()),
            Err(why) => {
                // Code with no access that could be a spill has none, marked or not.
                let to_shared = may_spill_to_shared && *why != Unmarked::OldAssembler;
                let could_spill =
                    census.accesses(Space::Local) || (to_shared && census.accesses(Space::Shared));
                if self.code.readable() && !could_spill { Ok(Vec::new()) } else { Err(*why) }
            }
        };
        Body {
            code: self.code,
            section: self.section,
            range,
            spills,
            jump_tables: self.jump_tables.clone(),
            census,
            flow: OnceLock::new(),
            other_local_accesses: OnceLock::new(),
        }
    }
}

impl<'a> Reader<'_, 'a> {
    fn marked_code(
        &self,
        &Function { name: function, section, .. }: &Function<'a>,
    ) -> Result<MarkedCode<'a>, Malformed> {
        let code = MachineCode::new(self.elf.data(&format!(".text.{function}")), self.header.target.sm);
        let attributes = self.elf.attributes(&format!(".nv.info.{function}"))?;
        let marks = marks::read(code, &attributes, self.header.marks_spills);
        Ok(MarkedCode { code, section, marks, jump_tables: jump_tables(&attributes) })
    }

    fn kernel(&self, symbol: Symbol, may_be_dynamic: bool) -> Result<Kernel<'a>, Malformed> {
        let entry = &self.elf.functions[&symbol];
        let name = entry.name;
        let lacks = |what: &str| Malformed::new(format!("kernel {name} has no {what}"));
        let text = self.elf.section(&format!(".text.{name}")).ok_or_else(|| lacks("code"))?;
        let own_attributes = self.elf.attributes(&format!(".nv.info.{name}"))?;
        let attribute = |id: u8| own_attributes.iter().copied().find(|attribute| attribute.id == id);

        // Before these were attributes, they were packed into the code section's header.
        let old_registers = Some(text.info >> 24).filter(|&count| count > 0);
        let old_barriers = (text.flags >> 20 & 0x1f) as u32;
        let registers = self.elf.figure(attributes::REGCOUNT, symbol).or(old_registers);
        // A Tile IR kernel that calls a subroutine of libdevice lists PTX too, and first. tileiras 13.2 lists only PTX.
        // Its only trace is a `.nv.host` section.
        let lists_tile_ir = |languages: Attribute<'_>| languages.words().any(|it| it == LANGUAGE_TILE_IR);
        let is_tile_ir = attribute(attributes::LANGUAGE).is_some_and(lists_tile_ir)
            || self.elf.section(".nv.host").is_some();
        let frame_bytes = self.frame_bytes(symbol);
        let static_shared_bytes = self.static_shared_bytes(name);

        let section = self.marked_code(entry)?;
        let subroutines = self.elf.compiled_with(entry);
        let own_end = subroutines.first().map_or(section.code.size(), |first| first.range.start);
        let mut body = section.body(0..own_end.min(section.code.size()), static_shared_bytes > 0);
        // With no frame, an old ptxas had nowhere to spill to. This holds for code that is not read, too.
        if frame_bytes == 0 && body.spills == Err(Unmarked::OldAssembler) {
            body.spills = Ok(Vec::new());
        }

        let (parameter_offsets, parameter_bytes) = parameters(&own_attributes);
        let externs = attribute(attributes::EXTERNS).into_iter().flat_map(Attribute::words);
        let mut kernel = Kernel {
            name,
            origin: if is_tile_ir { Origin::TileIr } else { Origin::Ptx },
            registers: registers.ok_or_else(|| lacks("register count"))?,
            frame_bytes,
            call_stack_bytes: self.call_stack_bytes(symbol),
            static_shared_bytes,
            dynamic_shared: DynamicShared::NotShown,
            barriers: attribute(attributes::NUM_BARRIERS).and_then(Attribute::short).unwrap_or(old_barriers),
            virtual_resources: attribute(attributes::VRC_CTA_INIT_COUNT)
                .and_then(Attribute::short)
                .unwrap_or(0),
            required_block: attribute(attributes::REQNTID).and_then(Attribute::sides),
            max_threads: attribute(attributes::MAX_THREADS).and_then(Attribute::sides).map(threads_in),
            max_regs: attribute(attributes::MAXREG_COUNT).and_then(Attribute::short),
            parameter_bytes,
            parameter_offsets,
            externs: externs.filter_map(|symbol| self.elf.undefined.get(&symbol).copied()).collect(),
            body,
            callees: Vec::new(),
            recursive: false,
        };
        for function in subroutines {
            let end = function.range.end.min(section.code.size());
            let body = section.body(function.range.start.min(end)..end, static_shared_bytes > 0);
            kernel.recursive |= calls_itself(&body);
            // A function compiled with its entry is named `$entry$function`.
            let name = function.name.rsplit('$').next().unwrap_or(function.name);
            kernel.callees.push(Callee { name, body });
        }
        self.add_linked_callees(symbol, &mut kernel)?;
        kernel.dynamic_shared = dynamic_shared(&kernel, may_be_dynamic);
        Ok(kernel)
    }

    fn frame_bytes(&self, function: Symbol) -> u32 {
        self.elf.figure(attributes::FRAME_SIZE, function).unwrap_or(0)
    }

    fn static_shared_bytes(&self, kernel: &str) -> u32 {
        let size = self.elf.section(&format!(".nv.shared.{kernel}")).map_or(0, |section| section.size);
        let reserves = self.header.target.sm >= 90 && self.header.linked;
        let own = size.saturating_sub(if reserves { RESERVED_SHARED_BYTES.into() } else { 0 });
        u32::try_from(own).unwrap_or(u32::MAX)
    }

    /// The linker states it. Before linking, the call graph gives it.
    fn call_stack_bytes(&self, entry: Symbol) -> u32 {
        let stated = self.elf.figure(attributes::MIN_STACK_SIZE, entry);
        match stated.filter(|&bytes| bytes != UNBOUNDED_STACK) {
            Some(bytes) => bytes.max(self.frame_bytes(entry)),
            None => self.deepest_stack(entry, 0, &mut HashMap::new()),
        }
    }

    fn deepest_stack(&self, function: Symbol, depth: usize, known: &mut HashMap<Symbol, u32>) -> u32 {
        if let Some(&bytes) = known.get(&function) {
            return bytes;
        }
        // A call back into a function on the way here adds nothing.
        known.insert(function, 0);
        let section = self.elf.functions[&function].section;
        let mut deepest = 0;
        for &callee in self.elf.called_by(function) {
            // A frame already holds those of the functions compiled with it.
            if depth < MAX_CALL_DEPTH && self.elf.functions[&callee].section != section {
                deepest = deepest.max(self.deepest_stack(callee, depth + 1, known));
            }
        }
        let bytes = self.frame_bytes(function).saturating_add(deepest);
        known.insert(function, bytes);
        bytes
    }

    /// Adds the functions that separate compilation leaves in sections of their own.
    fn add_linked_callees(&self, entry: Symbol, kernel: &mut Kernel<'a>) -> Result<(), Malformed> {
        let mut seen = BTreeSet::from([entry]);
        let mut waiting = vec![entry];
        while let Some(caller) = waiting.pop() {
            for &symbol in self.elf.called_by(caller) {
                kernel.recursive |= symbol == caller;
                let function = &self.elf.functions[&symbol];
                if !seen.insert(symbol) || function.section == kernel.body.section {
                    continue;
                }
                // Separate compilation forbids spilling to shared memory.
                let section = self.marked_code(function)?;
                let body = section.body(0..section.code.size(), false);
                kernel.callees.push(Callee { name: function.name, body });
                waiting.push(symbol);
            }
        }
        Ok(())
    }
}

fn calls_itself(body: &Body<'_>) -> bool {
    let mut transfers = body.instructions().filter_map(|(offset, instruction)| instruction.transfer(offset));
    transfers.any(|(transfer, _)| transfer == Transfer::Call(body.range.start))
}

fn dynamic_shared(kernel: &Kernel<'_>, may_be_dynamic: bool) -> DynamicShared {
    // Tile IR's shared memory is all static, and it is launched with no more.
    if kernel.origin == Origin::TileIr {
        return DynamicShared::Unused;
    }
    let uses_shared = || kernel.bodies().any(|body| body.census.accesses(Space::Shared));
    if kernel.static_shared_bytes == 0 && uses_shared() {
        DynamicShared::Used
    } else if may_be_dynamic {
        DynamicShared::NotShown
    } else {
        DynamicShared::Unused
    }
}

/// The offset and the size of each, in order.
fn parameters(own_attributes: &[Attribute<'_>]) -> (Vec<u32>, Vec<u32>) {
    let bank = own_attributes.iter().find(|attribute| attribute.id == attributes::PARAM_CBANK);
    let first = bank.and_then(|bank| u16_at(bank.payload, 4)).map_or(0, u32::from);
    let mut parameters = Vec::new();
    for attribute in own_attributes {
        let (Some(place), Some(packed)) = (attribute.word(1), attribute.word(2)) else { continue };
        let (ordinal, offset) = (place & 0xffff, first + (place >> 16));
        match attribute.id {
            attributes::KPARAM_INFO => parameters.push((ordinal, offset, packed >> 18)),
            attributes::KPARAM_INFO_V2 => parameters.push((ordinal, offset, packed & 0xffff)),
            _ => {}
        }
    }
    parameters.sort_unstable();
    parameters.into_iter().map(|(_, offset, bytes)| (offset, bytes)).unzip()
}

/// Each is a branch's offset, a word of flags, a count, and so many targets.
fn jump_tables(attributes: &[Attribute<'_>]) -> Vec<(u32, Vec<u32>)> {
    let mut tables = Vec::new();
    for attribute in attributes.iter().filter(|it| it.id == attributes::INDIRECT_BRANCH_TARGETS) {
        let mut words = attribute.words();
        while let (Some(branch), Some(count)) = (words.next(), words.nth(1)) {
            tables.push((branch, words.by_ref().take(count as usize).collect()));
        }
    }
    tables
}
