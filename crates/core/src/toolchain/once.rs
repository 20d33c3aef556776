//! Tools by name, each looked for once. A failure is remembered too, so it is not paid for again.

use crate::{Result, sync::lock};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

type Search<T> = Arc<OnceLock<Result<Arc<T>>>>;

pub struct Once<T>(Mutex<BTreeMap<String, Search<T>>>);

impl<T> Default for Once<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Once<T> {
    pub fn get(&self, name: &str, find: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        // The map is not held meanwhile, so that other tools can be fetched at the same time.
        let search = Arc::clone(lock(&self.0).entry(name.into()).or_default());
        match search.get_or_init(|| find().map(Arc::new)) {
            Ok(tool) => Ok(Arc::clone(tool)),
            Err(error) => Err(error.again()),
        }
    }

    /// The version of each that has been found.
    pub fn versions(&self, version: impl Fn(&T) -> &String) -> BTreeMap<String, String> {
        let mut versions = BTreeMap::new();
        for (name, search) in lock(&self.0).iter() {
            if let Some(Ok(tool)) = search.get() {
                versions.insert(name.clone(), version(tool).clone());
            }
        }
        versions
    }
}
