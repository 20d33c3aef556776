//! What a fetched tool has said of itself. Asking again would take longer than all the rest of a command whose builds are cached.
//!
//! A tool of the user's is asked every time, since it may be a script that leads to another release tomorrow.

use super::cache::Cache;
use crate::files;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Where one answer is kept: in the tool's own folder, so that it goes when the tool does.
pub struct Answer(Option<PathBuf>);

impl Answer {
    /// To `question`, about a program or a folder as it is now. `question` must hold all else that the answer depends on.
    pub fn about(subject: &Path, question: &str, cache: &Cache) -> Self {
        let file = || {
            let tools = cache.tools_folder();
            let within = subject.strip_prefix(&tools).ok()?;
            let program = subject.metadata().ok()?;
            let state = program.is_file().then(|| (program.size(), program.mtime(), program.mode()));
            let key = files::short_digest(&[format!("{within:?} {state:?} {question}").as_bytes()]);
            Some(tools.join(within.iter().next()?).join(format!(".answer-{key}.json")))
        };
        Self(file())
    }

    pub fn recall<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&std::fs::read(self.0.as_ref()?).ok()?).ok()
    }

    /// If it cannot be kept, the tool is asked again next time.
    pub fn keep(&self, answer: &impl Serialize) {
        if let Some(file) = &self.0 {
            let _ = files::write(file, files::json_line(answer));
        }
    }

    /// False for a tool that was not fetched.
    pub fn can_be_kept(&self) -> bool {
        self.0.is_some()
    }
}
