//! TTIR's syntax changes between releases. This writes an older release's text as a newer one reads it.

use crate::pattern;
use regex::Captures;

type Respelling = fn(&str) -> String;

/// Each change, with the first release that has it. None alters the meaning, and none matches the new form.
const CHANGES: [([u32; 3], Respelling); 3] =
    [([3, 7, 0], barriers), ([3, 8, 0], descriptor_types), ([3, 9, 0], cache_policies)];

pub fn for_release(ttir: &str, release: [u32; 3]) -> String {
    let mut text = ttir.to_owned();
    for (since, change) in CHANGES {
        if release >= since {
            text = change(&text);
        }
    }
    text
}

fn barriers(ttir: &str) -> String {
    pattern!(r"(?m)^( *)gpu\.barrier\b").replace_all(ttir, "${1}ttg.barrier all").into_owned()
}

/// `tt.make_tensor_descriptor` writes its result's type without the name.
fn descriptor_types(ttir: &str) -> String {
    let block = pattern!(r"(!tt\.tensordesc|tt\.make_tensor_descriptor .*, )<tensor<([0-9a-zA-Z]+)>>");
    block.replace_all(ttir, "$1<$2>").into_owned()
}

/// Two keywords of loads and stores became one attribute.
fn cache_policies(ttir: &str) -> String {
    let keywords =
        pattern!(r"(?: cacheModifier = (\w+)(?: evictionPolicy = (\w+))?| evictionPolicy = (\w+))( \{)?");
    let attribute = |found: &Captures<'_>| {
        let modifier = found.get(1).map_or("none", |word| word.as_str());
        let eviction = found.get(2).or(found.get(3)).map_or("evict_normal", |word| word.as_str());
        let has_other_attributes = found.get(4).is_some();
        let end = if has_other_attributes { ", " } else { "}" };
        format!(
            " {{cachePolicy = #tt.cache_policy<cache_modifier = {modifier}, eviction_policy = {eviction}>{end}"
        )
    };
    keywords.replace_all(ttir, attribute).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As Triton 3.6 and 3.9 write the same operations.
    const OLD: &str = "\
    %x = tt.load %p, %m cacheModifier = cg evictionPolicy = evict_last {isVolatile = true} : tensor<8x!tt.ptr<f32>>
    gpu.barrier loc(#loc3)
    tt.store %p, %x evictionPolicy = evict_first : tensor<8x!tt.ptr<f32>>
    %d = tt.make_tensor_descriptor %c, [%a, %a], [%s, %t] : <f32>, <tensor<32x32xf32>>
    tt.descriptor_store %d[%z, %z], %v : !tt.tensordesc<tensor<32x32xf32>>, tensor<32x32xf32>";
    const NEW: &str = "\
    %x = tt.load %p, %m {cachePolicy = #tt.cache_policy<cache_modifier = cg, eviction_policy = evict_last>, isVolatile = true} : tensor<8x!tt.ptr<f32>>
    ttg.barrier all loc(#loc3)
    tt.store %p, %x {cachePolicy = #tt.cache_policy<cache_modifier = none, eviction_policy = evict_first>} : tensor<8x!tt.ptr<f32>>
    %d = tt.make_tensor_descriptor %c, [%a, %a], [%s, %t] : <f32>, <32x32xf32>
    tt.descriptor_store %d[%z, %z], %v : !tt.tensordesc<32x32xf32>, tensor<32x32xf32>";

    #[test]
    fn only_older_text_changes_and_only_for_a_newer_release() {
        assert_eq!(for_release(OLD, [3, 9, 0]), NEW);
        assert_eq!(for_release(NEW, [3, 9, 0]), NEW);
        assert_eq!(for_release(OLD, [3, 6, 0]), OLD);
    }
}
