//! Runs the PTX of one block, thread after thread up to each barrier. It knows the instructions of the random kernels and of their rewrites.

use super::random_kernels::Launch;
use rustc_hash::FxHashMap;
use tilespill_ptx::scan::Module;
use tilespill_ptx::statement::{Item, Statement, items, names_in};

/// Where global memory starts. Addresses then differ in both their words.
const GLOBAL: u64 = 0x7f00_ffff_0000;
const SHARED_BYTES: usize = 64 << 10;
const MOST_STEPS: usize = 2_000_000;
/// What registers and shared memory hold before they are written.
const JUNK: u64 = 0xdead_beef_dead_beef;

/// Global memory afterwards, or what went wrong.
pub fn run(text: &str, block: [u32; 3], launch: &Launch) -> Result<Vec<u8>, String> {
    let module = Module::new(text);
    let body = module.entry("k").ok_or("no entry")?.body;
    let program = Program::of(&module.code, body.start + 1..body.end);
    let mut machine = Machine {
        program: &program,
        launch,
        block,
        global: launch.memory.clone(),
        shared: vec![JUNK as u8; SHARED_BYTES],
        steps: 0,
    };
    let new_thread = |index| Thread { index, next: 0, registers: FxHashMap::default(), carry: 0 };
    let mut threads = Vec::from_iter((0..block.iter().product()).map(new_thread));
    loop {
        threads.iter_mut().try_for_each(|thread| machine.run_until_it_waits(thread))?;
        let at = threads[0].next;
        if threads.iter().any(|thread| thread.next != at) {
            return Err("threads wait at different places".into());
        }
        let Some((statement, scope)) = program.statements.get(at) else { return Ok(machine.global) };
        if let ("shfl", &[to, from, lanes, ..]) = (statement.operation(), &statement.operands[..]) {
            let offered = threads
                .iter()
                .map(|thread| machine.value(from, *scope, thread))
                .collect::<Result<Vec<_>, _>>()?;
            for thread in &mut threads {
                let other = u64::from(thread.index) ^ machine.value(lanes, *scope, thread)?;
                thread.registers.insert(program.resolve(to, *scope), offered[other as usize]);
            }
        }
        threads.iter_mut().for_each(|thread| thread.next += 1);
    }
}

/// A name, after the scope that declares it.
type Name<'a> = (usize, &'a str);

#[derive(Default)]
struct Program<'a> {
    /// Each with its scope. Scopes lie directly in the body, which is 0.
    statements: Vec<(Statement<'a>, usize)>,
    /// A label's statement, a shared array's address, or 0 for a register.
    names: FxHashMap<Name<'a>, usize>,
}

impl<'a> Program<'a> {
    fn of(code: &'a str, body: std::ops::Range<usize>) -> Self {
        let (mut program, mut scope, mut shared) = (Self::default(), 0, 0);
        for (item, place) in items(code, body) {
            match item {
                Item::Open => scope = place.start,
                Item::Close => scope = 0,
                Item::Label(label) => drop(program.names.insert((scope, label), program.statements.len())),
                Item::Statement(statement) => {
                    let words = Vec::from_iter(names_in(&code[place]));
                    if let (".shared", [.., name, bytes]) = (statement.opcode, &words[..]) {
                        program.names.insert((scope, name), shared);
                        shared += bytes.parse::<usize>().unwrap_or(0).next_multiple_of(1024);
                    } else if statement.opcode == ".reg" && scope > 0 {
                        program.names.extend(words.into_iter().map(|name| ((scope, name), 0)));
                    }
                    program.statements.push((statement, scope));
                }
            }
        }
        program
    }

    fn resolve(&self, name: &'a str, scope: usize) -> Name<'a> {
        if scope > 0 && self.names.contains_key(&(scope, name)) { (scope, name) } else { (0, name) }
    }

    fn label(&self, name: &'a str, scope: usize) -> Result<usize, String> {
        self.names.get(&self.resolve(name, scope)).copied().ok_or(format!("no label {name}"))
    }
}

struct Thread<'a> {
    index: u32,
    next: usize,
    registers: FxHashMap<Name<'a>, u64>,
    carry: u64,
}

struct Machine<'a> {
    program: &'a Program<'a>,
    launch: &'a Launch,
    block: [u32; 3],
    global: Vec<u8>,
    shared: Vec<u8>,
    steps: usize,
}

/// The low bits of a value as a type such as `s32` reads them, in 64 bits.
fn typed(value: u64, type_name: &str) -> u64 {
    let unused = 64 - type_name.trim_start_matches(char::is_alphabetic).parse().unwrap_or(1);
    if type_name.starts_with('s') {
        ((value << unused).cast_signed() >> unused).cast_unsigned()
    } else {
        value << unused >> unused
    }
}

fn listed(operand: &str) -> Vec<&str> {
    operand.trim_matches(['{', '}']).split(',').map(str::trim).collect()
}

impl<'a> Machine<'a> {
    fn value(&self, operand: &'a str, scope: usize, thread: &Thread<'a>) -> Result<u64, String> {
        let ([width, height, _], index) = (self.block, thread.index);
        let name = self.program.resolve(operand, scope);
        Ok(match operand {
            _ if thread.registers.contains_key(&name) => thread.registers[&name],
            "%tid.x" => (index % width).into(),
            "%tid.y" => (index / width % height).into(),
            "%tid.z" => (index / width / height).into(),
            "%ntid.x" => width.into(),
            "%ntid.y" => height.into(),
            "%dynamic_smem_size" => 200_000,
            "%clock" => self.steps as u64,
            _ if operand.starts_with('%') => JUNK,
            _ if operand.starts_with("0f") || operand.starts_with("0x") => {
                u64::from_str_radix(&operand[2..], 16).unwrap()
            }
            _ => operand
                .parse::<i64>()
                .map(i64::cast_unsigned)
                .or_else(|_| self.program.label(operand, scope).map(|it| it as u64))?,
        })
    }

    fn run_until_it_waits(&mut self, thread: &mut Thread<'a>) -> Result<(), String> {
        let program = self.program;
        while let Some(&(ref statement, scope)) = program.statements.get(thread.next) {
            self.steps += 1;
            let is_stopped = statement.guard.is_some_and(|(name, when)| {
                self.value(name, scope, thread).map(|it| it & 1 == 1) != Ok(when)
            });
            thread.next = match (statement.operation(), &statement.operands[..]) {
                _ if self.steps > MOST_STEPS => return Err("it does not end".into()),
                _ if is_stopped => thread.next + 1,
                ("", _) => thread.next + 1,
                ("bar" | "shfl", _) => return Ok(()),
                ("ret", _) => usize::MAX,
                ("bra", &[label]) => program.label(label, scope)?,
                ("brx", &[index, table]) => {
                    let labels = &program.statements[program.label(table, scope)?].0.operands;
                    program.label(
                        labels
                            .get(self.value(index, scope, thread)? as u32 as usize)
                            .ok_or("no such target")?,
                        scope,
                    )?
                }
                _ => {
                    self.execute(statement, scope, thread)?;
                    thread.next + 1
                }
            };
        }
        Ok(())
    }

    fn execute(
        &mut self,
        statement: &Statement<'a>,
        scope: usize,
        thread: &mut Thread<'a>,
    ) -> Result<(), String> {
        let Statement { opcode, operands, .. } = statement;
        let type_name = opcode.rsplit('.').next().unwrap();
        let results = match statement.operation() {
            "st" => return self.access(statement, operands[0], Some(operands[1]), scope, thread).map(drop),
            "ld" if opcode.contains(".param") => {
                let index = ["[a]", "[b]", "[c]", "[width]", "[trips]", "[any]"]
                    .iter()
                    .position(|it| *it == operands[1]);
                let Launch { buffers, scalars, .. } = self.launch;
                vec![
                    [buffers.map(|start| GLOBAL + start), scalars.map(u64::from)].concat()
                        [index.ok_or("no such parameter")?],
                ]
            }
            "ld" => self.access(statement, operands[1], None, scope, thread)?,
            "atom" => self.access(statement, operands[1], Some(operands[2]), scope, thread)?,
            "mov" if operands[0].starts_with('{') => {
                vec![self.value(operands[1], scope, thread)?, self.value(operands[1], scope, thread)? >> 16]
            }
            _ => {
                let inputs = operands[1..].iter().map(|operand| self.value(operand, scope, thread));
                vec![compute(opcode, type_name, &inputs.collect::<Result<Vec<_>, _>>()?, &mut thread.carry)?]
            }
        };
        thread.registers.extend(
            listed(operands[0]).into_iter().map(|name| self.program.resolve(name, scope)).zip(results),
        );
        Ok(())
    }

    /// Gives what was there. An atomic adds to it what a store would put in its place.
    fn access(
        &mut self,
        statement: &Statement<'a>,
        address: &'a str,
        stored: Option<&'a str>,
        scope: usize,
        thread: &Thread<'a>,
    ) -> Result<Vec<u64>, String> {
        let type_name = statement.opcode.rsplit('.').next().unwrap();
        let bytes = type_name[1..].parse::<usize>().unwrap() / 8;
        let mut parts =
            address.trim_matches(['[', ']']).split('+').map(|part| self.value(part.trim(), scope, thread));
        let address = parts.try_fold(0_u64, |sum, part| part.map(|part| sum.wrapping_add(part)))?;
        let values = stored.into_iter().flat_map(listed).map(|name| self.value(name, scope, thread));
        let values = values.collect::<Result<Vec<_>, _>>()?;
        let (memory, start) = match statement.opcode.contains(".shared") {
            true => (&mut self.shared, address as u32 as usize),
            false => (&mut self.global, address.wrapping_sub(GLOBAL) as usize),
        };
        let length = bytes * listed(stored.unwrap_or(statement.operands[0])).len();
        let place = memory.get_mut(start..).and_then(|rest| rest.get_mut(..length)).ok_or("out of bounds")?;
        let elements = place.chunks_mut(bytes).enumerate().map(|(index, element)| {
            let old = element.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
            if let Some(value) = values.get(index) {
                let new = value.wrapping_add(if statement.operation() == "atom" { old } else { 0 });
                element.copy_from_slice(&new.to_le_bytes()[..bytes]);
            }
            typed(old, type_name)
        });
        Ok(elements.collect())
    }
}

/// The bits of a register beyond its width are junk, and each instruction cuts them off as it reads.
fn compute(opcode: &str, type_name: &str, inputs: &[u64], carry: &mut u64) -> Result<u64, String> {
    let raw = |index: usize| inputs.get(index).copied().unwrap_or(0);
    let [x, y] = [0, 1].map(|index| typed(raw(index), type_name));
    let [a, b, c] = [0, 1, 2].map(|index| f32::from_bits(raw(index) as u32));
    let float = |value: f32| if value.is_nan() { 0x7fff_ffff } else { u64::from(value.to_bits()) };
    let [signed_x, signed_y] = [x, y]
        .map(|it| if type_name.starts_with('s') { i128::from(it.cast_signed()) } else { i128::from(it) });
    let shift = (raw(1) as u32).min(64);
    Ok(match &opcode[..opcode.len() - type_name.len() - 1] {
        "mov" | "cvt.s64" | "cvt.u64" | "cvt.u32" => x,
        "add" | "vadd.u32.u32" => x.wrapping_add(y),
        "add.cc" => {
            *carry = (x + y) >> 32;
            x + y
        }
        "addc" => x + y + *carry,
        "sub" => x.wrapping_sub(y),
        "neg" => x.wrapping_neg(),
        "mul.lo" | "mul.wide" | "mad.lo" | "mad.wide" => x.wrapping_mul(y).wrapping_add(raw(2)),
        "shl" => (u128::from(x) << shift) as u64,
        "shr" => (signed_x >> shift) as u64,
        "bfe" => x >> shift & ((1 << (raw(2) & 63)) - 1),
        "and" => x & y,
        "or" => x | y,
        "xor" => x ^ y,
        "not" => !x,
        "selp" => [y, x][raw(2) as usize & 1],
        "setp.lt" if type_name == "f32" => (a < b).into(),
        "setp.lt" => (signed_x < signed_y).into(),
        "setp.gt" => (signed_x > signed_y).into(),
        "setp.eq" => (x == y).into(),
        "add.rn" => float(a + b),
        "mul.rn" => float(a * b),
        "fma.rn" => float(a.mul_add(b, c)),
        "cvt.rn.f32" => float(signed_x as f32),
        "cvt.f32" => x << 16,
        _ => return Err(format!("the interpreter does not know {opcode}")),
    })
}
