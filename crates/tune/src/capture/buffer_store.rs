//! The recorded buffers on disk. Content that several recordings share is stored and counted once.

use std::collections::HashMap;
use tilespill_core::Result;
use tilespill_store::{BUFFER, Folder};

#[derive(Default)]
pub struct BufferStore {
    /// By artifact.
    held: HashMap<String, Held>,
}

struct Held {
    bytes: u64,
    users: usize,
}

impl BufferStore {
    pub fn keep(&mut self, content: &[u8], folder: &Folder) -> Result<String> {
        let name = folder.artifacts().keep(content, BUFFER)?;
        self.held.entry(name.clone()).or_insert(Held { bytes: content.len() as u64, users: 0 }).users += 1;
        Ok(name)
    }

    /// Undoes one [`Self::keep`] of each.
    pub fn release(&mut self, files: &[String], folder: &Folder) {
        for name in files {
            let Some(held) = self.held.get_mut(name) else { continue };
            held.users -= 1;
            if held.users == 0 {
                self.held.remove(name);
                // A file that stays behind costs only its room.
                let _ = std::fs::remove_file(folder.root.join(name));
            }
        }
    }

    /// What it would take on disk once these were released.
    pub fn bytes_without(&self, files: &[String]) -> u64 {
        let releases = |name: &String| files.iter().filter(|released| *released == name).count();
        self.held.iter().filter(|(name, held)| held.users > releases(name)).map(|(_, held)| held.bytes).sum()
    }
}
