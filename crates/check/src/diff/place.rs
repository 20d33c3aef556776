//! Where in its input a kernel lies.

use tilespill_core::Kernel;

/// The names in its path from the last to the first, through any archive.
pub fn names(kernel: &Kernel) -> impl Iterator<Item = &str> {
    kernel
        .member
        .as_deref()
        .into_iter()
        .chain(kernel.source.rsplit(['/', '!']))
        .filter(|name| !matches!(*name, "" | "."))
}

pub fn within_its_input(kernel: &Kernel) -> Option<String> {
    let path = kernel.source.strip_prefix(kernel.input.as_ref()?)?.trim_start_matches(['/', '!']);
    Some(format!("{path}!{}", kernel.member.as_deref().unwrap_or_default()))
}

/// How many of their last names two paths share, whatever their extensions.
pub fn likeness(one: &Kernel, other: &Kernel) -> usize {
    let stem = |name: &'_ str| name.rsplit_once('.').map_or(name, |(stem, _)| stem).to_owned();
    names(one).map(stem).zip(names(other).map(stem)).take_while(|(one, other)| one == other).count()
}

/// A file's identical copies are listed once. Any of them may have been something else before, so each is compared.
pub fn with_copies(mut kernels: Vec<Kernel>) -> Vec<Kernel> {
    let mut copies = Vec::new();
    for kernel in &mut kernels {
        for source in std::mem::take(&mut kernel.copies) {
            let mut copy = kernel.clone();
            copy.source = source;
            copies.push(copy);
        }
    }
    kernels.extend(copies);
    kernels
}
