//! The minimum cut of a network, by Dinic's algorithm. petgraph's clears a table for each path, and took ten times as long.

use std::collections::VecDeque;

pub const SOURCE: usize = 0;
pub const SINK: usize = 1;
const UNREACHED: u32 = u32::MAX;

pub struct Network {
    /// By node.
    leaving: Vec<smallvec::SmallVec<[usize; 4]>>,
    /// Each edge's target and spare capacity. Its reverse differs in the lowest bit of the index.
    edges: Vec<(usize, u64)>,
}

impl Network {
    pub fn new(nodes: usize) -> Self {
        Self { leaving: vec![Default::default(); nodes], edges: Vec::new() }
    }

    pub fn add(&mut self, from: usize, to: usize, capacity: u64) {
        for (from, to, capacity) in [(from, to, capacity), (to, from, 0)] {
            self.leaving[from].push(self.edges.len());
            self.edges.push((to, capacity));
        }
    }

    /// Whether each node lies on the source's side.
    pub fn cut(mut self) -> Vec<bool> {
        loop {
            let levels = self.levels();
            if levels[SINK] == UNREACHED {
                return levels.into_iter().map(|level| level != UNREACHED).collect();
            }
            self.fill(&levels);
        }
    }

    /// How far each node is from the source, over edges that are not full.
    fn levels(&self) -> Vec<u32> {
        let mut levels = vec![UNREACHED; self.leaving.len()];
        levels[SOURCE] = 0;
        let mut waiting = VecDeque::from([SOURCE]);
        while let Some(node) = waiting.pop_front().filter(|&node| levels[node] < levels[SINK]) {
            for &(to, spare) in self.leaving[node].iter().map(|&edge| &self.edges[edge]) {
                if spare > 0 && levels[to] == UNREACHED {
                    levels[to] = levels[node] + 1;
                    waiting.push_back(to);
                }
            }
        }
        levels
    }

    /// Every shortest path.
    fn fill(&mut self, levels: &[u32]) {
        let mut tried = vec![0; self.leaving.len()];
        let mut path: Vec<usize> = Vec::new();
        loop {
            let node = path.last().map_or(SOURCE, |&edge| self.edges[edge].0);
            if node == SINK {
                let flow = path.iter().map(|&edge| self.edges[edge].1).min().unwrap_or(0);
                for edge in path.drain(..) {
                    self.edges[edge].1 -= flow;
                    self.edges[edge ^ 1].1 += flow;
                }
                continue;
            }
            match self.leaving[node].get(tried[node]).map(|&edge| (edge, self.edges[edge])) {
                Some((edge, (to, 1..))) if levels[to] == levels[node] + 1 => path.push(edge),
                Some(_) => tried[node] += 1,
                None => match path.pop() {
                    Some(dead_end) => tried[self.edges[dead_end ^ 1].0] += 1,
                    None => return,
                },
            }
        }
    }
}
