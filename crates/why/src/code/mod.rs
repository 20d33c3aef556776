//! What the machine code does with its values. Nothing here knows of a source.

mod liveness;
pub mod step;
pub mod usage;
pub mod values;

use liveness::Liveness;
use std::ops::Range;
use step::{Convention, Place, Step};
use tilespill_cubin::flow::Flow;
use tilespill_cubin::sass::{INSTRUCTION_BYTES, Transfer, Work};
use tilespill_cubin::{Body, Kernel};
use values::Values;

/// The analysis keeps a record for each place that is live at each block.
const MOST_BLOCKS_TIMES_PLACES: usize = 50_000_000;
/// Deeper calls are taken to follow the ABI.
const MOST_NESTED_CALLS: usize = 32;

/// A kernel's body or one of its callees, decoded.
pub struct Function<'a> {
    pub body: &'a Body<'a>,
    /// `None` for the kernel.
    pub symbol: Option<&'a str>,
    pub flow: Flow,
    /// One for each instruction.
    pub steps: Vec<Step>,
    /// The registers and spill slots are numbered below this.
    pub places: usize,
    /// The blocks that can be reached, each after those that lead to it other than round a loop.
    pub order: Vec<usize>,
    pub predecessors: Vec<Vec<usize>>,
}

impl<'a> Function<'a> {
    fn new(body: &'a Body<'a>, symbol: Option<&'a str>) -> Result<Self, String> {
        if !body.code.readable() {
            return Err("code from before Volta is not read".into());
        }
        let (steps, places) = step::decode(body, symbol.is_some());
        let flow = Flow::with_indirect_branches(body);
        if steps.is_empty() || steps.len() * INSTRUCTION_BYTES as usize != body.range.len() {
            return Err("its code is cut off".into());
        }
        if flow.blocks.len() * places > MOST_BLOCKS_TIMES_PLACES {
            return Err(format!(
                "its {} blocks and {places} registers and slots are too many",
                flow.blocks.len()
            ));
        }
        let order = reverse_postorder(&flow);
        let mut predecessors = vec![Vec::new(); flow.blocks.len()];
        for &block in &order {
            for &next in &flow.blocks[block].successors {
                predecessors[next].push(block);
            }
        }
        Ok(Self { body, symbol, flow, steps, places, order, predecessors })
    }

    pub fn steps_of(&self, block: usize) -> Range<usize> {
        let index = |offset: u32| ((offset - self.body.range.start) / INSTRUCTION_BYTES) as usize;
        let range = &self.flow.blocks[block].range;
        index(range.start)..index(range.end)
    }

    pub fn block_of(&self, step: usize) -> usize {
        self.flow.block_at(self.steps[step].offset)
    }

    pub fn is_in_loop(&self, block: usize, which: usize) -> bool {
        self.flow.loops_round(block).any(|it| it == which)
    }

    /// `results` are the registers that its callers read after it returns.
    pub fn values(&self, results: &[Place]) -> Values {
        Values::of(self, Liveness::of(self, results))
    }

    /// One of ptxas's or libdevice's, such as the slow path of a division.
    pub fn is_a_helper(&self) -> bool {
        self.symbol.is_some_and(|symbol| symbol.starts_with("__internal_") || symbol.starts_with("__cuda_"))
    }

    fn convention(&self) -> Convention {
        let mut writes = Vec::from_iter(self.steps.iter().flat_map(|step| step.writes.iter().copied()));
        let restored = Vec::from_iter(self.steps.iter().flat_map(|step| &step.restores));
        writes.retain(|place| !step::is_slot(*place) && !restored.contains(&place));
        writes.sort_unstable();
        writes.dedup();
        let reads =
            Liveness::of(self, &[]).live_in[0].ones().filter(|&place| !step::is_slot(place)).collect();
        Convention { reads, writes }
    }
}

fn reverse_postorder(flow: &Flow) -> Vec<usize> {
    let mut is_seen = vec![false; flow.blocks.len()];
    let mut order = Vec::new();
    let mut path = vec![(0, flow.blocks[0].successors.iter().rev())];
    is_seen[0] = true;
    while let Some((block, successors)) = path.last_mut() {
        match successors.find(|&&next| !is_seen[next]) {
            Some(&next) => {
                is_seen[next] = true;
                path.push((next, flow.blocks[next].successors.iter().rev()));
            }
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

/// The kernel, and then its callees. Each call reads and writes what its callee does.
pub fn functions<'a>(kernel: &'a Kernel<'a>) -> Result<Vec<Function<'a>>, String> {
    let callees = kernel.callees.iter().filter(|callee| !callee.body.range.is_empty());
    let callees = callees.map(|callee| Function::new(&callee.body, Some(callee.name)));
    let mut functions: Vec<_> =
        std::iter::once(Function::new(&kernel.body, None)).chain(callees).collect::<Result<_, _>>()?;
    let mut conventions = vec![None; functions.len()];
    for index in 0..functions.len() {
        resolve_calls(&mut functions, index, &mut conventions, &mut Vec::new());
    }
    Ok(functions)
}

/// `callers` are the functions on the way here.
fn resolve_calls(
    functions: &mut [Function<'_>],
    index: usize,
    conventions: &mut [Option<Convention>],
    callers: &mut Vec<usize>,
) {
    if conventions[index].is_some() || callers.contains(&index) || callers.len() > MOST_NESTED_CALLS {
        return;
    }
    callers.push(index);
    let body = functions[index].body;
    for at in 0..functions[index].steps.len() {
        let Step { work: Work::Call, instruction, offset, .. } = functions[index].steps[at] else { continue };
        let target = match instruction.transfer(offset) {
            // Ampere makes a far jump with a call.
            Some((Transfer::Call(target), _)) if target > body.range.start && target < body.range.end => {
                continue;
            }
            Some((Transfer::Call(target), _)) => Some((body.section, target)),
            _ => None,
        };
        let callee = functions.iter().position(|it| Some((it.body.section, it.body.range.start)) == target);
        if let Some(callee) = callee {
            resolve_calls(functions, callee, conventions, callers);
        }
        let function = &mut functions[index];
        let block = function.steps_of(function.block_of(at)).start;
        let known = callee.and_then(|callee| conventions[callee].clone());
        let Convention { reads, writes } =
            known.unwrap_or_else(|| Convention::of_the_abi(&function.steps[..at], block));
        let step = &mut function.steps[at];
        (step.reads, step.writes, step.callee) = (reads.into(), writes.into(), callee);
    }
    callers.pop();
    // Nobody calls the kernel.
    conventions[index] = Some(if index == 0 { Convention::default() } else { functions[index].convention() });
}
