//! What the names of a body stand for.

use crate::Refusal;
use rustc_hash::FxHashMap;
use std::ops::Range;
use tilespill_ptx::statement::{Item, Statement, names_in, split_name};

/// An index into [`Scopes`]. The body itself is 0.
pub type ScopeId = usize;

#[derive(Default)]
struct Scope<'a> {
    parent: Option<ScopeId>,
    /// The bits of each register.
    registers: FxHashMap<&'a str, u32>,
    /// Those declared as `%r<12>`, with their count and their bits.
    families: FxHashMap<&'a str, (u64, u32)>,
    /// The index of each label's item.
    labels: FxHashMap<&'a str, usize>,
    variables: Vec<&'a str>,
    /// Vectors and registers of odd sizes, which are declared as they were.
    odd_registers: Vec<&'a str>,
}

pub struct Scopes<'a> {
    all: Vec<Scope<'a>>,
    /// The scope of each item. A brace belongs to the one that it opens or closes.
    pub of_item: Vec<ScopeId>,
}

/// What a name in an operand stands for.
#[derive(PartialEq)]
pub enum Referent {
    Register {
        scope: ScopeId,
        bits: u32,
    },
    OddRegister,
    Variable,
    /// Something of the module, a parameter of the entry, or a special register.
    Outside,
}

impl<'a> Scopes<'a> {
    pub fn of(items: &[(Item<'a>, Range<usize>)]) -> Result<Self, Refusal> {
        let mut scopes = Self { all: vec![Scope::default()], of_item: Vec::new() };
        let mut current = 0;
        // With what each name stood for when it was used.
        let mut uses = Vec::new();

        for (index, (item, _)) in items.iter().enumerate() {
            if let Item::Open = item {
                scopes.all.push(Scope { parent: Some(current), ..Scope::default() });
                current = scopes.all.len() - 1;
            }
            scopes.of_item.push(current);
            let scope = &mut scopes.all[current];
            match item {
                Item::Open => {}
                Item::Close => {
                    current = scope.parent.ok_or(Refusal::Unreadable("its braces do not match"))?
                }
                Item::Label(label) => drop(scope.labels.insert(label, index)),
                Item::Statement(statement) if is_a_declaration(statement) => scope.declare(statement),
                Item::Statement(statement) => {
                    let names = statement
                        .operands
                        .iter()
                        .flat_map(|it| names_in(it))
                        .chain(statement.guard.map(|it| it.0));
                    uses.extend(names.map(|name| (name, current, scopes.referent(name, current))));
                }
            }
        }
        if current != 0 {
            return Err(Refusal::Unreadable("its braces do not match"));
        }
        for (name, from, referent) in uses {
            if scopes.referent(name, from) != referent {
                return Err(Refusal::Unreadable("it uses a name before the declaration that hides it"));
            }
            if matches!(referent, Referent::Register { scope, .. } if scopes.all[scope].is_padded(name)) {
                return Err(Refusal::Unreadable("it writes a register's number with a leading zero"));
            }
        }
        Ok(scopes)
    }

    fn outwards(&self, from: ScopeId) -> impl Iterator<Item = (ScopeId, &Scope<'a>)> {
        std::iter::successors(Some(from), |&scope| self.all[scope].parent)
            .map(|scope| (scope, &self.all[scope]))
    }

    pub fn referent(&self, name: &str, from: ScopeId) -> Referent {
        let referent_in = |(id, scope): (ScopeId, &Scope<'_>)| match scope.bits_of(name) {
            Some(bits) => Some(Referent::Register { scope: id, bits }),
            None if scope.odd_registers.iter().any(|odd| name.starts_with(odd)) => {
                Some(Referent::OddRegister)
            }
            None => scope.variables.contains(&name).then_some(Referent::Variable),
        };
        self.outwards(from).find_map(referent_in).unwrap_or(Referent::Outside)
    }

    /// The index of the label's item.
    pub fn label(&self, name: &str, from: ScopeId) -> Result<usize, Refusal> {
        let found = self.outwards(from).find_map(|(_, scope)| scope.labels.get(name));
        found.copied().ok_or(Refusal::Unreadable("it branches to a label that it does not have"))
    }

    /// Whether it declares something that cannot move to the top of the body, as the scope of a call does.
    pub fn keeps_its_braces(&self, scope: ScopeId) -> bool {
        let Scope { parent, variables, odd_registers, .. } = &self.all[scope];
        parent.is_some() && !(variables.is_empty() && odd_registers.is_empty())
    }

    pub fn is_inside_kept_braces(&self, scope: ScopeId) -> bool {
        self.outwards(scope).any(|(scope, _)| self.keeps_its_braces(scope))
    }
}

pub fn is_a_declaration(statement: &Statement<'_>) -> bool {
    let directive = statement.opcode.strip_prefix('.').and_then(|rest| names_in(rest).next());
    matches!(directive, Some("reg" | "param" | "local" | "shared" | "const" | "global"))
}

/// The bits of the registers that a statement declares, if they are scalars that every move takes.
pub fn declared_bits(statement: &Statement<'_>) -> Option<u32> {
    let rest = statement.opcode.strip_prefix(".reg")?;
    let first = statement.operands.first()?;
    let (type_name, after) = split_name(if rest.is_empty() { first } else { rest }.strip_prefix('.')?);
    match type_name {
        _ if after.trim_start().starts_with('.') => None,
        "pred" => Some(1),
        "b16" | "u16" | "s16" | "f16" | "bf16" => Some(16),
        "b32" | "u32" | "s32" | "f32" | "f16x2" | "bf16x2" => Some(32),
        "b64" | "u64" | "s64" | "f64" => Some(64),
        _ => None,
    }
}

impl<'a> Scope<'a> {
    fn declare(&mut self, statement: &Statement<'a>) {
        for operand in &statement.operands {
            let (declared, count) = operand.split_once(['<', '[', '=']).unwrap_or((operand, ""));
            let Some(name) = names_in(declared).last() else { continue };
            match (declared_bits(statement), names_in(count).next().and_then(|count| count.parse().ok())) {
                (Some(bits), Some(count)) => drop(self.families.insert(name, (count, bits))),
                (Some(bits), None) => drop(self.registers.insert(name, bits)),
                (None, _) if statement.opcode.starts_with(".reg") => self.odd_registers.push(name),
                (None, _) => self.variables.push(name),
            }
        }
    }

    /// To ptxas, `%r02` is `%r2`.
    fn is_padded(&self, name: &str) -> bool {
        let number = &name[name.trim_end_matches(|it: char| it.is_ascii_digit()).len()..];
        number.len() > 1 && number.starts_with('0') && !self.registers.contains_key(name)
    }

    fn bits_of(&self, name: &str) -> Option<u32> {
        let in_a_family = |digits: usize| {
            let (family, number) = name.split_at(name.len() - digits);
            let &(count, bits) = self.families.get(family)?;
            (number.parse::<u64>().ok()? < count).then_some(bits)
        };
        let most_digits = name.bytes().rev().take_while(u8::is_ascii_digit).count();
        self.registers.get(name).copied().or_else(|| (1..=most_digits).rev().find_map(in_a_family))
    }
}
