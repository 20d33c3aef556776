//! Numbers as a profiler or a spreadsheet writes them: grouped, with either decimal mark, and in scaled units.

use crate::pattern;

/// The decimal mark that a number implies, unless its only mark could also group thousands.
fn decimal_mark(number: &str) -> Option<char> {
    let found = pattern!(r"^-?[0-9.,]*([.,])([0-9]+)$").captures(number)?;
    let (last_mark, other_mark) = if &found[1] == "," { (',', '.') } else { ('.', ',') };
    if number.matches(last_mark).count() > 1 {
        // Repeated, it groups thousands, unless this is an address or a version.
        let is_grouped = pattern!(r"^-?[0-9]{1,3}(?:[.,][0-9]{3})+$").is_match(number);
        return is_grouped.then_some(other_mark);
    }
    let could_group_thousands = found[2].len() == 3 && !number.contains(other_mark);
    (!could_group_thousands).then_some(last_mark)
}

/// How one file writes its numbers.
#[derive(Clone, Copy)]
pub struct Notation {
    decimal_comma: bool,
}

impl Notation {
    /// Whether 1,234 is a fraction is settled by the cells that can be read only one way.
    pub fn of<'a>(cells: impl Iterator<Item = &'a str>) -> Self {
        let marks: Vec<char> = cells.filter_map(decimal_mark).collect();
        Self { decimal_comma: marks.contains(&',') && !marks.contains(&'.') }
    }

    /// In base units, or else the text that stands in place of a number.
    pub fn read(self, text: &str, unit: &str) -> Result<f64, String> {
        // An instanced metric lists its instances in brackets after the total.
        let total = text.split(" (").next().unwrap_or(text);
        let digits = total.replace([' ', '\u{a0}', '\u{202f}', '\'', '%'], "");
        let has_decimal_comma = decimal_mark(&digits).map_or(self.decimal_comma, |mark| mark == ',');
        let plain = if has_decimal_comma {
            digits.replace('.', "").replace(',', ".")
        } else {
            digits.replace(',', "")
        };
        match plain.parse::<f64>().map(|value| value * scale_of(unit)) {
            Ok(value) if value.is_finite() => Ok(value),
            _ => Err(text.into()),
        }
    }
}

fn scale_of(unit: &str) -> f64 {
    let Some(found) = pattern!(r"^([KMGT])(i?)(?:byte|B\b|inst|request|sector)").captures(unit) else {
        return 1.0;
    };
    let base = if found[2].is_empty() { 1000_f64 } else { 1024.0 };
    let power = 1 + "KMGT".find(&found[1]).unwrap_or(0);
    base.powi(power as i32)
}
