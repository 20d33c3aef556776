//! Which kernel each node of a process's graphs launches. Kernels are known by their places in the usage.

use super::usage::ProgramUsage;
use std::collections::{HashMap, HashSet};
use tilespill_record::protocol::{Node, NodeCopy};

#[derive(Default)]
pub struct Nodes {
    by_number: HashMap<u64, usize>,
    /// By symbol and grid, for a node that was given another kernel after it was made.
    by_looks: HashMap<(String, [u32; 3]), HashSet<usize>>,
}

impl Nodes {
    /// `number` is that of the node, if the launch made a new one.
    pub fn add(&mut self, kernel: usize, number: Option<u64>, usage: &ProgramUsage) {
        let key = &usage.kernels[kernel].key;
        self.by_looks.entry((key.symbol.clone(), key.shape.grid)).or_default().insert(kernel);
        if let Some(number) = number {
            self.by_number.insert(number, kernel);
        }
    }

    pub fn copy(&mut self, NodeCopy { original, copy }: NodeCopy) {
        if let Some(&kernel) = self.by_number.get(&original) {
            self.by_number.insert(copy, kernel);
        }
    }

    /// `None` if it might be any of several.
    pub fn kernel_of(&self, node: &Node) -> Option<usize> {
        let alike = self.by_looks.get(&(node.name.clone(), node.grid))?;
        let as_it_was_made = self.by_number.get(&node.number).filter(|kernel| alike.contains(kernel));
        let the_only_one = alike.iter().next().filter(|_| alike.len() == 1);
        as_it_was_made.or(the_only_one).copied()
    }
}
