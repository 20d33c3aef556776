//! The order of a function's blocks, and its loops.

use super::{BlockId, Function};
use crate::Refusal;
use petgraph::algo::dominators;
use petgraph::graph::{DiGraph, NodeIndex};

/// What each loop is taken to make.
const TRIPS: f64 = 16.0;

#[derive(Clone)]
pub struct Flow {
    /// Each block comes after all that lead to it, other than round a loop. The blocks of a loop lie together.
    pub order: Vec<BlockId>,
    /// Each block's place in that order.
    pub rank: Vec<usize>,
    /// Each only once.
    pub predecessors: Vec<Vec<BlockId>>,
    /// The headers of the loops that each block lies in, outermost first.
    pub loops: Vec<Vec<BlockId>>,
}

impl Flow {
    pub fn of(function: &Function) -> Result<Self, Refusal> {
        let predecessors = predecessors(function);
        let count = predecessors.len();
        let edges = (0..count).flat_map(|to| predecessors[to].iter().map(move |&from| (from, to)));
        let mut graph = DiGraph::<(), (), usize>::from_edges(edges);
        graph.add_node(());
        let dominators = dominators::simple_fast(&graph, NodeIndex::new(0));
        let above = |block: BlockId| dominators.dominators(NodeIndex::new(block)).into_iter().flatten();
        let is_a_latch = |from: BlockId, to: BlockId| above(from).any(|it| it.index() == to);

        let mut loops = vec![Vec::new(); count];
        let mut waiting_for = vec![0; count];
        for header in 0..count {
            let mut inside =
                Vec::from_iter(predecessors[header].iter().copied().filter(|&it| is_a_latch(it, header)));
            waiting_for[header] = predecessors[header].len() - inside.len();
            loops[header].extend((!inside.is_empty()).then_some(header));
            while let Some(block) = inside.pop() {
                if !loops[block].contains(&header) {
                    loops[block].push(header);
                    inside.extend(&predecessors[block]);
                }
            }
        }

        let (mut order, mut ready) = (Vec::new(), vec![0]);
        let shared_loops =
            |one: BlockId, other: BlockId| loops[one].iter().filter(|it| loops[other].contains(it)).count();
        while !ready.is_empty() {
            let last = order.last().copied().unwrap_or(0);
            ready.sort_by_key(|&block| (shared_loops(block, last), std::cmp::Reverse(block)));
            let next = ready.remove(ready.len() - 1);
            order.push(next);
            for target in distinct(function.blocks[next].exit.targets()) {
                if !loops[next].contains(&target) {
                    waiting_for[target] -= 1;
                    ready.extend((waiting_for[target] == 0).then_some(target));
                }
            }
        }
        if order.len() < count {
            return Err(Refusal::Unreadable("one of its loops has several entries"));
        }
        let mut rank = vec![0; count];
        order.iter().enumerate().for_each(|(place, &block)| rank[block] = place);
        loops.iter_mut().for_each(|headers| headers.sort_by_key(|&header| rank[header]));
        Ok(Self { order, rank, predecessors, loops })
    }

    /// How often it is taken to run.
    pub fn frequency(&self, block: BlockId) -> f64 {
        TRIPS.powi(self.loops[block].len() as i32)
    }

    pub fn is_a_header(&self, block: BlockId) -> bool {
        self.loops[block].last() == Some(&block)
    }

    /// Those that do not come round a loop.
    pub fn forward_predecessors(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        self.predecessors[block].iter().copied().filter(move |&from| self.rank[from] < self.rank[block])
    }

    /// In order.
    pub fn blocks_of_loop(&self, header: BlockId) -> impl Iterator<Item = BlockId> {
        self.order[self.rank[header]..]
            .iter()
            .copied()
            .take_while(move |&block| self.loops[block].contains(&header))
    }
}

pub fn predecessors(function: &Function) -> Vec<Vec<BlockId>> {
    let mut all = vec![Vec::new(); function.blocks.len()];
    for (from, block) in function.blocks.iter().enumerate() {
        distinct(block.exit.targets()).for_each(|to| all[to].push(from));
    }
    all
}

pub fn distinct(targets: &[BlockId]) -> impl Iterator<Item = BlockId> {
    std::collections::BTreeSet::from_iter(targets.iter().copied()).into_iter()
}
