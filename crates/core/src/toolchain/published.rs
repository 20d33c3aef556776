//! The releases of ptxas that are published, and which of them a stated version stands for.

/// The last patch of each release that gets no more, and the newest PTX that it reads.
const LAST_PATCHES: [(&str, &str); 10] = [
    ("12.0.140", "8.0"),
    ("12.1.105", "8.1"),
    ("12.2.140", "8.2"),
    ("12.3.107", "8.3"),
    ("12.4.131", "8.4"),
    ("12.5.82", "8.5"),
    ("12.6.85", "8.5"),
    ("12.8.93", "8.7"),
    ("12.9.86", "8.8"),
    ("13.0.88", "9.0"),
];

/// Oldest first.
const PUBLISHED: [&str; 37] = [
    "11.7.99", "11.8.89", "12.0.76", "12.0.140", "12.1.66", "12.1.105", "12.2.91", "12.2.128", "12.2.140",
    "12.3.52", "12.3.103", "12.3.107", "12.4.99", "12.4.131", "12.5.40", "12.5.82", "12.6.20", "12.6.68",
    "12.6.77", "12.6.85", "12.8.61", "12.8.93", "12.9.41", "12.9.86", "13.0.48", "13.0.88", "13.1.80",
    "13.1.115", "13.2.51", "13.2.78", "13.2.86", "13.3.33", "13.3.73", "13.4.59", "13.4.92", "13.5.37",
    "13.5.79",
];

/// Packages of a release of CUDA that bear another number than its ptxas: the package, the release and that number.
const NUMBERED_APART: [(&str, &str, &str); 4] = [
    ("nvidia-cuda-nvcc", "13.5.79", "13.5.79.post1"),
    ("nvidia-cuda-nvdisasm", "13.5.79", "13.5.76"),
    ("nvidia-cuda-profiler-api", "13.5.79", "13.5.76"),
    ("nvidia-cuda-runtime", "13.5.79", "13.5.76"),
];

/// A package of this release, as pip takes it.
pub fn pin(package: &str, release: &str) -> String {
    let apart = NUMBERED_APART.iter().find(|it| (it.0, it.1) == (package, release));
    format!("{package}=={}", apart.map_or(release, |it| it.2))
}

/// Whether 12.8.93 is what a cubin calls 12.8, or 12.8.93.
pub fn is_of(version: &str, stated: &str) -> bool {
    version.strip_prefix(stated).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// 12.8.93 for 12.8.
pub fn last_patch(release: &str) -> Option<&'static str> {
    LAST_PATCHES.iter().map(|(version, _)| *version).find(|version| is_of(version, release))
}

/// The published version that comes closest to the one that a cubin or a banner states. Older cubins leave out the patch, and a
/// driver's JIT or a compiler's own copy may be of one that was never published. One newer than all is taken at its word.
pub fn closest_to(stated: &str) -> Option<&str> {
    let (release, patch) = match numbers(stated)[..] {
        [major, minor] => ([major, minor], u32::MAX),
        [major, minor, patch, ..] => ([major, minor], patch),
        _ => return None,
    };
    // An earlier release may not read its PTX.
    let is_no_earlier = |version: &&str| numbers(version)[..2] >= release[..];
    let Some(next) = PUBLISHED.into_iter().find(is_no_earlier) else {
        return (patch < u32::MAX).then_some(stated);
    };
    let of_its_release = PUBLISHED.into_iter().filter(|version| numbers(version)[..2] == release);
    of_its_release.min_by_key(|version| numbers(version)[2].abs_diff(patch)).or(Some(next))
}

/// The last version whose newest PTX is this one.
pub fn reading_up_to(ptx_version: &str) -> Option<&'static str> {
    LAST_PATCHES.iter().rfind(|(_, newest)| *newest == ptx_version).map(|(version, _)| *version)
}

/// For sorting.
pub fn numbers(version: &str) -> Vec<u32> {
    version.split('.').filter_map(|number| number.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stated_version_leads_to_one_that_can_be_fetched() {
        assert_eq!(closest_to("12.8"), Some("12.8.93"));
        assert_eq!(closest_to("13.0.48"), Some("13.0.48"));
        assert_eq!(closest_to("13.4.59"), Some("13.4.59"));
        // The JIT of driver 580.178.
        assert_eq!(closest_to("13.0.100"), Some("13.0.88"));
        // CuTe DSL's own, and a release that only drivers had.
        assert_eq!(closest_to("12.9.83"), Some("12.9.86"));
        assert_eq!(closest_to("12.7.33"), Some("12.8.61"));
        assert_eq!(closest_to("11.8"), Some("11.8.89"));
        assert_eq!(closest_to("14.0.11"), Some("14.0.11"));
        assert_eq!(closest_to("latest"), None);
    }
}
