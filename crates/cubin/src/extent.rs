//! A stretch of bytes, in memory or in a file. A library can be gigabytes, of which a command may want one cubin.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;

/// Any number of threads can read those of one file at once.
#[derive(Clone, Copy)]
pub enum Extent<'a> {
    /// Bytes that have been read.
    Memory(&'a [u8]),
    /// Bytes that are read when they are needed.
    File {
        /// It is read by position, so its cursor does not matter.
        file: &'a File,
        /// From the start of the file.
        start: u64,
        /// In bytes.
        size: u64,
    },
}

impl<'a> From<&'a [u8]> for Extent<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self::Memory(bytes)
    }
}

impl<'a> Extent<'a> {
    /// All of a regular file.
    pub fn of_file(file: &'a File) -> io::Result<Self> {
        Ok(Self::File { file, start: 0, size: file.metadata()?.len() })
    }

    /// In bytes.
    pub fn size(self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.len() as u64,
            Self::File { size, .. } => size,
        }
    }

    /// `None` unless all of `range` lies within it.
    pub fn part(self, range: Range<u64>) -> Option<Self> {
        let size = range.end.checked_sub(range.start).filter(|_| range.end <= self.size())?;
        Some(match self {
            Self::Memory(bytes) => Self::Memory(&bytes[range.start as usize..range.end as usize]),
            Self::File { file, start, .. } => Self::File { file, start: start + range.start, size },
        })
    }

    /// What follows its first `bytes`.
    pub fn after(self, bytes: u64) -> Option<Self> {
        self.part(bytes..self.size())
    }

    /// Its first `bytes`, or all if it has fewer.
    pub fn start(self, bytes: u64) -> Option<Cow<'a, [u8]>> {
        self.part(0..bytes.min(self.size()))?.bytes()
    }

    /// `None` if its file has been cut short, or cannot be read.
    pub fn bytes(self) -> Option<Cow<'a, [u8]>> {
        match self {
            Self::Memory(bytes) => Some(bytes.into()),
            Self::File { file, start, size } => {
                let mut bytes = vec![0; usize::try_from(size).ok()?];
                file.read_exact_at(&mut bytes, start).ok().map(|()| bytes.into())
            }
        }
    }
}

impl Read for Extent<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.start(buffer.len() as u64).ok_or(io::ErrorKind::UnexpectedEof)?;
        buffer[..bytes.len()].copy_from_slice(&bytes);
        *self = self.after(bytes.len() as u64).ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(bytes.len())
    }
}
