//! Proves that the text of a rewrite has the original's effects.
//!
//! It reads that text anew and runs it on terms. Both must have the same blocks and branches, and in each block the same effects on
//! the same terms, in the same order. The rewrite may load only what the original loads, while memory is as it was then.
//! Of the passes it takes only their claims, and proves each by induction over the edges into its block.
//!
//! It shares the parser, the table of opcodes, the integer algebra and the conversion to selects with the
//! passes, and so cannot find their faults. Random kernels test those, in an interpreter and on a GPU.

use crate::cells::Cells;
use crate::execution::{Assumptions, Executor, Trace};
use crate::function::parse::{Parsed, parse};
use crate::function::{BlockId, Function, Register, print};
use crate::terms::{Node, Term, Terms};
use crate::{Refusal, Rewriter};
use rustc_hash::{FxHashMap, FxHashSet};
use tilespill_ptx::scan::Module;

/// At the start of `block`, this place holds one of the original's joins.
#[derive(Clone, Copy)]
pub struct Claim {
    pub block: BlockId,
    pub place: Place,
    pub join: Term,
}

#[derive(Clone, Copy)]
pub enum Place {
    Register(Register),
    /// A word of the thread's cells.
    Parked(usize),
}

/// What the passes made, of which the checker believes nothing.
pub struct Draft {
    pub function: Function,
    pub claims: Vec<Claim>,
    pub cells: Cells,
}

/// `body` is the draft as it was printed.
pub fn prove(original: &Rewriter, draft: &Draft, body: &str) -> Result<(), Refusal> {
    let module = Module::new(body);
    let Parsed { mut function, registers_by_name } = parse(&module, 0..body.len())?;
    require_same_outline(&original.function, &function, &draft.cells)?;

    // A pinned register keeps its number, so that effects on it can be compared.
    let named =
        |function: &Function, register| registers_by_name.get(&*print::name_of(function, register)).copied();
    let kept = original.function.registers.len();
    let pinned = (0..kept).filter(|&register| original.function.registers[register].is_pinned);
    let numbers = FxHashMap::from_iter(pinned.filter_map(|it| Some((named(&original.function, it)?, it))));
    let renumbered = |register: Register| numbers.get(&register).copied().unwrap_or(kept + register);
    function.rename(renumbered);
    function.registers.splice(0..0, original.function.registers.iter().copied());

    let mut claims = Claims { joins: FxHashMap::default(), changing: FxHashSet::default() };
    for &Claim { block, place, join } in &draft.claims {
        let register = match place {
            Place::Register(register) => named(&draft.function, register).map(renumbered),
            Place::Parked(word) => Some(function.registers.len() + word),
        };
        claims.joins.extend(register.map(|register| ((block, register), join)));
    }
    let executor = Executor::new(&function, &original.flow, Some(&draft.cells));
    let mut terms = original.terms.clone();
    loop {
        let trace = executor.run(&mut claims, &mut terms);
        if claims.settle(&trace, original) {
            claims.require_all_hold(&trace, original, &terms)?;
            return require_same_effects(&original.meaning.trace, &trace);
        }
    }
}

fn unproved(why: impl Into<String>) -> Refusal {
    Refusal::Unproved(why.into())
}

fn require_same_outline(original: &Function, rewrite: &Function, cells: &Cells) -> Result<(), Refusal> {
    if !original.blocks.iter().map(|it| &it.exit).eq(rewrite.blocks.iter().map(|it| &it.exit)) {
        return Err(unproved("its branches lead elsewhere"));
    }
    let is_declared = rewrite.declarations
        == Vec::from_iter(original.declarations.iter().cloned().chain(cells.declaration()));
    if is_declared { Ok(()) } else { Err(unproved("it declares other memory")) }
}

fn require_same_effects(original: &Trace, rewrite: &Trace) -> Result<(), Refusal> {
    for (old, new) in original.effects.iter().zip(&rewrite.effects) {
        // An exit ends both lists, and is like nothing else.
        if let Some(((effect, line), _)) = old.iter().zip(new).find(|(old, new)| old.0 != new.0) {
            return Err(unproved(format!("the `{}` of line {line} differs", effect.operation.form.opcode())));
        }
    }
    if rewrite.loaded.is_subset(&original.loaded) {
        Ok(())
    } else {
        Err(unproved("it loads what the original does not"))
    }
}

struct Claims {
    joins: FxHashMap<(BlockId, Register), Term>,
    /// Those with no claim that a loop does not leave as they were.
    changing: FxHashSet<(BlockId, Register)>,
}

impl Assumptions for Claims {
    fn at_entry(&mut self, block: BlockId, register: Register, arriving: &[Term], terms: &mut Terms) -> Term {
        let is_known =
            arriving.iter().all(|&it| it == arriving[0]) && !self.changing.contains(&(block, register));
        match self.joins.get(&(block, register)) {
            Some(&join) if terms.bits(join) == terms.bits(arriving[0]) => join,
            None if is_known => arriving[0],
            _ => terms.unknown(terms.bits(arriving[0])),
        }
    }

    fn unwritten(&self, bits: u32, terms: &mut Terms) -> Term {
        terms.unknown(bits)
    }
}

impl Claims {
    /// Whether all that was taken to stay as it is did so.
    fn settle(&mut self, trace: &Trace, original: &Rewriter) -> bool {
        let before = self.changing.len();
        for (block, assumed) in trace.at_entry.iter().enumerate() {
            for (&register, value) in
                assumed.iter().filter(|(it, _)| !self.joins.contains_key(&(block, **it)))
            {
                if original.flow.predecessors[block]
                    .iter()
                    .any(|&from| trace.at_exit[from][&register] != *value)
                {
                    self.changing.insert((block, register));
                }
            }
        }
        self.changing.len() == before
    }

    fn require_all_hold(&self, trace: &Trace, original: &Rewriter, terms: &Terms) -> Result<(), Refusal> {
        for (&(block, register), &join) in
            self.joins.iter().filter(|((block, it), _)| trace.at_entry[*block].contains_key(it))
        {
            let is_of_this_block =
                matches!(terms.node(join), Node::Join(it) if it.rank == original.flow.rank[block]);
            let arriving =
                original.flow.predecessors[block].iter().map(|&from| &trace.at_exit[from][&register]);
            if !is_of_this_block
                || !original.meaning.incoming.get(&join).is_some_and(|wanted| arriving.eq(wanted))
            {
                return Err(unproved("a value that is carried between blocks differs"));
            }
        }
        Ok(())
    }
}
