//! A function's basic blocks and loops.

use crate::Body;
use crate::sass::{INSTRUCTION_BYTES, Transfer};
use petgraph::{algo::kosaraju_scc, graph::DiGraph, graph::NodeIndex};
use smallvec::SmallVec;
use std::collections::HashSet;
use std::ops::Range;

/// Loops nested deeper than this count as this deep, which keeps the search linear.
const MAX_DEPTH: u32 = 16;

/// Instructions that always run together.
#[derive(Clone)]
pub struct BasicBlock {
    /// Their offsets.
    pub range: Range<u32>,
    /// The innermost loop that holds it, as an index into [`Flow::loops`].
    pub in_loop: Option<usize>,
    /// Where it may go next, as indices into [`Flow::blocks`]: first by falling through, then by a branch.
    pub successors: SmallVec<[usize; 2]>,
    /// It ends in a call to another function.
    pub calls: bool,
}

/// A strongly connected set of blocks.
#[derive(Clone)]
pub struct Loop {
    /// Its first block.
    pub head: usize,
    /// The loop round it.
    pub parent: Option<usize>,
    /// 1 for an outermost loop.
    pub depth: u32,
}

/// The control flow of one function.
#[derive(Clone)]
pub struct Flow {
    /// In order of address.
    pub blocks: Vec<BasicBlock>,
    /// Each before those inside it.
    pub loops: Vec<Loop>,
}

impl Flow {
    /// See [`Body::flow`].
    pub(crate) fn of(body: &Body<'_>) -> Self {
        Self::following(body, &[])
    }

    /// Every path through `body`.
    pub fn with_indirect_branches(body: &Body<'_>) -> Self {
        Self::following(body, &body.jump_tables)
    }

    fn following(body: &Body<'_>, jump_tables: &[(u32, Vec<u32>)]) -> Self {
        let mut starts = block_starts(body);
        for (branch, targets) in jump_tables {
            let ends = targets.iter().copied().chain(branch.checked_add(INSTRUCTION_BYTES));
            starts.extend(ends.filter(|&offset| is_an_instruction_of(body, offset)));
        }
        starts.sort_unstable();
        starts.dedup();
        let mut blocks = Vec::from_iter((1..starts.len()).map(|next| basic_block(body, &starts, next - 1)));
        for (branch, targets) in jump_tables.iter().filter(|(branch, _)| is_an_instruction_of(body, *branch))
        {
            let successors = &mut blocks[starts.partition_point(|start| start <= branch) - 1].successors;
            if body.code.at(*branch).is_some_and(|it| it.guard().is_none()) {
                successors.clear();
            }
            let inside = &starts[..starts.len() - 1];
            successors.extend(targets.iter().filter_map(|target| inside.binary_search(target).ok()));
        }
        let mut flow = Self { blocks, loops: Vec::new() };
        let all: Vec<usize> = (0..flow.blocks.len()).collect();
        flow.find_loops(&all, None);
        flow
    }

    /// Finds the loops among `members`, which are the blocks of `parent` or of the whole function, in order.
    fn find_loops(&mut self, members: &[usize], parent: Option<usize>) {
        // Cutting the edges into a loop's first block leaves its inner loops.
        let header = parent.map(|parent| self.loops[parent].head);
        let depth = parent.map_or(1, |parent| self.loops[parent].depth + 1);
        for component in self.cycles_among(members, header) {
            let index = self.loops.len();
            self.loops.push(Loop { head: component[0], parent, depth });
            for &member in &component {
                self.blocks[member].in_loop = Some(index);
            }
            if depth < MAX_DEPTH {
                self.find_loops(&component, Some(index));
            }
        }
    }

    /// The strongly connected sets of `members` that hold a cycle, with no edge into `cut`. Each is in order.
    fn cycles_among(&self, members: &[usize], cut: Option<usize>) -> Vec<Vec<usize>> {
        let successors =
            |from: usize| self.blocks[from].successors.iter().copied().filter(|&to| Some(to) != cut);
        // Only a block that some branch jumps back over, or to, can be in a cycle.
        let mut furthest_back = usize::MAX;
        let mut candidates = Vec::from_iter(members.iter().copied().rev().filter(|&block| {
            furthest_back = successors(block).fold(furthest_back, usize::min);
            furthest_back <= block
        }));
        candidates.reverse();

        let mut graph = DiGraph::<usize, ()>::with_capacity(candidates.len(), 2 * candidates.len());
        candidates.iter().for_each(|&block| _ = graph.add_node(block));
        for (from, &block) in candidates.iter().enumerate() {
            for to in successors(block).filter_map(|to| candidates.binary_search(&to).ok()) {
                graph.add_edge(NodeIndex::new(from), NodeIndex::new(to), ());
            }
        }
        let mut components = kosaraju_scc(&graph);
        components.retain(|nodes| nodes.len() > 1 || graph.contains_edge(nodes[0], nodes[0]));
        let in_order = |mut nodes: Vec<NodeIndex>| {
            nodes.sort_unstable();
            nodes.into_iter().map(|node| graph[node]).collect()
        };
        components.into_iter().map(in_order).collect()
    }

    /// The index of the block that holds `offset`, an instruction of the function.
    pub fn block_at(&self, offset: u32) -> usize {
        self.blocks.partition_point(|block| block.range.end <= offset)
    }

    /// The `starts`, and the blocks that they lead to through those that one `may_enter`.
    pub fn reached_from(
        &self,
        starts: impl IntoIterator<Item = usize>,
        may_enter: impl Fn(usize) -> bool,
    ) -> HashSet<usize> {
        let (mut waiting, mut reached) = (Vec::from_iter(starts), HashSet::new());
        while let Some(block) = waiting.pop() {
            if reached.insert(block) {
                waiting.extend(self.blocks[block].successors.iter().filter(|&&next| may_enter(next)));
            }
        }
        reached
    }

    /// The loops that hold a block, from the innermost outwards.
    pub fn loops_round(&self, block: usize) -> impl Iterator<Item = usize> + use<'_> {
        std::iter::successors(self.blocks[block].in_loop, |&inner| self.loops[inner].parent)
    }

    /// How many loops hold the instruction at `offset`.
    pub fn depth_at(&self, offset: u32) -> u32 {
        self.blocks[self.block_at(offset)].in_loop.map_or(0, |index| self.loops[index].depth)
    }
}

/// Where a transfer lands, if that is inside the function. Ampere makes a far conditional jump with a call.
fn jump_target(body: &Body<'_>, transfer: Transfer) -> Option<u32> {
    let target = match transfer {
        Transfer::Call(target) if target == body.range.start => return None,
        Transfer::Branch(target) | Transfer::Call(target) => target,
        Transfer::Leave => return None,
    };
    is_an_instruction_of(body, target).then_some(target)
}

fn is_an_instruction_of(body: &Body<'_>, offset: u32) -> bool {
    body.range.contains(&offset) && offset.is_multiple_of(INSTRUCTION_BYTES)
}

/// The offset at which each block starts, and the function's end, in no order.
fn block_starts(body: &Body<'_>) -> Vec<u32> {
    let mut starts = vec![body.range.start, body.range.end];
    for (offset, instruction) in body.instructions() {
        let Some((transfer, _)) = instruction.transfer(offset) else { continue };
        starts.extend(jump_target(body, transfer));
        starts.push(body.range.end.min(offset + INSTRUCTION_BYTES));
    }
    starts
}

fn basic_block(body: &Body<'_>, starts: &[u32], index: usize) -> BasicBlock {
    let range = starts[index]..starts[index + 1];
    let last = range.end.saturating_sub(INSTRUCTION_BYTES);
    let ending = body.code.at(last).and_then(|instruction| instruction.transfer(last));
    let target = ending.and_then(|(transfer, _)| jump_target(body, transfer));
    let calls = matches!(ending, Some((Transfer::Call(_), _))) && target.is_none();
    let falls_through = calls || ending.is_none_or(|(_, always_taken)| !always_taken);

    let mut successors = SmallVec::new();
    if falls_through && range.end < body.range.end {
        successors.push(index + 1);
    }
    if let Some(Ok(taken)) = target.map(|target| starts.binary_search(&target)) {
        successors.push(taken);
    }
    BasicBlock { range, in_loop: None, successors, calls }
}
