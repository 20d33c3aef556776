//! Where the products of a body go.

use super::{Fusion, Loose, is_register};
use crate::statement::{Located, Statement, names_in};
use std::collections::{HashMap, HashSet};

/// The result of a loose `mul`, perhaps copied or negated since.
#[derive(Clone, Copy)]
pub struct Product {
    /// Of the `mul` among the statements.
    pub index: usize,
    pub is_negated: bool,
}

pub struct Products<'s, 'a> {
    statements: &'s [Located<'a>],
    /// By a sum's index and the side of its operand.
    summed: HashMap<(usize, usize), Product>,
    /// The statements that use each product. `None` is for a use that is not followed.
    uses: HashMap<usize, Vec<Option<usize>>>,
    /// The registers that only an `ex2` writes.
    powers: HashSet<&'a str>,
}

/// Those registers that it writes, unlike an instruction whose first operand is only read.
fn results<'a>(statement: &Statement<'a>) -> Vec<&'a str> {
    let has_none = statement.opcode.starts_with('.') || matches!(statement.operation(), "bar" | "bra");
    if has_none { Vec::new() } else { statement.written() }
}

impl<'s, 'a> Products<'s, 'a> {
    /// A register that is written in one place is followed everywhere, and any other within a basic block.
    pub fn of(statements: &'s [Located<'a>]) -> Self {
        let mut writes: HashMap<&str, usize> = HashMap::new();
        for register in statements.iter().flat_map(|located| results(&located.statement)) {
            *writes.entry(register).or_default() += 1;
        }
        let exponentials = statements.iter().filter(|located| located.statement.operation() == "ex2");
        let powers =
            exponentials.flat_map(|it| results(&it.statement)).filter(|it| writes[it] == 1).collect();
        let mut products = Self { statements, summed: HashMap::new(), uses: HashMap::new(), powers };
        // What each register holds at the end of each block, and the block that wrote it last.
        let mut held: HashMap<(&str, usize), Option<Product>> = HashMap::new();
        let mut written_in: HashMap<&str, usize> = HashMap::new();
        let mut read_from_elsewhere = HashSet::new();
        for (index, Located { statement, block, .. }) in statements.iter().enumerate() {
            let mut read = |register: &'a str| match written_in.get(register) {
                Some(&last) if last == *block || writes[register] == 1 => held[&(register, last)],
                _ => {
                    read_from_elsewhere.insert(register);
                    None
                }
            };
            let result = products.follow(index, &mut read);
            for register in results(statement) {
                held.insert((register, *block), result);
                written_in.insert(register, *block);
            }
        }
        for ((register, _), product) in held {
            if let Some(product) = product.filter(|_| read_from_elsewhere.contains(register)) {
                products.uses.entry(product.index).or_default().push(None);
            }
        }
        products
    }

    /// Notes what a statement uses, and gives its result if that is a product.
    fn follow(&mut self, index: usize, read: &mut impl FnMut(&'a str) -> Option<Product>) -> Option<Product> {
        let statement = &self.statements[index].statement;
        let is_certain = statement.guard.is_none();
        if let ("mov" | "neg", &[to, from], true) =
            (statement.operation(), &statement.operands[..], is_certain)
            && !to.starts_with('{')
            && !from.starts_with('{')
        {
            let negates = statement.operation() == "neg";
            return read(from)
                .map(|product| Product { is_negated: product.is_negated != negates, ..product });
        }
        // Under a guard, the result may be what its register held before.
        let first_read = usize::from(is_certain && !results(statement).is_empty());
        for (side, operand) in statement.operands.iter().enumerate().skip(first_read) {
            for product in names_in(operand).filter_map(&mut *read) {
                self.uses.entry(product.index).or_default().push(Some(index).filter(|_| side > 0));
                self.summed.insert((index, side), product);
            }
        }
        let is_product = Loose::of(statement).is_some_and(|loose| loose.is_product);
        (is_product && is_certain).then_some(Product { index, is_negated: false })
    }

    /// Such a sum has nothing to fuse. Left loose, it lets ptxas see that a sigmoid's divisor is not tiny.
    pub fn adds_only_powers_and_constants(&self, sum: usize) -> bool {
        let operands = &self.statements[sum].statement.operands[1..];
        operands.iter().all(|operand| !is_register(operand) || self.powers.contains(operand))
    }

    /// The product that is fused into the statement at `sum`, after the side of the operand that it is.
    pub fn fused_into(&self, sum: usize, fusion: Fusion) -> Option<(usize, Product)> {
        let operands = [1, 2].into_iter().filter_map(|side| Some((side, *self.summed.get(&(sum, side))?)));
        let is_only_summed = |product: usize| {
            self.uses[&product]
                .iter()
                .all(|user| user.is_some_and(|user| self.can_fuse(product, user, fusion)))
        };
        // Of two, ptxas takes one that has no other use, and else the first.
        let fused = operands.filter(|(_, product)| is_only_summed(product.index));
        fused.min_by_key(|(_, product)| self.uses[&product.index].len() > 1)
    }

    fn can_fuse(&self, product: usize, sum: usize, fusion: Fusion) -> bool {
        let [product, sum] = [product, sum].map(|index| &self.statements[index]);
        let (Some(multiplies), Some(adds)) = (Loose::of(&product.statement), Loose::of(&sum.statement))
        else {
            return false;
        };
        !adds.is_product
            && adds.modifiers.replace(".sat", "") == multiplies.modifiers
            && (fusion.across_blocks || product.block == sum.block)
    }
}
