//! The resource report of `ptxas -v` and of the driver's verbose JIT log, however it was captured.

use crate::base::text::pattern;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use tilespill_ptx::Arch;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    pub stack_bytes: u32,
    pub spill_store_bytes: u32,
    pub spill_load_bytes: u32,
}

/// Something that ptxas remarked on, with exit status 0.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notice {
    /// Such as C7510, where it has one.
    pub code: Option<String>,
    pub text: String,
}

/// One compilation of one entry.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reported {
    pub name: String,
    pub target: Option<Arch>,
    pub registers: Option<u32>,
    pub barriers: Option<u32>,
    pub shared_bytes: u32,
    /// Absent before sm_20, and where the log is cut.
    pub frame: Option<Frame>,
    pub callees: Vec<(String, Frame)>,
    pub notices: Vec<Notice>,
}

/// The state of one compiler's output. MSBuild interleaves several, each behind its own number.
#[derive(Default)]
struct Stream {
    entry: Option<usize>,
    /// The function whose frame the next line gives.
    function: Option<String>,
    /// Notices come before the entry that they name.
    notices: HashMap<String, Vec<Notice>>,
}

/// `text` without terminal colours.
pub fn without_colour(text: &str) -> std::borrow::Cow<'_, str> {
    pattern!(r"\x1b\[[0-9;?]*[A-Za-z]").replace_all(text, "")
}

pub fn parse(log: &str) -> Vec<Reported> {
    let (mut entries, mut streams) = (Vec::<Reported>::new(), HashMap::<String, Stream>::new());
    for line in without_colour(log).split(['\n', '\r']) {
        let job = pattern!(r"(?:^|\s)([0-9]+(?::[0-9]+)?)>")
            .captures(line)
            .map_or(String::new(), |found| found[1].into());
        let stream = streams.entry(job).or_default();
        let number = |found: Option<regex::Match<'_>>| found?.as_str().parse::<u32>().ok();
        if let Some(found) =
            pattern!(r"Compiling entry function ['‘]([^'’]+)['’](?: for ['‘](\w+))?").captures(line)
        {
            let notices = stream.notices.remove(&found[1]).unwrap_or_default();
            let target = found.get(2).and_then(|target| target.as_str().parse().ok());
            (stream.entry, stream.function) = (Some(entries.len()), None);
            entries.push(Reported { name: found[1].into(), target, notices, ..Reported::default() });
        } else if let Some(found) = pattern!(r"Function properties for '?([^\s']+)").captures(line) {
            stream.function = Some(found[1].into());
        } else if let Some(found) = pattern!(
            r"([0-9]+) bytes stack frame, (-?[0-9]+) bytes spill stores, (-?[0-9]+) bytes spill loads"
        )
        .captures(line)
        {
            let [Some(stack_bytes), Some(spill_store_bytes), Some(spill_load_bytes)] =
                [1, 2, 3].map(|at| number(found.get(at)))
            else {
                continue;
            };
            let frame = Frame { stack_bytes, spill_store_bytes, spill_load_bytes };
            match (stream.entry.map(|index| &mut entries[index]), stream.function.take()) {
                (Some(entry), Some(function)) if function != entry.name => {
                    entry.callees.push((function, frame))
                }
                (Some(entry), _) => entry.frame = entry.frame.or(Some(frame)),
                (None, _) => {}
            }
        } else if let Some(found) = pattern!(r"Used ([0-9]+) registers").captures(line) {
            let Some(entry) =
                stream.entry.map(|index| &mut entries[index]).filter(|entry| entry.registers.is_none())
            else {
                continue;
            };
            entry.registers = number(found.get(1));
            entry.barriers =
                pattern!(r"used ([0-9]+) barriers").captures(line).and_then(|found| number(found.get(1)));
            // Old releases write the user's bytes and their own as a sum.
            if let Some(found) = pattern!(r"([0-9]+)(?:\+([0-9]+))? bytes smem").captures(line) {
                entry.shared_bytes =
                    number(found.get(1)).unwrap_or(0).saturating_add(number(found.get(2)).unwrap_or(0));
            }
        } else if let Some((function, notice)) = notice(line) {
            match stream.entry.map(|index| &mut entries[index]) {
                Some(entry)
                    if function.is_none_or(|function| function == entry.name)
                        && entry.registers.is_none() =>
                {
                    entry.notices.push(notice);
                }
                _ => stream.notices.entry(function.unwrap_or_default().into()).or_default().push(notice),
            }
        }
    }
    // What named no entry that followed it belongs to the last one of that name, or to the very last.
    for stream in streams.into_values() {
        let mut left: Vec<_> = stream.notices.into_iter().collect();
        left.sort_by(|a, b| a.0.cmp(&b.0));
        for (function, notices) in left {
            if let Some(index) = entries.iter().rposition(|entry| entry.name == function).or(stream.entry) {
                entries[index].notices.extend(notices);
            }
        }
    }
    entries
}

fn notice(line: &str) -> Option<(Option<&str>, Notice)> {
    let found = pattern!(r"ptxas\b.*?\b(info|warning)\s*:\s*(?:\((C[0-9]+)\)\s*)?(.*\S)").captures(line)?;
    let (code, text) = (found.get(2).map(|code| code.as_str().to_owned()), found.get(3)?.as_str());
    let function =
        pattern!(r"(?:function|entry) '?([^\s']+)").captures_iter(text).last().and_then(|found| found.get(1));
    (code.is_some() || &found[1] == "warning")
        .then(|| (function.map(|name| name.as_str()), Notice { code, text: text.into() }))
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOG: &str = "ptxas info    : (C7510) Potential Performance Loss: serialized in the function 'k'
ptxas info    : Compiling entry function 'k' for 'sm_90a'
ptxas info    : Function properties for k
    24 bytes stack frame, 8 bytes spill stores, 4 bytes spill loads
ptxas info    : Used 40 registers, used 1 barriers, 24 bytes cumulative stack size, 512 bytes smem
ptxas info    : Function properties for walk
ptxas         .     16 bytes stack frame, 12 bytes spill stores, 12 bytes spill loads
";

    #[test]
    fn a_callee_after_the_used_line_is_not_the_entry() {
        let [entry] = &parse(LOG)[..] else { panic!() };
        assert_eq!((entry.registers, entry.barriers, entry.shared_bytes), (Some(40), Some(1), 512));
        assert_eq!(entry.frame, Some(Frame { stack_bytes: 24, spill_store_bytes: 8, spill_load_bytes: 4 }));
        assert_eq!((entry.callees[0].0.as_str(), entry.callees[0].1.spill_store_bytes), ("walk", 12));
        assert_eq!(entry.notices[0].code.as_deref(), Some("C7510"));
    }

    #[test]
    fn build_tools_decorations_change_nothing() {
        for (before, after) in
            [("  3>", "\r"), ("[12/80] ", ""), ("2026-01-02T03:04:05.678Z ", ""), ("\x1b[1;32m", "\x1b[0m")]
        {
            let decorated: String = LOG.lines().map(|line| format!("{before}{line}{after}\n")).collect();
            assert_eq!(parse(&decorated), parse(LOG), "{before}");
        }
    }

    #[test]
    fn interleaved_projects_stay_apart() {
        let mixed: String =
            LOG.lines().map(|line| format!("1>{line}\n2>{}\n", line.replace("40 reg", "64 reg"))).collect();
        let entries = parse(&mixed);
        assert_eq!(entries.iter().map(|entry| entry.registers.unwrap()).collect::<Vec<_>>(), [40, 64]);
        assert!(entries.iter().all(|entry| entry.callees.len() == 1 && entry.notices.len() == 1));
    }

    #[test]
    fn the_oldest_wording_has_no_frame() {
        let log = "ptxas info : Compiling entry function '_Z1kv'\nptxas info : Used 9 registers, 8+0 bytes lmem, 44+16 bytes smem";
        let [entry] = &parse(log)[..] else { panic!() };
        assert_eq!(
            (entry.registers, entry.shared_bytes, entry.frame, entry.target),
            (Some(9), 60, None, None)
        );
    }
}
