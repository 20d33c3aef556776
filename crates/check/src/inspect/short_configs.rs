//! Configs as tables show them: without what all builds of a name agree in.

use std::collections::HashMap;
use tilespill_core::{Kernel, triton_cache::config::Config};

/// What the configs of each name have in common.
#[derive(Default)]
pub struct ShortConfigs(HashMap<String, Config>);

impl ShortConfigs {
    pub fn among<'a>(kernels: impl IntoIterator<Item = &'a Kernel>) -> Self {
        let mut by_name = HashMap::<&str, Vec<&Config>>::new();
        for kernel in kernels.into_iter().filter(|kernel| kernel.config.is_some()) {
            by_name.entry(&kernel.name).or_default().extend(&kernel.config);
        }
        Self(
            by_name
                .into_iter()
                .map(|(name, configs)| (name.into(), Config::common_to(configs.into_iter())))
                .collect(),
        )
    }

    pub fn of(&self, kernel: &Kernel) -> Option<String> {
        Some(kernel.config.as_ref()?.without(self.0.get(&kernel.name)?).to_string())
    }

    /// For each, whether it has a config that no other of its name and GPU has. Then its file need not be named,
    /// which in a cache is a hash.
    pub fn tell_apart<'a>(&self, kernels: impl IntoIterator<Item = &'a Kernel>) -> Vec<bool> {
        let labels: Vec<_> =
            kernels.into_iter().map(|kernel| (&kernel.name, kernel.arch, self.of(kernel))).collect();
        let mut uses = HashMap::<_, usize>::new();
        for label in labels.iter().filter(|(_, _, config)| config.is_some()) {
            *uses.entry(label).or_default() += 1;
        }
        labels.iter().map(|label @ (_, _, config)| config.is_some() && uses[label] == 1).collect()
    }
}
