//! The releases of ptxas that are published, and which of them a stated version stands for.

use crate::pattern;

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

/// Whether 12.8.93 is what a cubin calls 12.8, or 12.8.93.
pub fn is_of(version: &str, stated: &str) -> bool {
    version.strip_prefix(stated).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// 12.8.93 for 12.8.
pub fn last_patch(release: &str) -> Option<&'static str> {
    LAST_PATCHES.iter().map(|(version, _)| *version).find(|version| is_of(version, release))
}

/// The published version that comes closest to the one that a cubin states. Older cubins leave out the patch,
/// and a driver's JIT may state a later one than was ever published.
pub fn closest_to(stated: &str) -> Option<&str> {
    let Some(full) = pattern!(r"^([0-9]{2}\.[0-9]+)\.[0-9]+$").captures(stated) else {
        return last_patch(stated);
    };
    Some(last_patch(&full[1]).filter(|last| numbers(last) < numbers(stated)).unwrap_or(stated))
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
        assert_eq!(closest_to("11.8"), None);
    }
}
