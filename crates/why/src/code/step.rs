//! Instructions as reads and writes of places. A spill slot is one more place, and so a spill is a move.

use smallvec::SmallVec;
use std::collections::{HashMap, HashSet};
use tilespill_cubin::sass::{Instruction, Operands, Register, STACK_POINTER, Work};
use tilespill_cubin::{Body, Space};

/// A general register, a uniform one, or a word of a spill slot.
pub type Place = usize;
pub type Places = SmallVec<[Place; 4]>;

const FIRST_UNIFORM: Place = 256;
const FIRST_SLOT: Place = 512;

pub fn is_general(place: Place) -> bool {
    place < FIRST_UNIFORM
}

pub fn is_slot(place: Place) -> bool {
    place >= FIRST_SLOT
}

pub struct Step {
    pub offset: u32,
    pub instruction: Instruction,
    /// False for an operation that the decoder does not know.
    pub is_known: bool,
    pub work: Work,
    /// The stack pointer is no value, and is in none of these three.
    pub writes: Places,
    pub reads: Places,
    pub address: Places,
    pub reads_the_stack_pointer: bool,
    pub moves_the_stack_pointer: bool,
    pub is_spill: bool,
    /// It saves a caller's registers, or restores them.
    pub keeps_a_callers: bool,
    /// Those that it restores.
    pub restores: Places,
    /// For a call, the index of the function, if the cubin shows which it is.
    pub callee: Option<usize>,
}

/// What a call does to its caller's registers.
#[derive(Clone, Default)]
pub struct Convention {
    pub reads: Vec<Place>,
    pub writes: Vec<Place>,
}

impl Convention {
    /// Arguments and results are in R4 to R15, and the return address in R20 and R21. An argument is what
    /// the code `before` the call has set and not read again, or has set in the call's own block, which starts at `block`.
    pub fn of_the_abi(before: &[Step], block: usize) -> Self {
        let is_set = |place: &Place| {
            let since_the_last_call =
                before.iter().enumerate().rev().take_while(|(_, step)| step.work != Work::Call);
            let touches = |&(at, step): &(usize, &Step)| {
                step.writes.contains(place) || (at < block && step.inputs().any(|it| it == *place))
            };
            since_the_last_call.into_iter().find(touches).is_some_and(|(_, step)| step.writes.contains(place))
        };
        Self { reads: (4..16).chain(20..22).filter(is_set).collect(), writes: (4..16).collect() }
    }
}

/// The steps of `body`, and the number of places that they use.
pub fn decode(body: &Body<'_>, is_callee: bool) -> (Vec<Step>, usize) {
    let mut steps =
        Vec::from_iter(body.instructions().map(|(offset, instruction)| Step::new(offset, instruction)));

    let marked =
        body.spills.as_ref().map(|all| HashSet::<u32>::from_iter(all.iter().map(|spill| spill.offset)));
    if is_callee {
        hide_saved_registers(&mut steps);
    }
    let mut slots = HashMap::new();
    for step in &mut steps {
        let (Work::Load(Some(space)) | Work::Store(Some(space))) = step.work else { continue };
        // Without marks, whatever lies at a fixed place in the frame is taken for a spill.
        if !marked.as_ref().map_or(step.is_at_a_fixed_place_in_the_frame(), |it| it.contains(&step.offset)) {
            continue;
        }
        let words = body.code.access_at(step.offset).map_or(1, |access| access.bytes.div_ceil(4));
        let slot_words = (0..words).map(|word| {
            let next = FIRST_SLOT + slots.len();
            *slots.entry((space == Space::Shared, step.instruction.displacement() + 4 * word)).or_insert(next)
        });
        let slot_words = Places::from_iter(slot_words);
        *if step.work == Work::Load(Some(space)) { &mut step.reads } else { &mut step.writes } = slot_words;
        // A store of RZ copies nothing.
        step.work = if step.reads.len() == step.writes.len() { Work::Move } else { Work::Integer };
        step.is_spill = true;
    }
    (steps, FIRST_SLOT + slots.len())
}

/// A callee stores registers that it has not written, and loads them back from there for nothing but its return.
fn hide_saved_registers(steps: &mut [Step]) {
    let mut written = HashSet::new();
    let mut saves = HashMap::new();
    let mut restores = Vec::new();
    for (at, step) in steps.iter().enumerate() {
        if step.work != Work::Other {
            restores.retain(|&(_, restore): &(usize, usize)| {
                !step.inputs().any(|it| steps[restore].writes.contains(&it))
            });
        }
        if step.is_at_a_fixed_place_in_the_frame() {
            let place = step.instruction.displacement();
            if !step.reads.is_empty() && !step.reads.iter().any(|it| written.contains(it)) {
                saves.insert((place, step.reads.clone()), at);
            }
            restores.extend(saves.get(&(place, step.writes.clone())).map(|&save| (save, at)));
        }
        written.extend(step.writes.iter().copied());
    }
    for at in restores.into_iter().flat_map(<[usize; 2]>::from) {
        let step = &mut steps[at];
        step.reads.clear();
        step.restores.extend(step.writes.drain(..));
        (step.work, step.keeps_a_callers) = (Work::Other, true);
    }
}

impl Step {
    fn new(offset: u32, instruction: Instruction) -> Self {
        let decoded = instruction.operands();
        let is_known = decoded.is_some();
        let Operands { mut work, writes, reads, address } = decoded.unwrap_or_default();
        let places = |registers: &[Register]| -> Places {
            let place = |register: &Register| match *register {
                Register::General(number) => Place::from(number),
                Register::Uniform(number) => FIRST_UNIFORM + Place::from(number),
            };
            registers.iter().filter(|&&register| register != STACK_POINTER).map(place).collect()
        };
        let reads_the_stack_pointer = reads.contains(&STACK_POINTER) || address.contains(&STACK_POINTER);
        let moves_the_stack_pointer = writes.contains(&STACK_POINTER);
        if work == Work::Move && (reads_the_stack_pointer || moves_the_stack_pointer) {
            work = Work::Integer;
        }
        Self {
            offset,
            instruction,
            is_known,
            work,
            writes: places(&writes),
            reads: places(&reads),
            address: places(&address),
            reads_the_stack_pointer,
            moves_the_stack_pointer,
            is_spill: false,
            keeps_a_callers: false,
            restores: Places::new(),
            callee: None,
        }
    }

    pub fn is_at_a_fixed_place_in_the_frame(&self) -> bool {
        let is_local = matches!(self.work, Work::Load(Some(Space::Local)) | Work::Store(Some(Space::Local)));
        is_local && self.reads_the_stack_pointer && self.address.is_empty()
    }

    /// Its data, and then its address.
    pub fn inputs(&self) -> impl Iterator<Item = Place> {
        self.reads.iter().chain(&self.address).copied()
    }

    pub fn widens(&self) -> bool {
        matches!(self.work, Work::WidenF16 | Work::WidenBf16)
    }

    /// From memory that may change, and so not from a kernel's parameters.
    pub fn loads_data(&self) -> bool {
        matches!(self.work, Work::Load(_)) && self.instruction.parameter_offset().is_none()
    }
}
