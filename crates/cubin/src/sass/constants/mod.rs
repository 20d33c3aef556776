//! The constants that a thread holds, as far as loops count with them. Whatever else an instruction may write is forgotten.

mod integers;
mod step;

use super::Instruction;
use super::word::Word;
use crate::trips::Inputs;
use std::collections::{BTreeMap, BTreeSet};
use step::{STACK_POINTER, Step};

/// `CALL.ABS`, whose target is not known.
const CALL_ABS: u32 = 0x143;

/// A register's number has eight bits, and a result may start at the last one.
const REGISTERS: usize = 256 + 8;
const PREDICATES: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Register {
        uniform: bool,
        number: u32,
    },
    Predicate {
        uniform: bool,
        number: u32,
    },
    /// A word of the frame, since a counter may be spilled too.
    Frame(u32),
}

impl Place {
    fn is_uniform(self) -> bool {
        matches!(self, Self::Register { uniform: true, .. } | Self::Predicate { uniform: true, .. })
    }
}

/// What is known at one place in the code. A predicate is a word of 0 or 1.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Constants {
    /// The general ones, and then the uniform ones.
    registers: Box<[[Word; REGISTERS]; 2]>,
    predicates: [[Word; PREDICATES]; 2],
    frame: BTreeMap<u32, Word>,
}

impl Default for Constants {
    fn default() -> Self {
        Self {
            registers: Box::new([[Word::UNKNOWN; REGISTERS]; 2]),
            predicates: [[Word::UNKNOWN; PREDICATES]; 2],
            frame: BTreeMap::new(),
        }
    }
}

impl Constants {
    fn get(&self, place: Place) -> Word {
        match place {
            Place::Register { uniform, number } => self.registers[usize::from(uniform)][number as usize],
            Place::Predicate { uniform, number } => self.predicates[usize::from(uniform)][number as usize],
            Place::Frame(slot) => self.frame.get(&slot).copied().unwrap_or(Word::UNKNOWN),
        }
    }

    fn set(&mut self, place: Place, word: Word) {
        match place {
            Place::Register { uniform, number } => {
                self.registers[usize::from(uniform)][number as usize] = word
            }
            Place::Predicate { uniform, number } => {
                self.predicates[usize::from(uniform)][number as usize] = word
            }
            Place::Frame(slot) if word == Word::UNKNOWN => _ = self.frame.remove(&slot),
            Place::Frame(slot) => _ = self.frame.insert(slot, word),
        }
    }

    /// Keeps the bits that hold on both paths.
    pub(crate) fn meet(&mut self, other: &Self) {
        self.join_words(other, Word::or_else);
    }

    /// Keeps only the words that `earlier` already covers. By [`Self::meet`] alone, a counter would lose one bit in each trip.
    pub(crate) fn widen(&mut self, earlier: &Self) {
        self.join_words(
            earlier,
            |word, earlier| if word.or_else(earlier) == earlier { earlier } else { Word::UNKNOWN },
        );
    }

    fn join_words(&mut self, other: &Self, join: impl Fn(Word, Word) -> Word) {
        let registers = self.registers.as_flattened_mut().iter_mut().zip(other.registers.as_flattened());
        let predicates = self.predicates.as_flattened_mut().iter_mut().zip(other.predicates.as_flattened());
        for (word, &others) in registers.chain(predicates) {
            *word = join(*word, others);
        }
        self.frame.retain(|&slot, word| {
            *word = join(*word, other.get(Place::Frame(slot)));
            *word != Word::UNKNOWN
        });
    }

    /// Whether the branch, exit or call at `offset` is taken.
    pub(crate) fn takes(&self, instruction: Instruction, offset: u32) -> Option<bool> {
        Step::new(self, &Inputs::UNKNOWN, instruction).takes(offset)
    }

    /// Goes past the instruction. What a function of the same section writes is left to [`Self::forget`].
    pub(crate) fn execute(&mut self, instruction: Instruction, inputs: &Inputs<'_>) {
        match instruction.operation() {
            CALL_ABS => return *self = Self::default(),
            _ if instruction.may_store_anywhere_in_the_frame() => return self.frame.clear(),
            _ => {}
        }
        let step = Step::new(self, inputs, instruction);
        let writes = step.writes();
        let runs = step.runs(&writes);
        if runs == Some(false) {
            return;
        }
        for (place, word) in writes {
            self.set(place, if runs == Some(true) { word } else { word.or_else(self.get(place)) });
        }
    }

    pub(crate) fn forget(&mut self, clobbered: &Clobbered) {
        for &place in &clobbered.places {
            self.set(place, Word::UNKNOWN);
        }
        if clobbered.frame {
            self.frame.clear();
        }
    }
}

/// What some functions may write. The slow path of a division is a call, and leaves the counter of its loop alone.
pub(crate) struct Clobbered {
    places: BTreeSet<Place>,
    frame: bool,
}

impl Clobbered {
    /// `None` if they call a function that is not among them.
    pub(crate) fn by(instructions: impl Iterator<Item = Instruction>) -> Option<Self> {
        let nothing = Constants::default();
        let mut clobbered = Self { places: BTreeSet::new(), frame: false };
        for instruction in instructions {
            if instruction.operation() == CALL_ABS {
                return None;
            }
            clobbered.frame |= instruction.may_store_anywhere_in_the_frame();
            let writes = Step::new(&nothing, &Inputs::UNKNOWN, instruction).writes();
            clobbered.places.extend(writes.into_iter().map(|(place, _)| place));
        }
        // One that moves the stack pointer means other slots by the same offsets.
        clobbered.frame |=
            clobbered.places.contains(&Place::Register { uniform: false, number: STACK_POINTER });
        Some(clobbered)
    }
}
