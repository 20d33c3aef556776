//! The bytes that one launch can reach through each of a kernel's pointers.
//!
//! A framework carves its tensors out of large allocations, and the driver does not know where one ends. The kernel does:
//! every integer is bounded by an interval, from the launch's grid and scalars on. Masks are not read, so a reach may be
//! too long by a block's tile, and is never too short.

use crate::emit::types;
use crate::error::Result;
use crate::ir::{Block, Module, Op, Type, ValueId};
use cutile_ir::ir::TileElementType;
use std::ops::Range;

/// A kernel that has been parsed, and can be asked about any launch.
pub struct Reach(Module);

/// From the least to the most, both included.
#[derive(Clone, Copy)]
struct Interval(i128, i128);

impl Interval {
    fn plus(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0), self.1.saturating_add(other.1))
    }

    fn or(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.max(other.1))
    }

    /// For an operation that is monotonic in each operand.
    fn at_the_corners(self, other: Self, operation: fn(i128, i128) -> i128) -> Self {
        let corners = [(self.0, other.0), (self.0, other.1), (self.1, other.0), (self.1, other.1)];
        corners
            .map(|(a, b)| Self(operation(a, b), operation(a, b)))
            .into_iter()
            .fold(Self(i128::MAX, i128::MIN), Self::or)
    }
}

#[derive(Clone, Copy)]
enum Value {
    /// Read as signed.
    Integers(Interval),
    /// So many bytes from where this parameter points.
    Pointers(usize, Interval),
    Other,
}

struct Analysis<'a> {
    module: &'a Module,
    grid: [u32; 3],
    /// `None` before a value's definition.
    values: Vec<Option<Value>>,
    /// For each parameter. `None` for one that is no pointer, or that has gone where it is not followed.
    reached: Vec<Option<Interval>>,
}

impl Reach {
    /// Fails if the text is not TTIR.
    pub fn of(ttir: &str) -> Result<Self> {
        crate::parse::module(ttir).map(Self)
    }

    /// For each of the launch's first `arguments`, the offsets from it that are read or written, and 0 itself. One that is
    /// `None` or left out may reach anywhere.
    pub fn in_launch(&self, arguments: &[Vec<u8>], grid: [u32; 3]) -> Vec<Option<Range<i64>>> {
        let module = &self.0;
        let mut analysis =
            Analysis { module, grid, values: vec![None; module.types.len()], reached: Vec::new() };
        if analysis.follow_the_kernel(arguments).is_none() {
            return Vec::new();
        }
        let as_range = |Interval(least, most)| Some(least.try_into().ok()?..most.try_into().ok()?);
        analysis.reached.into_iter().map(|reached| as_range(reached?)).collect()
    }
}

impl Analysis<'_> {
    /// Here and below, `None` gives up on the whole kernel.
    fn follow_the_kernel(&mut self, arguments: &[Vec<u8>]) -> Option<()> {
        let kernel = self.module.functions.iter().find(|function| function.is_kernel)?;
        for (position, parameter) in kernel.parameters.iter().enumerate() {
            // A descriptor or a type that is not known here may take several arguments.
            let Type::Tile(_) = self.module.type_of(parameter.value) else { return None };
            let is_a_pointer = self.bytes_pointed_to(parameter.value).is_some();
            self.reached.push(is_a_pointer.then_some(Interval(0, 0)));
            let value = match arguments.get(position)?[..] {
                _ if is_a_pointer => Some(Value::Pointers(position, Interval(0, 0))),
                [a, b, c, d] => self.exactly(parameter.value, i32::from_le_bytes([a, b, c, d]).into()),
                ref bytes => bytes
                    .try_into()
                    .ok()
                    .and_then(|it| self.exactly(parameter.value, i64::from_le_bytes(it).into())),
            };
            self.define(parameter.value, value);
        }
        self.follow_regions(&kernel.op)
    }

    fn exactly(&self, value: ValueId, number: i128) -> Option<Value> {
        self.whole_range(value).map(|_| Value::Integers(Interval(number, number)))
    }

    /// `None` unless it holds integers.
    fn whole_range(&self, value: ValueId) -> Option<Interval> {
        let Type::Tile(tile) = self.module.type_of(value) else { return None };
        let half = 1 << (types::bits(types::number_in(tile).filter(|number| number.is_integer())?) - 1);
        Some(Interval(-half, half - 1))
    }

    fn bytes_pointed_to(&self, value: ValueId) -> Option<i128> {
        let Type::Tile(tile) = self.module.type_of(value) else { return None };
        let TileElementType::Pointer(pointer) = &tile.element_type else { return None };
        Some(pointer.pointee.byte_width() as i128)
    }

    /// An integer that is not known, or that may have overflowed, can be any of its type.
    fn define(&mut self, id: ValueId, value: Option<Value>) {
        self.values[id.0] = Some(match (value, self.whole_range(id)) {
            (Some(Value::Integers(known)), Some(whole)) if whole.0 <= known.0 && known.1 <= whole.1 => {
                Value::Integers(known)
            }
            (_, Some(whole)) => Value::Integers(whole),
            (Some(pointers @ Value::Pointers(..)), None) => pointers,
            _ => Value::Other,
        });
    }

    fn follow_regions(&mut self, op: &Op) -> Option<()> {
        for block in op.regions.iter().flat_map(|region| &region.0) {
            for &argument in &block.arguments {
                if self.values[argument.0].is_none() {
                    self.define(argument, None);
                }
            }
            block.ops.iter().try_for_each(|inner| self.follow(inner))?;
        }
        Some(())
    }

    fn follow(&mut self, op: &Op) -> Option<()> {
        let used = op.operands.iter().chain(op.successors.iter().flat_map(|successor| &successor.arguments));
        let operands: Vec<Value> = used.map(|id| self.values[id.0]).collect::<Option<_>>()?;
        if let (
            "scf.for",
            &[Value::Integers(first), Value::Integers(end), Value::Integers(step), ref carried @ ..],
        ) = (op.name.as_str(), &operands[..])
            && step.0 > 0
            && (!op.has_keyword("unsigned") || first.0.min(end.0) >= 0)
        {
            return self.follow_loop(op, [first, end, step], carried);
        }
        let (result, not_followed) = match (op.name.as_str(), &operands[..]) {
            (
                "tt.load" | "tt.store" | "tt.atomic_rmw" | "tt.atomic_cas",
                &[Value::Pointers(parameter, offsets), ref rest @ ..],
            ) => {
                let bytes = offsets.plus(Interval(0, self.bytes_pointed_to(op.operands[0])?));
                self.reached[parameter] = self.reached[parameter].map(|so_far| so_far.or(bytes));
                (None, rest)
            }
            ("tt.addptr", &[Value::Pointers(parameter, offsets), Value::Integers(steps)]) => {
                let size = self.bytes_pointed_to(op.operands[0])?;
                (
                    Some(Value::Pointers(parameter, offsets.plus(Interval(size * steps.0, size * steps.1)))),
                    &[][..],
                )
            }
            ("tt.splat" | "tt.broadcast" | "tt.expand_dims" | "tt.reshape" | "tt.trans", &[same])
            | ("tt.bitcast", &[same @ Value::Pointers(..)]) => (Some(same), &[][..]),
            _ => (self.integers(op, &operands).map(Value::Integers), &operands[..]),
        };
        not_followed.iter().for_each(|&value| self.stop_following(value));
        self.follow_regions(op)?;
        op.results.iter().for_each(|&id| self.define(id, result));
        Some(())
    }

    fn stop_following(&mut self, value: Value) {
        if let Value::Pointers(parameter, _) = value {
            self.reached[parameter] = None;
        }
    }

    /// Its counter is bounded, and so is whatever it carries that grows by the same in every trip.
    fn follow_loop(&mut self, op: &Op, [first, end, step]: [Interval; 3], carried: &[Value]) -> Option<()> {
        let body = op.block(0).ok()?;
        // A loop that carries nothing may be written with no `scf.yield`.
        let (inner_ops, yielded) = match body.ops.split_last() {
            Some((last, others)) if last.name == "scf.yield" => (others, &last.operands[..]),
            _ => (&body.ops[..], &[][..]),
        };
        let (&counter, arguments) = body.arguments.split_first()?;
        let most_trips = ((end.1 - first.0 + step.0 - 1) / step.0).max(0);
        let mut results = Vec::new();
        for ((&argument, &start), &next) in arguments.iter().zip(carried).zip(yielded) {
            let stride = self.stride(body, argument, next);
            let after = |trips: i128| {
                let moved = stride?.at_the_corners(Interval(0, trips.max(0)), i128::saturating_mul);
                match start {
                    Value::Integers(at_first) => Some(Value::Integers(at_first.plus(moved))),
                    Value::Pointers(parameter, at_first) => {
                        Some(Value::Pointers(parameter, at_first.plus(moved)))
                    }
                    Value::Other => None,
                }
            };
            if stride.is_none() {
                self.stop_following(start);
            }
            self.define(argument, after(most_trips - 1));
            results.push((after(most_trips), next, stride.is_some()));
        }
        self.define(counter, Some(Value::Integers(Interval(first.0, first.0.max(end.1 - 1)))));
        (results.len() == carried.len() && op.results.len() == carried.len()).then_some(())?;

        inner_ops.iter().try_for_each(|inner| self.follow(inner))?;
        for (&id, (result, next, is_bounded)) in op.results.iter().zip(results) {
            if !is_bounded {
                self.stop_following(self.values[next.0]?);
            }
            self.define(id, result);
        }
        Some(())
    }

    /// What a trip adds to `argument` to make `next`, if that is known before the loop. For pointers, it is in bytes.
    fn stride(&self, body: &Block, argument: ValueId, next: ValueId) -> Option<Interval> {
        let sum = body.ops.iter().find(|op| op.results == [next])?;
        let (added, size) = match (sum.name.as_str(), &sum.operands[..]) {
            ("tt.addptr", &[base, added]) if base == argument => (added, self.bytes_pointed_to(base)?),
            ("arith.addi", &[base, added] | &[added, base]) if base == argument => (added, 1),
            _ => return None,
        };
        let Value::Integers(added) = self.values[added.0]? else { return None };
        Some(Interval(size * added.0, size * added.1))
    }

    /// `None` for a result that is not bounded here.
    fn integers(&self, op: &Op, operands: &[Value]) -> Option<Interval> {
        let operand = |position: usize| match operands.get(position)? {
            Value::Integers(interval) => Some(*interval),
            _ => None,
        };
        let blocks =
            i128::from(self.grid[["x", "y", "z"].iter().position(|axis| op.has_keyword(axis)).unwrap_or(0)]);
        let divisor = || operand(1).filter(|divisor| divisor.0 > 0);
        Some(match op.name.as_str() {
            "arith.constant" => op.constant()?.parse().ok().map(|number| Interval(number, number))?,
            "tt.make_range" => Interval(
                op.attributes.integer("start")?.into(),
                i128::from(op.attributes.integer("end")?) - 1,
            ),
            "tt.get_program_id" => Interval(0, blocks - 1),
            "tt.get_num_programs" => Interval(blocks, blocks),
            "arith.extsi" | "arith.trunci" => operand(0)?,
            "arith.extui" => operand(0).filter(|narrow| narrow.0 >= 0)?,
            "arith.addi" => operand(0)?.plus(operand(1)?),
            "arith.subi" => operand(0)?.at_the_corners(operand(1)?, i128::saturating_sub),
            "arith.muli" => operand(0)?.at_the_corners(operand(1)?, i128::saturating_mul),
            "arith.minsi" => operand(0)?.at_the_corners(operand(1)?, i128::min),
            "arith.maxsi" => operand(0)?.at_the_corners(operand(1)?, i128::max),
            "arith.divsi" => operand(0)?.at_the_corners(divisor()?, i128::saturating_div),
            "arith.remsi" => {
                let (dividend, largest) = (operand(0)?, divisor()?.1 - 1);
                Interval(dividend.0.clamp(-largest, 0), dividend.1.clamp(0, largest))
            }
            "arith.select" => operand(1)?.or(operand(2)?),
            _ => return None,
        })
    }
}
