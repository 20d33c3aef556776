//! The content-addressed cache of compiler outputs.
//!
//! An entry is one file: a checksum line, a line of JSON, and the output's bytes.

use crate::{Result, files, sync::lock};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::path::PathBuf;
use std::sync::Mutex;

/// A thread that wants an entry which another is making waits for it. Keys share locks by first byte.
static MAKING: [Mutex<()>; 256] = [const { Mutex::new(()) }; 256];

pub struct Store {
    root: PathBuf,
}

impl Store {
    pub fn new(root: PathBuf) -> Self {
        Self { root }
    }

    /// The entry for `key`, made by `make` if it is missing or damaged. `key` must hold everything
    /// that the result depends on. An error from `make` is not stored.
    pub fn get_or<T: Serialize + DeserializeOwned, E: From<crate::Error>>(
        &self,
        key: &[&[u8]],
        make: impl FnOnce() -> Result<(T, Vec<u8>), E>,
    ) -> Result<(T, Vec<u8>), E> {
        let key = files::digest(key);
        let (first_byte, rest) = key.split_at(2);
        let path = self.root.join(first_byte).join(rest);
        let _making = lock(&MAKING[usize::from_str_radix(first_byte, 16).expect("a digest is hex")]);
        if let Ok(entry) = std::fs::read(&path)
            && let Some(found) = decode(&key, &entry)
        {
            return Ok(found);
        }
        let (facts, bytes) = make()?;
        let body = [files::json_line(&facts).as_bytes(), &bytes].concat();
        files::write(&path, [checksum(&key, &body).as_bytes(), b"\n", &body].concat())?;
        Ok((facts, bytes))
    }
}

fn checksum(key: &str, body: &[u8]) -> String {
    files::digest(&[key.as_bytes(), body])
}

fn split_line(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let end = bytes.iter().position(|&byte| byte == b'\n')?;
    Some((&bytes[..end], &bytes[end + 1..]))
}

fn decode<T: DeserializeOwned>(key: &str, entry: &[u8]) -> Option<(T, Vec<u8>)> {
    let (stated_checksum, body) = split_line(entry)?;
    if stated_checksum != checksum(key, body).as_bytes() {
        return None;
    }
    let (facts, bytes) = split_line(body)?;
    Some((serde_json::from_slice(facts).ok()?, bytes.to_vec()))
}
