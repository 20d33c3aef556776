//! Where in its source each line of a module is from.

use crate::pattern;
use std::collections::HashMap;

/// Calls are followed through this many levels of inlining.
pub const MOST_INLINED: usize = 64;

/// A line of a source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Position {
    /// An index into the paths of the table that gave it.
    pub file: usize,
    /// From 1. It is 0 for code that belongs to no one line.
    pub line: u32,
}

/// A `.loc` directive, or the start of a function, where the last one stops holding.
pub struct Location {
    /// Its own line in the module, from 1.
    pub ptx_line: u32,
    /// The position that it states, and then those of the calls through which that was inlined.
    pub chain: Vec<Position>,
    /// Of the first of those. It is 0 if that is not known.
    pub column: u32,
}

/// The line information of a module.
#[derive(Default)]
pub struct Locations {
    /// The source files.
    pub paths: Vec<String>,
    /// The number that a `.file` directive gives each of them, if one does.
    pub numbers: Vec<Option<u32>>,
    /// In order.
    pub all: Vec<Location>,
}

impl Locations {
    /// NVIDIA's compilers give a call as `inlined_at`. LLVM before 23 gives it only in a comment, as `a.rs:1:2 @[ b.rs:3:4 ]`.
    pub fn of(ptx: &str) -> Self {
        let mut found = Self::default();
        for file in pattern!(r#"\.file\s+([0-9]{1,9})\s+"([^"\n]*)""#).captures_iter(ptx) {
            found.numbers.push(file[1].parse().ok());
            found.paths.push(unescaped(&file[2]));
        }
        // The latest directive with each file, line and column, since that is all that `inlined_at` says of a call.
        let mut latest = HashMap::<[u32; 3], usize>::new();
        // nvcc states a call only as it enters it. When it comes back to one, just the callee's name tells which.
        let mut entered = HashMap::<([u32; 3], &str), usize>::new();
        let mut of_this_asm = None;
        for (ptx_line, text) in (1..).zip(ptx.lines().map(str::trim_start)) {
            if text.starts_with("//") && text.ends_with("inline asm") {
                of_this_asm = text.contains("begin").then_some(0);
            }
            if text.starts_with('.')
                && !text.starts_with(".loc")
                && pattern!(r"\.(?:entry|func)\b").is_match(text)
            {
                found.all.push(Location { ptx_line, chain: Vec::new(), column: 0 });
                latest.clear();
                entered.clear();
            }
            let Some(directive) = text.strip_prefix(".loc") else { continue };
            let (directive, comment) = directive.split_once("//").unwrap_or((directive, ""));
            let Some(stated) = three_numbers(directive) else { continue };
            // Inside inline asm of several lines, LLVM counts on from the first as if they were lines of the source.
            of_this_asm = of_this_asm.map(|count| count + 1);
            if of_this_asm > Some(1) {
                continue;
            }
            let mut chain = Vec::from_iter(found.position(stated));
            let inlined = directive.split_once("inlined_at");
            match inlined
                .and_then(|(own, call)| Some((three_numbers(call)?, own.split_once("function_name")?.1)))
            {
                Some((call, callee)) => match latest.get(&call) {
                    Some(&index) => {
                        let known = entered.entry((call, callee)).or_insert(index);
                        if index + 1 == found.all.len() {
                            *known = index;
                        }
                        chain.extend(&found.all[*known].chain);
                    }
                    None => chain.extend(found.position(call)),
                },
                // Where nvcc has merged code of two calls, it states the helper's line alone. The latest call is the likeliest.
                None if comment.is_empty() && stated[1] > 0 => {
                    chain.extend(
                        latest
                            .get(&stated)
                            .into_iter()
                            .flat_map(|&index| found.all[index].chain.iter().skip(1)),
                    );
                }
                None => chain.extend(comment.split("@[").skip(1).filter_map(|call| found.commented(call))),
            }
            chain.truncate(MOST_INLINED);
            latest.insert(stated, found.all.len());
            found.all.push(Location { ptx_line, chain, column: stated[2] });
        }
        found
    }

    /// The index of the directive that holds at a line of the module.
    pub fn in_force_at(&self, ptx_line: u32) -> Option<usize> {
        self.all.partition_point(|location| location.ptx_line <= ptx_line).checked_sub(1)
    }

    /// Where a line of the module is from, in the innermost file that is not a library's, and its column there or 0.
    pub fn in_the_users_file(&self, ptx_line: u32) -> Option<(Position, u32)> {
        let Location { chain, column, .. } = &self.all[self.in_force_at(ptx_line)?];
        let is_the_users =
            |it: &Position| self.numbers[it.file].is_some() && !is_a_library(&self.paths[it.file]);
        let depth = chain.iter().position(is_the_users).unwrap_or(0);
        Some((*chain.get(depth)?, if depth == 0 { *column } else { 0 }))
    }

    fn position(&self, [number, line, _]: [u32; 3]) -> Option<Position> {
        Some(Position { file: self.numbers.iter().position(|&known| known == Some(number))?, line })
    }

    /// A comment names a file without the folder that it was compiled in. One with no instruction of its own has no `.file`.
    fn commented(&mut self, call: &str) -> Option<Position> {
        let is_number = |(_, number): &(&str, &str)| number.parse::<u32>().is_ok();
        let (rest, last) = call.trim_matches([' ', ']', '\r']).rsplit_once(':')?;
        // A column of 0 is left out.
        let (name, line) = rest.rsplit_once(':').filter(is_number).unwrap_or((rest, last));
        // What is not ASCII was blanked for the assembler.
        let ends_in_it = |path: &String| {
            let blanked = path.replace(|it: char| !it.is_ascii(), " ");
            [path, &blanked].iter().any(|path| {
                path.strip_suffix(name)
                    .map(str::trim_end)
                    .is_some_and(|it| it.is_empty() || it.ends_with('/'))
            })
        };
        let file = self.paths.iter().position(ends_in_it).unwrap_or_else(|| {
            self.paths.push(name.into());
            self.numbers.push(None);
            self.paths.len() - 1
        });
        Some(Position { file, line: line.parse().ok()? })
    }
}

/// Compilers write each byte of a path that is not ASCII in octal.
fn unescaped(path: &str) -> String {
    let pieces = path.split(r"\\").map(|piece| {
        let mut escapes = piece.split('\\');
        let mut bytes = Vec::from(escapes.next().unwrap_or_default());
        for escape in escapes {
            let byte = escape.get(..3).and_then(|digits| u8::from_str_radix(digits, 8).ok());
            bytes.push(byte.unwrap_or(b'\\'));
            bytes.extend(escape.bytes().skip(if byte.is_some() { 3 } else { 0 }));
        }
        String::from_utf8_lossy(&bytes).into_owned()
    });
    Vec::from_iter(pieces).join(r"\")
}

fn three_numbers(text: &str) -> Option<[u32; 3]> {
    let mut numbers = text.split([' ', '\t', ',', '\r']).filter(|word| !word.is_empty()).map(str::parse);
    Some([numbers.next()?.ok()?, numbers.next()?.ok()?, numbers.next()?.ok()?])
}

/// Whether a file belongs to a compiler or to a library that comes with one, and so is not its user's own.
pub fn is_a_library(path: &str) -> bool {
    pattern!(concat!(
        r"(?:^|/)(?:triton/(?:language|experimental|tools)|cuda/tile|_inductor/runtime|library/(?:core|alloc|std|stdarch)",
        r"|bin/\.\./(?:targets/[^/]+/)?include|cuda(?:-[0-9.]+)?/(?:targets/[^/]+/)?include|nvidia/[^/]+/include",
        r"|usr/include|include/(?:cute|cutlass|cub|thrust|c\+\+))/",
    ))
    .is_match(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chains(ptx: &str) -> Vec<String> {
        let found = Locations::of(ptx);
        let label = |it: &Position| format!("{}:{}", found.paths[it.file], it.line);
        found.all.iter().map(|it| Vec::from_iter(it.chain.iter().map(label)).join(" ")).collect()
    }

    #[test]
    fn a_call_is_the_latest_directive_with_its_position() {
        let ptx = ".loc 1 17 5\n.loc 2 5 1, function_name $L0, inlined_at 1 17 5\n.loc 1 20 5\n\
                   .loc 2 5 1, function_name $L0, inlined_at 1 20 5\n.loc 2 9 3, function_name $L1, inlined_at 2 5 1\n\
                   .local .b8 depot[8];\n.file 1 \"k.cu\"\n.file 2 \"h.h\", 1, 2\n";
        assert_eq!(
            chains(ptx),
            ["k.cu:17", "h.h:5 k.cu:17", "k.cu:20", "h.h:5 k.cu:20", "h.h:9 h.h:5 k.cu:20"]
        );
    }

    #[test]
    fn a_comment_gives_the_calls_and_inline_asm_keeps_its_first_line() {
        let ptx = ".loc 2 3 9 // lib.py:3:9 @[ mid.py:7 @[ k.py:12:4 ] ]\r\n// begin inline asm\n.loc 1 30 0\n.loc 1 31 0\n\
                   // end inline asm\n.loc 1 32 0\n.file 1 \"/a/k.py\"\n.file 2 \"/b/lib.py\"\n";
        assert_eq!(chains(ptx), ["/b/lib.py:3 mid.py:7 /a/k.py:12", "/a/k.py:30", "/a/k.py:32"]);
    }

    #[test]
    fn a_users_own_include_folder_is_no_library() {
        for path in [
            "/usr/local/cuda-13.0/bin/../targets/x86_64-linux/include/cuda_fp16.hpp",
            "/v/triton/language/standard.py",
        ] {
            assert!(is_a_library(path), "{path}");
        }
        for path in [
            "/home/a/flash/include/softmax.h",
            "ggml/src/ggml-cuda/include/mma.cuh",
            "fla/ops/triton/chunk.py",
        ] {
            assert!(!is_a_library(path), "{path}");
        }
    }
}
