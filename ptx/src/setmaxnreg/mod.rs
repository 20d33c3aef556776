//! `setmaxnreg`, by which the warpgroups of a block trade registers.
//!
//! A block starts with the same count in every thread, and that is all that it will ever hold. A warpgroup
//! that asks for more waits until others have given up enough, and waits for ever if they never do.

mod trace;

use crate::pattern;
use crate::scan::{Entry, Module};
use std::collections::BTreeSet;

const WARPGROUP_THREADS: u32 = 128;
const MOST_WARPGROUPS: u32 = 8;
/// Registers go to a thread, and are traded, in steps of this.
pub const STEP: u32 = 8;
/// The least that `setmaxnreg` may leave a thread.
pub const LEAST: u32 = 24;
/// The most that it may ask for.
pub const MOST: u32 = 256;

/// One `setmaxnreg` instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trade {
    /// `.dec`: gives up all but this many registers a thread.
    LowerTo(u32),
    /// `.inc`: waits until it can have this many.
    RaiseTo(u32),
}

impl Trade {
    /// What a thread holds afterwards.
    pub fn registers(self) -> u32 {
        match self {
            Self::LowerTo(registers) | Self::RaiseTo(registers) => registers,
        }
    }
}

/// The trades that each warpgroup of a block may make.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Split {
    warpgroups: Vec<BTreeSet<Trade>>,
}

/// Whether a block's registers are enough for its split. Counts are for the whole block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    /// Whichever trades are made.
    Fits,
    /// Whichever trades are made, some warpgroup waits for ever.
    Starves {
        /// The least that the split needs.
        needs: u32,
        /// What the block starts with.
        has: u32,
    },
    /// It depends on which warpgroup makes which trade, and that is not known.
    Unproved,
}

impl Split {
    /// A split in which any warpgroup may make any of `trades`.
    pub fn of_any(trades: &[Trade], threads: u32) -> Self {
        let all: BTreeSet<Trade> = trades.iter().copied().collect();
        Self { warpgroups: vec![all; warpgroups_in(threads) as usize] }
    }

    /// Follows each warpgroup through the entry's branches on the thread index.
    pub fn of_entry(module: &Module<'_>, entry: &Entry, threads: u32) -> Self {
        let program = trace::Program::parse(&module.code[entry.body.clone()]);
        // In a block of several rows, %tid.x alone does not say which warpgroup a thread is in.
        let in_rows = program.reads_other_dimensions();
        let trades_of = |group: u32| program.trades_of((!in_rows).then_some(group * WARPGROUP_THREADS));
        Self { warpgroups: (0..warpgroups_in(threads)).map(trades_of).collect() }
    }

    /// Every trade that some warpgroup may make.
    pub fn trades(&self) -> BTreeSet<Trade> {
        self.warpgroups.iter().flatten().copied().collect()
    }

    /// The two counts, if the split has one for giving and one for taking.
    pub fn low_and_high(&self) -> Option<(u32, u32)> {
        match self.trades().into_iter().collect::<Vec<_>>()[..] {
            [Trade::LowerTo(low), Trade::RaiseTo(high)] => Some((low, high)),
            _ => None,
        }
    }

    /// The same roles with other counts.
    pub fn with_counts(&self, low: u32, high: u32) -> Self {
        let changed = |trade: &Trade| match trade {
            Trade::LowerTo(_) => Trade::LowerTo(low),
            Trade::RaiseTo(_) => Trade::RaiseTo(high),
        };
        Self { warpgroups: self.warpgroups.iter().map(|group| group.iter().map(changed).collect()).collect() }
    }

    /// The roles that most kernels have: the first warpgroup gives, and all the others take.
    pub fn with_usual_roles(&self) -> Option<Self> {
        let (low, high) = self.low_and_high()?;
        let mut warpgroups = vec![BTreeSet::from([Trade::RaiseTo(high)]); self.warpgroups.len()];
        warpgroups[0] = BTreeSet::from([Trade::LowerTo(low)]);
        Some(Self { warpgroups })
    }

    /// Whether the split can be served in a kernel that starts with `registers` a thread.
    pub fn fit(&self, registers: u32) -> Fit {
        let at_entry = registers.min(MOST).next_multiple_of(STEP);
        let counts =
            |group: &BTreeSet<Trade>| group.iter().map(|trade| trade.registers()).collect::<Vec<_>>();
        let least = |group: &BTreeSet<Trade>| counts(group).into_iter().min().unwrap_or(at_entry);
        let most = |group: &BTreeSet<Trade>| counts(group).into_iter().max().unwrap_or(at_entry);
        let has = at_entry * self.warpgroups.len() as u32;
        if self.warpgroups.iter().map(most).sum::<u32>() <= has {
            return Fit::Fits;
        }
        // At best, all warpgroups hold their least but for one, which makes the largest request.
        let Some(&largest @ Trade::RaiseTo(_)) = self.trades().last() else { return Fit::Fits };
        let askers = self.warpgroups.iter().filter(|group| group.contains(&largest));
        let extra = askers.map(|group| largest.registers() - least(group)).min().unwrap_or(0);
        let needs = self.warpgroups.iter().map(least).sum::<u32>() + extra;
        if needs > has {
            Fit::Starves { needs: needs * WARPGROUP_THREADS, has: has * WARPGROUP_THREADS }
        } else {
            Fit::Unproved
        }
    }
}

fn warpgroups_in(threads: u32) -> u32 {
    threads.div_ceil(WARPGROUP_THREADS).clamp(1, MOST_WARPGROUPS)
}

/// `text` with every `.dec` of one entry set to `low`, and every `.inc` to `high`.
pub fn with_counts(text: &str, entry_name: &str, low: u32, high: u32) -> String {
    let module = Module::new(text);
    let Some(entry) = module.entry(entry_name) else { return text.into() };
    let instruction = pattern!(r"setmaxnreg\.(inc|dec)[.\w]*\s+(\w+)");
    let mut edits = Vec::new();
    for found in instruction.captures_iter(&module.code[entry.body.clone()]) {
        let Some(count) = found.get(2) else { continue };
        let place = entry.body.start + count.start()..entry.body.start + count.end();
        edits.push((place, if &found[1] == "inc" { high } else { low }.to_string()));
    }
    crate::edit::apply(text, edits)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A kernel whose threads go to WORK where `condition` sets %work.
    fn kernel(condition: &str, low: u32, high: u32) -> String {
        format!(
            ".entry k(.param .u32 n) {{\n mov.u32 %t, %tid.x;\n .loc 1 2 3\n {condition}\n @%work bra WORK;\n\
             setmaxnreg.dec.sync.aligned.u32 {low}; ret;\nWORK: {{ setmaxnreg.inc.sync.aligned.u32 {high}; }}\n\
             AGAIN: add.u32 %t, %t, 1; setp.lt.u32 %more, %t, 999; @%more bra AGAIN; ret; }}"
        )
    }

    fn fit(text: &str, threads: u32, registers: u32) -> Fit {
        let module = Module::new(text);
        Split::of_entry(&module, &module.entry("k").unwrap(), threads).fit(registers)
    }

    #[test]
    fn roles_are_read_from_branches_on_the_thread_index() {
        let conditions = [
            "setp.ge.u32 %work, %t, 128;",
            "shr.u32 %g, %t, 7; shfl.sync.idx.b32 %g|%ok, %g, 0, 31, -1; setp.ne.s32 %work, %g, 0;",
            "div.s32 %g, %t, 128; setp.eq.s32 %last, %g, 2; not.pred %work, %last;",
            "and.b32 %g, %t, -128; add.s32 %g, %g, -1; setp.gt.s32 %work, %g, 0;",
        ];
        for condition in conditions {
            assert_eq!(fit(&kernel(condition, 24, 240), 384, 168), Fit::Fits, "{condition}");
            let starves = Fit::Starves { needs: 66_560, has: 64_512 };
            assert_eq!(fit(&kernel(condition, 40, 240), 384, 168), starves, "{condition}");
        }
    }

    #[test]
    fn with_unknown_roles_only_the_extremes_are_proved() {
        let text = kernel("ld.param.u32 %g, [n]; setp.ge.u32 %work, %t, %g;", 24, 240);
        assert_eq!(fit(&text, 384, 168), Fit::Unproved);
        assert_eq!(fit(&text, 384, 56), Fit::Starves { needs: 36_864, has: 21_504 });
        assert_eq!(fit(&text, 256, 255), Fit::Fits);
        let rows = kernel("mov.u32 %g, %tid.y; setp.ne.u32 %work, %g, 0;", 24, 240);
        assert_eq!(fit(&rows, 384, 168), Fit::Unproved);
    }

    #[test]
    fn counts_are_rewritten() {
        let condition = "setp.ge.u32 %work, %t, 128;";
        assert_eq!(with_counts(&kernel(condition, 40, 232), "k", 24, 240), kernel(condition, 24, 240));
    }
}
