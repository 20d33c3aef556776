//! A cubin's own table of source lines, for when its PTX is not at hand. It has two faults, which the cubin's copy of the
//! PTX helps to mend: that has a blank line wherever a `.loc` stood.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use tilespill_cubin::{Cubin, lines::Lines};
use tilespill_ptx::locations::Position;

pub struct CubinTable {
    pub lines: Lines,
    /// By line of the PTX, how far its source line is off.
    shifts: HashMap<u32, u32>,
    /// The lines of the PTX that follow several directives, as the first of an inlined call does.
    call_starts: BTreeSet<u32>,
    /// For the line of each `wgmma`, that of the first in its commit group. They are of one product, and only that has a row.
    first_products: HashMap<u32, u32>,
}

/// An instruction of a function.
pub struct Located {
    pub offset: u32,
    /// Where the cubin's table of PTX lines puts it, and where it really is.
    pub stated_line: u32,
    pub ptx_line: u32,
}

pub fn embedded_lines<'a>(cubin: &Cubin<'a>) -> impl Iterator<Item = (u32, &'a [u8])> + use<'a> {
    (1..).zip(cubin.embedded_ptx.split(|&byte| byte == 0).map(<[u8]>::trim_ascii))
}

impl CubinTable {
    pub fn of(cubin: &Cubin<'_>) -> Self {
        let lines = Lines::of(cubin.bytes());
        // NVIDIA's compiler for C++ has no such fault.
        let is_python = lines.paths().any(|path| path.extension().is_some_and(|it| it == "py"));
        let shifts = if is_python { shifts_in_inline_asm(embedded_lines(cubin)) } else { HashMap::new() };
        let mut blanks = 0;
        let starts_a_call = |(_, text): &(u32, &[u8])| {
            let before = std::mem::replace(&mut blanks, 0);
            blanks = if text.is_empty() { before + 1 } else { 0 };
            before > 1 && !text.is_empty()
        };
        let call_starts = embedded_lines(cubin).filter(starts_a_call).map(|(line, _)| line).collect();
        Self { lines, shifts, call_starts, first_products: first_products(embedded_lines(cubin)) }
    }

    /// Those that must be code in a source that is still as it was compiled. A shifted line may be blank.
    pub fn positions_to_check(&self) -> impl Iterator<Item = Position> {
        self.lines.positions().filter(|_| self.shifts.is_empty())
    }

    /// For each instruction, its position and then those of the calls that lead there.
    pub fn chains(&self, section: usize, instructions: &[Located]) -> Vec<Vec<Position>> {
        let stated = |it: &Located| Vec::from_iter(self.lines.chain(section, it.offset));
        let mut sure = HashMap::<Position, BTreeMap<u32, Vec<Position>>>::new();
        for instruction in instructions.iter().filter(|it| self.lines.starts_at(section, it.offset)) {
            let chain = stated(instruction);
            sure.entry(chain[0]).or_default().insert(instruction.stated_line, chain);
        }
        sure.retain(|_, chains| BTreeSet::from_iter(chains.values()).len() > 1);

        let first_at =
            HashMap::<u32, &Located>::from_iter(instructions.iter().rev().map(|it| (it.stated_line, it)));
        let mended = |instruction: &Located| {
            let line = instruction.ptx_line;
            let with_its_row =
                || first_at.get(&line).or_else(|| first_at.get(self.first_products.get(&line)?));
            let mut chain =
                stated(if line == instruction.stated_line { instruction } else { with_its_row()? });
            if let Some(of_several_calls) = sure.get(chain.first()?) {
                chain = self.chain_among(of_several_calls, line).map_or(vec![chain[0]], Vec::clone);
            }
            chain[0].line = chain[0].line.saturating_sub(self.shifts.get(&line).copied().unwrap_or(0));
            Some(chain)
        };
        instructions.iter().map(|instruction| mended(instruction).unwrap_or_default()).collect()
    }

    /// ptxas starts no new row where only the call changes, so just a row's first instruction is `sure` of its call.
    /// Another takes that of its neighbours in the PTX, if they agree or no call starts between.
    fn chain_among<'a>(
        &self,
        sure: &'a BTreeMap<u32, Vec<Position>>,
        line: u32,
    ) -> Option<&'a Vec<Position>> {
        let (before, after) = (sure.range(..=line).next_back(), sure.range(line..).next());
        let is_of_its_call = |&(&other, _): &(&u32, _)| {
            other == line || self.call_starts.range(other.min(line) + 1..=other.max(line)).next().is_none()
        };
        let agreed = before.filter(|(_, one)| after.is_some_and(|(_, other)| *one == other));
        Some(agreed.or(before.filter(is_of_its_call)).or(after.filter(is_of_its_call))?.1)
    }
}

/// Inside inline asm of several lines, LLVM counts on from the first as if they were lines of the source.
/// This gives, for each line after such a directive, how far into its braces it lies.
fn shifts_in_inline_asm<'a>(lines: impl Iterator<Item = (u32, &'a [u8])>) -> HashMap<u32, u32> {
    let mut shifts = HashMap::new();
    let (mut depth, mut into_the_asm, mut shift, mut follows_a_blank) = (0, 0, 0, false);
    for (line, text) in lines {
        if !text.is_empty() {
            // The function's own braces are the first.
            (into_the_asm, shift) = match (depth > 1, follows_a_blank) {
                (false, _) => (0, 0),
                (true, true) => (into_the_asm + 1, into_the_asm + 1),
                (true, false) => (into_the_asm + 1, shift),
            };
            shifts.extend((shift > 0).then_some((line, shift)));
            depth += text.iter().map(|&byte| i32::from(byte == b'{') - i32::from(byte == b'}')).sum::<i32>();
        }
        follows_a_blank = text.is_empty();
    }
    shifts
}

fn first_products<'a>(lines: impl Iterator<Item = (u32, &'a [u8])>) -> HashMap<u32, u32> {
    let mut first = None;
    let with_the_first = |(line, text): (u32, &[u8])| {
        first = first.filter(|_| !text.starts_with(b"wgmma.commit_group"));
        text.starts_with(b"wgmma.mma_async").then(|| (line, *first.get_or_insert(line)))
    };
    lines.filter_map(with_the_first).collect()
}
