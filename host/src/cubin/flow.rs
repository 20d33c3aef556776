//! A kernel's basic blocks and loops.

use super::Kernel;
use super::sass::{INSTRUCTION_BYTES, Transfer};
use petgraph::{algo::kosaraju_scc, graphmap::DiGraphMap};
use std::collections::BTreeSet;
use std::ops::Range;

/// Loops nested deeper than this count as this deep, which keeps the search linear.
const MAX_DEPTH: u32 = 16;

pub struct Block {
    pub range: Range<u32>,
    /// The innermost loop that holds it, as an index into [`Flow::loops`].
    pub in_loop: Option<usize>,
    pub successors: Vec<usize>,
    /// It calls a function. In the motifs that is only ever the slow path of a division or a root.
    pub calls: bool,
}

pub struct Loop {
    pub parent: Option<usize>,
    /// 1 for an outermost loop.
    pub depth: u32,
}

/// The control flow of an entry's own code.
pub struct Flow {
    pub blocks: Vec<Block>,
    pub loops: Vec<Loop>,
}

impl Flow {
    pub fn of(kernel: &Kernel<'_>) -> Self {
        let end = kernel.own_end();
        // Ampere makes a far conditional jump with a call instruction.
        let jump = |transfer| match transfer {
            Transfer::Branch(target) | Transfer::Call(target) => (target < end).then_some(target),
            Transfer::Leave => None,
        };
        let mut starts = BTreeSet::from([0, end]);
        for (offset, instruction) in kernel.own_instructions() {
            if let Some((transfer, _)) = instruction.transfer(offset) {
                starts.extend(jump(transfer).filter(|target| target.is_multiple_of(INSTRUCTION_BYTES)));
                starts.insert(end.min(offset + INSTRUCTION_BYTES));
            }
        }
        let starts: Vec<u32> = starts.into_iter().collect();
        let block = |(index, pair): (usize, &[u32])| {
            let last = pair[1].saturating_sub(INSTRUCTION_BYTES);
            let transfer = kernel.code.at(last).and_then(|instruction| instruction.transfer(last));
            let calls = matches!(transfer, Some((Transfer::Call(target), _)) if target >= end);
            let next =
                (pair[1] < end && (calls || transfer.is_none_or(|(_, always)| !always))).then_some(index + 1);
            let taken = transfer.and_then(|(transfer, _)| starts.binary_search(&jump(transfer)?).ok());
            Block {
                range: pair[0]..pair[1],
                in_loop: None,
                successors: next.into_iter().chain(taken).collect(),
                calls,
            }
        };
        let mut flow = Self { blocks: starts.windows(2).enumerate().map(block).collect(), loops: Vec::new() };
        flow.find_loops(&(0..flow.blocks.len()).collect::<Vec<_>>(), None);
        flow
    }

    /// A loop is a strongly connected set of blocks. Cutting the edges into its first block
    /// leaves its inner loops.
    fn find_loops(&mut self, members: &[usize], parent: Option<usize>) {
        let header = parent.and(members.iter().min());
        let mut graph = DiGraphMap::<usize, ()>::new();
        members.iter().for_each(|&member| _ = graph.add_node(member));
        for &from in members {
            for to in self.blocks[from].successors.iter().filter(|&to| Some(to) != header) {
                if graph.contains_node(*to) {
                    graph.add_edge(from, *to, ());
                }
            }
        }
        let depth = parent.map_or(1, |parent| self.loops[parent].depth + 1);
        for component in kosaraju_scc(&graph) {
            if component.len() > 1 || graph.contains_edge(component[0], component[0]) {
                let index = self.loops.len();
                self.loops.push(Loop { parent, depth });
                component.iter().for_each(|&member| self.blocks[member].in_loop = Some(index));
                if depth < MAX_DEPTH {
                    self.find_loops(&component, Some(index));
                }
            }
        }
    }

    /// The index of the block that holds `offset`, an instruction of the entry.
    pub fn block_at(&self, offset: u32) -> usize {
        self.blocks.partition_point(|block| block.range.end <= offset)
    }

    /// How many loops hold the instruction at `offset`.
    pub fn depth_at(&self, offset: u32) -> u32 {
        self.blocks[self.block_at(offset)].in_loop.map_or(0, |index| self.loops[index].depth)
    }
}
