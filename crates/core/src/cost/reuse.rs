//! How much of its frame a thread touches before it loads a spilled word again. That, and not the size of the
//! frame, is what has to fit a cache.

use std::collections::VecDeque;
use tilespill_cubin::{Body, Space, flow::Flow, sass::Access};

/// A word that lies further back than this has left every cache.
const MOST_WORDS: usize = 4096;

/// The mean over the loads in loops. `None` if there are none, or if an array with unknown places is among them.
pub fn bytes(body: &Body<'_>, flow: &Flow) -> Option<u32> {
    let is_in_a_loop = |access: &&Access| access.space == Space::Local && flow.depth_at(access.offset) > 0;
    if body.other_local_accesses().iter().any(|access| is_in_a_loop(&access)) {
        return None;
    }
    let mut uses = Vec::new();
    for spill in body.spills.as_ref().ok()?.iter().filter(is_in_a_loop) {
        let first = body.code.at(spill.offset)?.displacement() / 4;
        uses.extend(
            (first..first + spill.bytes.div_ceil(4)).map(|word| Use { word, is_a_load: !spill.stores }),
        );
    }
    mean_distance(&uses).map(|words| 4 * words as u32)
}

struct Use {
    word: u32,
    is_a_load: bool,
}

/// In distinct words, the loaded one included, when `uses` repeat for ever.
fn mean_distance(uses: &[Use]) -> Option<usize> {
    let mut latest_first = VecDeque::new();
    let mut touch = |word: u32| {
        let place = latest_first.iter().position(|&other| other == word);
        latest_first.remove(place.unwrap_or(MOST_WORDS - 1));
        latest_first.push_front(word);
        place.map_or(MOST_WORDS, |place| place + 1)
    };
    // The first trip only sets the order.
    for used in uses {
        touch(used.word);
    }
    let (mut total, mut loads) = (0, 0);
    for used in uses {
        let distance = touch(used.word);
        if used.is_a_load {
            total += distance;
            loads += 1;
        }
    }
    total.checked_div(loads)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A lower-case letter loads its word, and a capital stores it.
    fn distance(trip: &str) -> Option<usize> {
        let of_letter =
            |letter: char| Use { word: letter.to_ascii_lowercase().into(), is_a_load: letter.is_lowercase() };
        mean_distance(&Vec::from_iter(trip.chars().map(of_letter)))
    }

    #[test]
    fn a_word_that_is_loaded_soon_after_its_store_is_near() {
        assert_eq!(distance("aAbBcCdD"), Some(4));
        assert_eq!(distance("AaBbCcDd"), Some(1));
        assert_eq!(distance("ABabCDcd"), Some(2));
        assert_eq!(distance("ABCD"), None);
    }
}
