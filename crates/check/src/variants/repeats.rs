//! ptxas before 13 gives some kernels one of a few codes, by chance. There, one build that is not the wanted one proves nothing.

use tilespill_core::build::{Assembly, Recipe};
use tilespill_core::toolchain::ptxas::major_release;

/// After so many builds with one code, ptxas is taken to repeat itself on this input.
const ENOUGH_ALIKE: u8 = 4;
const MOST_BUILDS: u8 = 16;

/// What `build` makes of the recipe, again and again for as long as its `code` may come out otherwise.
pub fn repeated_builds<T, C: PartialEq, B: Fn(Recipe) -> Option<T>, F: Fn(&T) -> C>(
    recipe: &Recipe,
    build: B,
    code: F,
) -> impl Iterator<Item = T> + use<T, C, B, F> {
    let recipe = recipe.clone();
    let (mut first, mut varies) = (None, false);
    (0..MOST_BUILDS).map_while(move |repeat| {
        let built =
            match recipe.assembly().filter(|assembly| major_release(&assembly.ptxas.version) < Some(13)) {
                Some(assembly) if varies || repeat < ENOUGH_ALIKE => {
                    build(Recipe::Ptx(Assembly { repeat, ..assembly.clone() }))
                }
                None if repeat == 0 => build(recipe.clone()),
                _ => None,
            }?;
        varies |= *first.get_or_insert_with(|| code(&built)) != code(&built);
        Some(built)
    })
}
