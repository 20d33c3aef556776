//! What threads share: locks that outlive a panic, and tools that are looked for once.

use crate::Result;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

/// Locks a mutex whose data stays valid even if another thread panicked.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

type Lookup<T> = Arc<OnceLock<Result<Arc<T>>>>;

pub struct Once<T>(Mutex<BTreeMap<String, Lookup<T>>>);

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
