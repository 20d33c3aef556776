//! How the library tells of its progress. It never prints; the command line listens, and does.

pub trait Listener: Sync {
    fn note(&self, message: &str);

    fn warn(&self, message: &str);

    /// Some work begins, of this many steps if that is known. It ends when the result is dropped.
    fn begin(&self, activity: &str, steps: Option<usize>) -> Box<dyn Progress>;
}

pub trait Progress: Sync {
    fn advance(&self, steps: usize);

    /// The work has turned out longer.
    fn extend(&self, steps: usize);
}

/// Hears everything, and does nothing.
pub struct Silent;

impl Listener for Silent {
    fn note(&self, _: &str) {}

    fn warn(&self, _: &str) {}

    fn begin(&self, _: &str, _: Option<usize>) -> Box<dyn Progress> {
        Box::new(Self)
    }
}

impl Progress for Silent {
    fn advance(&self, _: usize) {}

    fn extend(&self, _: usize) {}
}
