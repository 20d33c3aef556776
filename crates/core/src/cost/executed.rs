//! The instructions that warps execute, as far as the model tells them apart.

use serde::{Deserialize, Serialize};
use tilespill_cubin::{Space, sass::Access};

/// Loads or stores of one kind. A word is four bytes for each thread of a warp.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Moves {
    pub instructions: u64,
    pub words: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Executed {
    /// Of every kind.
    pub instructions: u64,
    /// Spills and arrays alike.
    pub local_stores: Moves,
    pub local_loads: Moves,
    /// Stores and loads, which cost the same there.
    pub shared_spills: Moves,
    /// For spills in loops, the mean bytes of its frame that a thread touches between two uses of a word.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reuse_bytes: Option<u32>,
}

impl Executed {
    /// Counts the access among the moves, and not among all instructions.
    pub fn add(&mut self, access: Access, times: u64) {
        let moves = match (access.space, access.stores) {
            (Space::Shared, _) => &mut self.shared_spills,
            (_, true) => &mut self.local_stores,
            (_, false) => &mut self.local_loads,
        };
        moves.instructions = moves.instructions.saturating_add(times);
        moves.words = moves.words.saturating_add(times.saturating_mul(access.bytes.div_ceil(4).into()));
    }

    /// This, and then the other's instructions.
    pub fn and(self, other: &Self) -> Self {
        self.with_counts(other, u64::saturating_add)
    }

    /// For one of so many warps that executed this together. It is rounded, but never to nothing.
    pub fn mean_over(self, warps: u64) -> Self {
        self.with_counts(&self, |count, _| (count.saturating_add(warps / 2) / warps).max(count.min(1)))
    }

    fn with_counts(self, other: &Self, count: impl Fn(u64, u64) -> u64) -> Self {
        let moves = |own: Moves, others: Moves| Moves {
            instructions: count(own.instructions, others.instructions),
            words: count(own.words, others.words),
        };
        Self {
            instructions: count(self.instructions, other.instructions),
            local_stores: moves(self.local_stores, other.local_stores),
            local_loads: moves(self.local_loads, other.local_loads),
            shared_spills: moves(self.shared_spills, other.shared_spills),
            reuse_bytes: self.reuse_bytes,
        }
    }

    pub fn moves(&self) -> u64 {
        [self.local_stores, self.local_loads, self.shared_spills]
            .iter()
            .fold(0, |sum, moves| sum.saturating_add(moves.instructions))
    }
}
