//! How a variable's words are made and used, which decides what can be done about them.

use crate::blame::{Blame, Blamer};
use crate::code::usage::Usage;
use crate::code::values::{Id, reach};
use crate::counting::commonest;
use tilespill_cubin::sass::Work;
use tilespill_ptx::locations::Position;

/// The search for a next use follows this many readers of each value.
const MOST_BRANCHES: usize = 3;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Traits {
    /// Their line loads them from global memory, or converts what another has loaded.
    pub is_loaded: bool,
    /// The type of 16 bits that they were loaded as.
    pub widened_from: Option<&'static str>,
    /// They are read inside the loop round the peak, or before the peak if there is none.
    pub is_used_meanwhile: bool,
    /// The first line that reads them again after their last barrier, if an earlier line reads them too.
    pub use_after_a_barrier: Option<u32>,
    /// The first of the lines that are yet to read them.
    pub next_use: Option<u32>,
}

impl Traits {
    /// Those of a variable, from those of its words. One use by any word counts.
    pub(crate) fn of_all(words: &[Self]) -> Self {
        fn of_most<T: Ord + Default>(words: &[Traits], each: impl Fn(&Traits) -> T) -> T {
            let found = commonest(words.iter().map(each)).filter(|&(_, count)| 2 * count > words.len());
            found.map(|(value, _)| value).unwrap_or_default()
        }
        Self {
            is_loaded: of_most(words, |it| it.is_loaded),
            widened_from: of_most(words, |it| it.widened_from),
            is_used_meanwhile: words.iter().any(|it| it.is_used_meanwhile),
            use_after_a_barrier: of_most(words, |it| it.use_after_a_barrier),
            next_use: words.iter().filter_map(|it| it.next_use).min(),
        }
    }

    /// Those of one word, as seen from just after step `at`.
    pub(crate) fn of(blamer: &Blamer<'_>, id: Id, at: usize, blame: &Blame) -> Self {
        let Usage { function, values, .. } = &blamer.usage;
        let way = blamer.usage.way_from_memory(id).unwrap_or_default();
        let works = || way.iter().map(|&step| function.steps[step].work);
        let only_widens = works().all(|work| work != Work::Float);
        let widened_from = works().filter(|_| only_widens).find_map(|work| match work {
            Work::WidenF16 => Some("f16"),
            Work::WidenBf16 => Some("bf16"),
            _ => None,
        });

        let readers = values.all_readers([id]);
        let in_loop = blamer.usage.loops_round(at).next();
        let is_meanwhile = |&step: &usize| {
            in_loop.map_or(step <= at && !function.steps[step].widens(), |it| {
                function.is_in_loop(function.block_of(step), it)
            })
        };
        let line_of = |&step: &usize| Some(blamer.position_beside(step, blame.position?)?.line);
        let is_on_its_line = |step: &usize| line_of(step) == blame.position.map(|made| made.line);
        let is_another = |line: &u32| blame.position.is_some_and(|made| made.line != *line);
        let upcoming = readers.range(at + 1..).chain(readers.range(..=at).filter(|step| is_meanwhile(step)));
        // What the compiler has put off of a value's own statement still has that line, and a conversion is no use yet.
        let line_of_a_use =
            |step: &usize| line_of(step).filter(|line| is_another(line) && !function.steps[*step].widens());
        let put_off = |step: usize| match line_of_a_use(&step) {
            Some(_) => Vec::new(),
            None => Vec::from_iter(
                values.all_readers(values.results[step].clone()).into_iter().take(MOST_BRANCHES),
            ),
        };
        // A compiler may have put another line's work there.
        let mentions_it = |&line: &u32| {
            let named = blame.name.as_ref().zip(blame.position);
            named.is_none_or(|(name, made)| blamer.sources.reads(Position { line, ..made }, name))
        };
        let first_use = |steps: Vec<usize>| {
            reach(steps, put_off).iter().filter_map(line_of_a_use).min().filter(mentions_it)
        };
        let after_a_barrier = blamer
            .usage
            .last_barrier_crossed(id)
            .and_then(|it| first_use(readers.range(it..).copied().collect()));
        Self {
            is_loaded: way.last().is_some_and(|load| {
                function.steps[*load].instruction.loads_global_memory()
                    && (only_widens || is_on_its_line(load))
            }),
            widened_from,
            is_used_meanwhile: readers.iter().any(is_meanwhile),
            use_after_a_barrier: after_a_barrier
                .filter(|&line| Some(line) > first_use(readers.iter().copied().collect())),
            next_use: first_use(upcoming.copied().collect()),
        }
    }
}
