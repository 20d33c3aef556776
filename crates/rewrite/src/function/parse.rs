//! From the text of an entry to its blocks.

use super::form::{ADDRESS, Class, Form, INPUT, OUTPUT, Space};
use super::scopes::{Referent, ScopeId, Scopes, declared_bits, is_a_declaration};
use super::{BlockId, Exit, Function, Guard, Instruction, Operand, Register, opcodes};
use crate::Refusal;
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;
use std::sync::Arc;
use tilespill_ptx::scan::Module;
use tilespill_ptx::statement::{Item, Statement, items, number, split_name};

/// Past these, the time and the memory that the analysis takes are out of all proportion.
const MOST_STATEMENTS: usize = 200_000;
const MOST_BLOCKS: usize = 4_000;

pub struct Parsed<'a> {
    pub function: Function,
    /// Those that the body itself declares, and no scope within it.
    pub registers_by_name: FxHashMap<&'a str, Register>,
}

/// `body` is what stands between an entry's braces.
pub fn parse<'a>(module: &'a Module<'_>, body: Range<usize>) -> Result<Parsed<'a>, Refusal> {
    if module.code[body.clone()].contains([OUTPUT, INPUT, ADDRESS]) {
        return Err(Refusal::Unreadable("it has a control character"));
    }
    let items = Vec::from_iter(items(&module.code, body));
    if items.len() > MOST_STATEMENTS {
        return Err(Refusal::TooLarge(MOST_STATEMENTS, "statements"));
    }
    let scopes = Scopes::of(&items)?;
    let mut parser = Parser {
        module,
        items: &items,
        scopes: &scopes,
        function: Function { blocks: vec![Default::default()], ..Function::default() },
        registers: FxHashMap::default(),
        forms: FxHashSet::default(),
        blocks_at: FxHashMap::default(),
        branches: Vec::new(),
    };
    parser.read_items()?;
    let Parser { mut function, registers, blocks_at, branches, .. } = parser;
    for (block, place, label) in branches {
        function.blocks[block].exit.targets_mut()[place] = blocks_at[&label];
    }
    function.drop_dead_blocks();
    if function.blocks.len() > MOST_BLOCKS {
        return Err(Refusal::TooLarge(MOST_BLOCKS, "basic blocks"));
    }
    let outermost = registers.into_iter().filter(|&((scope, _), _)| scope == 0);
    Ok(Parsed { function, registers_by_name: outermost.map(|((_, name), it)| (name, it)).collect() })
}

struct Parser<'p, 'a> {
    module: &'p Module<'p>,
    items: &'p [(Item<'a>, Range<usize>)],
    scopes: &'p Scopes<'a>,
    function: Function,
    registers: FxHashMap<(ScopeId, &'a str), Register>,
    forms: FxHashSet<Arc<Form>>,
    /// The block that starts at each label's item.
    blocks_at: FxHashMap<usize, BlockId>,
    /// A block, the place among its targets, and the item of the label that goes there.
    branches: Vec<(BlockId, usize, usize)>,
}

impl<'a> Parser<'_, 'a> {
    fn read_items(&mut self) -> Result<(), Refusal> {
        let mut targets = FxHashSet::default();
        for index in 0..self.items.len() {
            targets.extend(self.targets_of(index)?);
        }
        let (mut line, mut counted) = (1, 0);
        for (index, (item, place)) in self.items.iter().enumerate() {
            line += self.module.code[counted..place.start].matches('\n').count() as u32;
            counted = place.start;
            let scope = self.scopes.of_item[index];
            let is_control =
                matches!(item, Item::Statement(it) if is_an_exit(it)) || targets.contains(&index);
            if is_control && self.scopes.is_inside_kept_braces(scope) {
                return Err(Refusal::Unreadable("it branches inside a scope that has variables of its own"));
            }
            match item {
                Item::Open | Item::Close if self.scopes.keeps_its_braces(scope) => {
                    self.add_verbatim(place.clone())
                }
                Item::Open | Item::Close => {}
                Item::Label(_) if is_control => {
                    let next = self.end_block(Exit::Jump(self.function.blocks.len()), None);
                    self.blocks_at.insert(index, next);
                }
                Item::Label(label) => {
                    let names_a_directive = self.statement_at(index + 1).is_some_and(has_a_label);
                    self.function
                        .idle_labels
                        .extend((scope == 0 && !names_a_directive).then(|| (*label).into()));
                }
                Item::Statement(statement) if is_control => self.add_exit(index, statement)?,
                Item::Statement(statement) if statement.opcode.starts_with('.') => {
                    self.add_directive(index, statement)?
                }
                Item::Statement(statement) => {
                    let instruction = self.instruction(statement, scope, line)?;
                    self.add(instruction);
                }
            }
        }
        self.pass_empty_blocks();
        Ok(())
    }

    fn statement_at(&self, index: usize) -> Option<&Statement<'a>> {
        match self.items.get(index)? {
            (Item::Statement(statement), _) => Some(statement),
            _ => None,
        }
    }

    /// The items of the labels that an item branches to.
    fn targets_of(&self, index: usize) -> Result<Vec<usize>, Refusal> {
        let label = |name: &str| self.scopes.label(name, self.scopes.of_item[index]);
        let Some(statement) = self.statement_at(index) else { return Ok(Vec::new()) };
        match (statement.operation(), &statement.operands[..]) {
            ("bra", [target]) => Ok(vec![label(target)?]),
            ("brx", [_, table]) => match self.statement_at(label(table)? + 1) {
                Some(table) if table.opcode == ".branchtargets" => {
                    table.operands.iter().map(|it| label(it)).collect()
                }
                _ => Err(Refusal::Unreadable("it branches through a table that it does not have")),
            },
            ("bra" | "brx", _) => Err(Refusal::Unreadable("a branch has no target")),
            _ => Ok(Vec::new()),
        }
    }

    fn add(&mut self, instruction: Instruction) {
        let current = self.function.blocks.len() - 1;
        self.function.blocks[current].code.push(instruction);
    }

    /// Gives the block that follows.
    fn end_block(&mut self, exit: Exit, selector: Option<Register>) -> BlockId {
        let next = self.function.blocks.len();
        let ended = &mut self.function.blocks[next - 1];
        (ended.exit, ended.selector) = (exit, selector);
        self.function.blocks.push(Default::default());
        next
    }

    /// One under a guard gets a block of its own.
    fn add_exit(&mut self, index: usize, statement: &Statement<'a>) -> Result<(), Refusal> {
        let scope = self.scopes.of_item[index];
        let is_uniform = statement.opcode.ends_with(".uni");
        if let Some(guard) = self.guard(statement, scope)? {
            let next = self.function.blocks.len();
            let targets = if guard.when { [next, next + 1] } else { [next + 1, next] };
            self.end_block(Exit::Branch { targets, is_uniform }, Some(guard.predicate));
        }
        let labels = self.targets_of(index)?;
        let current = self.function.blocks.len() - 1;
        self.branches.extend(labels.iter().enumerate().map(|(place, &label)| (current, place, label)));
        match statement.operation() {
            "bra" => self.end_block(Exit::Jump(0), None),
            "brx" => {
                let selector = self.register(statement.operands[0], scope);
                let selector = selector.ok_or(Refusal::Unreadable("a table's index is no register"))?;
                self.end_block(Exit::Table { targets: vec![0; labels.len()], is_uniform }, Some(selector))
            }
            _ => self.end_block(Exit::Leave, None),
        };
        Ok(())
    }

    /// A branch whose arm has no label, and only jumps on, leads to where that jumps.
    fn pass_empty_blocks(&mut self) {
        let jumps = FxHashMap::from_iter(self.branches.iter().map(|&(block, _, label)| (block, label)));
        let labelled = FxHashSet::from_iter(self.blocks_at.values());
        for block in 0..self.function.blocks.len() {
            let Exit::Branch { targets, .. } = self.function.blocks[block].exit else { continue };
            for (place, target) in targets.into_iter().enumerate() {
                let arm = &self.function.blocks[target];
                let Exit::Jump(next) = arm.exit else { continue };
                if arm.code.is_empty() && arm.pragmas.is_empty() && !labelled.contains(&target) {
                    self.function.blocks[block].exit.targets_mut()[place] = next;
                    self.branches.extend(jumps.get(&target).map(|&label| (block, place, label)));
                }
            }
        }
    }

    fn add_directive(&mut self, index: usize, statement: &Statement<'a>) -> Result<(), Refusal> {
        if !is_a_declaration(statement) && !has_a_label(statement) && statement.opcode != ".pragma" {
            return Err(Refusal::Unreadable(
                "it has an unknown directive, or a statement on the line of a `.loc`",
            ));
        }
        let mut place = self.items[index].1.clone();
        if has_a_label(statement) {
            place.start = self.items[index.saturating_sub(1)].1.start;
        }
        let text = &self.module.text[place.clone()];
        if statement.opcode == ".pragma" {
            // That one is about the next load, which may move.
            let current = self.function.blocks.len() - 1;
            self.function.blocks[current]
                .pragmas
                .extend((!text.contains("used_bytes_mask")).then(|| text.into()));
        } else if statement.opcode == ".branchtargets" || declared_bits(statement).is_some() {
            // Tables and registers are declared anew.
        } else if self.scopes.of_item[index] == 0 {
            self.function.declarations.push(text.into());
        } else {
            self.add_verbatim(place);
        }
        Ok(())
    }

    fn add_verbatim(&mut self, place: Range<usize>) {
        let text = Vec::from_iter(self.module.code[place].split_whitespace()).join(" ");
        let form = Form::new(text, Class::Fixed);
        self.add(Instruction {
            form,
            guard: None,
            outputs: Default::default(),
            inputs: Default::default(),
            line: 0,
        });
    }

    fn register(&mut self, name: &'a str, from: ScopeId) -> Option<Register> {
        let Referent::Register { scope, bits } = self.scopes.referent(name, from) else { return None };
        Some(*self.registers.entry((scope, name)).or_insert_with(|| self.function.new_register(bits)))
    }

    fn guard(
        &mut self,
        statement: &Statement<'a>,
        scope: ScopeId,
    ) -> Result<Option<Guard<Register>>, Refusal> {
        let Some((name, when)) = statement.guard else { return Ok(None) };
        let predicate = self.register(name, scope).filter(|&it| self.function.registers[it].bits == 1);
        Ok(Some(Guard { predicate: predicate.ok_or(Refusal::Unreadable("a guard is no predicate"))?, when }))
    }

    fn instruction(
        &mut self,
        statement: &Statement<'a>,
        scope: ScopeId,
        line: u32,
    ) -> Result<Instruction, Refusal> {
        let opcode = statement.opcode;
        let operands =
            Vec::from_iter(statement.operands.iter().map(|&it| if it == "WARP_SZ" { "32" } else { it }));
        if opcode.is_empty() {
            return Err(Refusal::Unreadable("it has a statement that is no instruction"));
        }
        if operands.first().is_some_and(|first| first.starts_with('.')) {
            return Err(Refusal::Unreadable("a space stands inside one of its opcodes"));
        }
        let (class, writes_first) = self.class_of(statement, scope);
        let takes_numbers = opcodes::arithmetic(opcode).is_some_and(|arithmetic| {
            let is_plain = |it: &&str| {
                literal(it, opcode).is_some()
                    || matches!(self.scopes.referent(it, scope), Referent::Register { .. })
            };
            class == Class::Pure
                && operands.len() == 1 + arithmetic.input_bits().len()
                && operands.iter().all(is_plain)
        });
        let (mut outputs, mut inputs) = (smallvec::SmallVec::new(), smallvec::SmallVec::new());
        let mut text = String::from(opcode);
        for (index, &operand) in operands.iter().enumerate() {
            text += if index == 0 { " " } else { ", " };
            let is_written =
                class == Class::Unknown || (index == 0 && writes_first && !operand.starts_with('['));
            if let Some(number) = literal(operand, opcode).filter(|_| takes_numbers && !is_written) {
                text.push(INPUT);
                inputs.push(Operand::Number(number));
            } else if let Some((base, offset)) = self.address(operand, opcode, scope).filter(|_| !is_written)
            {
                text.push(ADDRESS);
                inputs.extend([Operand::Register(base), Operand::Number(offset)]);
            } else {
                for register in
                    self.with_holes(operand, scope, if is_written { OUTPUT } else { INPUT }, &mut text)
                {
                    if is_written { outputs.push(register) } else { inputs.push(Operand::Register(register)) }
                }
            }
        }
        let form = Form::new(text, class);
        let form = self.forms.get(&form).cloned().unwrap_or(form);
        self.forms.insert(Arc::clone(&form));
        Ok(Instruction { form, guard: self.guard(statement, scope)?, outputs, inputs, line })
    }

    /// The second value says whether it writes its first operand.
    fn class_of(&self, statement: &Statement<'a>, scope: ScopeId) -> (Class, bool) {
        let (mut class, writes_first) = opcodes::class(statement.opcode);
        let mut inputs = statement.operands.iter().skip(1).flat_map(|it| names_without_suffixes(it));
        let is_all_outside =
            inputs.all(|name| matches!(self.scopes.referent(name, scope), Referent::Outside));
        let reads_a_constant =
            class == Class::Load(Space::Constant) || statement.opcode.starts_with("ld.param");
        if reads_a_constant && is_all_outside {
            class = Class::Pure;
        }
        for name in statement.operands.iter().flat_map(|operand| names_without_suffixes(operand)) {
            match self.scopes.referent(name, scope) {
                Referent::OddRegister => return (Class::Unknown, false),
                // A clock, for one.
                Referent::Outside if name.starts_with('%') && !opcodes::is_a_constant_register(name) => {}
                // It must stay where its variable can be seen.
                Referent::Variable if self.scopes.is_inside_kept_braces(scope) => {}
                _ => continue,
            }
            if !matches!(class, Class::Unknown | Class::Asynchronous) {
                class = Class::Fixed;
            }
        }
        // The threads of a warp may disagree on a guard.
        let needs_its_warp = statement.guard.is_some() && statement.operation() == "ldmatrix";
        (if needs_its_warp && class != Class::Unknown { Class::Fixed } else { class }, writes_first)
    }

    /// A register and its offset, where an offset wraps round as an addition to that register does.
    fn address(&mut self, operand: &'a str, opcode: &str, scope: ScopeId) -> Option<(Register, u64)> {
        let (name, rest) = split_name(operand.strip_prefix('[')?.strip_suffix(']')?.trim());
        let offset =
            if rest.is_empty() { 0 } else { number(rest.trim_start().strip_prefix('+')?.trim_start())? };
        let base = self.register(name, scope)?;
        let is_shared = opcode.contains(".shared");
        let bits = self.function.registers[base].bits;
        (opcodes::takes_an_offset(opcode) && (bits == 64 || (bits == 32 && is_shared)))
            .then_some((base, offset))
    }

    /// Adds the operand to `text`, with a hole for each register and no spaces.
    fn with_holes(
        &mut self,
        mut operand: &'a str,
        scope: ScopeId,
        hole: char,
        text: &mut String,
    ) -> Vec<Register> {
        let mut registers = Vec::new();
        while let Some(first) = operand.chars().next() {
            let (name, rest) = split_name(operand);
            if name.is_empty() {
                text.extend(Some(first).filter(|it| !it.is_whitespace()));
                operand = &operand[first.len_utf8()..];
                continue;
            }
            // The `x` of `%tid.x` is no register.
            match if text.ends_with('.') { None } else { self.register(name, scope) } {
                Some(register) => {
                    registers.push(register);
                    text.push(hole);
                }
                None => *text += name,
            }
            operand = rest;
        }
        registers
    }
}

fn is_an_exit(statement: &Statement<'_>) -> bool {
    matches!(statement.operation(), "bra" | "brx" | "ret" | "exit")
}

/// Whether the label before it is its name.
fn has_a_label(statement: &Statement<'_>) -> bool {
    matches!(statement.opcode, ".branchtargets" | ".callprototype" | ".calltargets")
}

fn names_without_suffixes(operand: &str) -> impl Iterator<Item = &str> {
    let words = operand.split(|it: char| it != '.' && !tilespill_ptx::statement::is_in_a_name(it));
    words.map(|word| split_name(word).0).filter(|name| !name.is_empty())
}

/// Its bits as an operand of `opcode`, unless it would have to be converted.
fn literal(operand: &str, opcode: &str) -> Option<u64> {
    let as_bits = |digits: &str| u64::from_str_radix(digits, 16).ok();
    match (operand.split_at_checked(2), opcode.rsplit('.').next()?) {
        (Some(("0f" | "0F", digits)), "f32" | "b32") | (Some(("0d" | "0D", digits)), "f64" | "b64") => {
            as_bits(digits)
        }
        (_, "pred") => number(operand).map(|number| u64::from(number != 0)),
        (_, type_name) if opcodes::is_a_float(type_name) => None,
        _ => number(operand),
    }
}
