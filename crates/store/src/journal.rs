//! JSON Lines files that grow a line at a time, so that a killed run loses at most half a line.

use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::path::Path;
use tilespill_core::{Error, Result, error::At, files};

/// Gives each record of `path` to `take`; none if there is no such file.
pub fn read<T: DeserializeOwned>(path: &Path, mut take: impl FnMut(T)) -> Result<()> {
    let mut reader = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        opened => BufReader::new(opened.at("read", path)?),
    };
    let mut line = Vec::new();
    for number in 1.. {
        line.clear();
        if reader.read_until(b'\n', &mut line).at("read", path)? == 0 {
            break;
        }
        let text = files::decode(&line);
        match serde_json::from_str(&text) {
            Ok(record) => take(record),
            // A last line with no end was being written when the run stopped.
            Err(_) if text.trim().is_empty() || !line.ends_with(b"\n") => {}
            Err(error) => {
                let place = format!("{}:{number}", path.display());
                let fix = "remove that line and run the same sweep again to remake it";
                return Err(Error::input(place, format!("the line is damaged ({error})"), fix));
            }
        }
    }
    Ok(())
}

pub fn rewrite<T: Serialize>(path: &Path, records: impl IntoIterator<Item = T>) -> Result<()> {
    let text: String = records.into_iter().map(|record| files::json_line(&record)).collect();
    files::write(path, text)
}

/// Adds a record. If it does not fit on the disk, the file is left as it was.
pub fn append(path: &Path, record: &impl Serialize) -> Result<()> {
    let mut file = File::options().create(true).append(true).open(path).at("write", path)?;
    let length = file.metadata().at("write", path)?.len();
    let written = file.write_all(files::json_line(record).as_bytes());
    if written.is_err() {
        let _ = file.set_len(length);
    }
    written.at("write", path)
}
