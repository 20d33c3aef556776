//! The stored form of a record with figures: null in each field that is not known, its reason in
//! `unknown`, and its bounds, if it has any, in `bounds`.

use crate::Figure;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// A record that can name its figures.
pub trait HasFigures {
    /// Calls `visit` on each, under the name of its field; on one that holds others, before those.
    fn each_figure(&mut self, visit: &mut Visit<'_>);
}

pub type Visit<'a> = dyn FnMut(&str, &mut dyn AnyFigure) + 'a;

#[derive(Clone, Serialize, Deserialize)]
pub struct Bounds {
    least: Value,
    most: Value,
}

/// A [`Figure`] of any type.
pub trait AnyFigure {
    fn reason(&self) -> Option<&str>;

    fn bounds(&self) -> Option<Bounds>;

    /// Gives a reason, and perhaps bounds, to a figure that was read as a plain value or null.
    fn explain(&mut self, why: &str, bounds: Option<&Bounds>);
}

impl<T: Serialize + DeserializeOwned> AnyFigure for Figure<T> {
    fn reason(&self) -> Option<&str> {
        self.why()
    }

    fn bounds(&self) -> Option<Bounds> {
        match self {
            Self::Bounded { least, most, .. } => Some(Bounds { least: json!(least), most: json!(most) }),
            _ => None,
        }
    }

    fn explain(&mut self, why: &str, bounds: Option<&Bounds>) {
        if let Some(bounds) = bounds
            && let (Ok(least), Ok(most)) = (T::deserialize(&bounds.least), Option::deserialize(&bounds.most))
        {
            *self = Self::Bounded { least, most, why: why.into() };
        } else if !self.is_known() {
            *self = Self::unknown(why);
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Stored<T> {
    #[serde(flatten)]
    record: T,
    #[serde(default)]
    unknown: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    bounds: BTreeMap<String, Bounds>,
}

impl<T: HasFigures> Stored<T> {
    pub fn new(mut record: T) -> Self {
        let mut unknown = BTreeMap::new();
        let mut bounds = BTreeMap::new();
        record.each_figure(&mut |field, figure| {
            if let Some(why) = figure.reason() {
                unknown.insert(field.into(), why.into());
            }
            if let Some(found) = figure.bounds() {
                bounds.insert(field.into(), found);
            }
        });

        Self { record, unknown, bounds }
    }

    pub fn into_record(mut self) -> T {
        self.record.each_figure(&mut |field, figure| {
            if let Some(why) = self.unknown.get(field) {
                figure.explain(why, self.bounds.get(field));
            }
        });
        self.record
    }
}

/// For `#[serde(with)]` on a list of records.
pub mod each {
    use super::{HasFigures, Stored};
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<T: HasFigures + Clone + Serialize, S: Serializer>(
        records: &[T],
        to: S,
    ) -> Result<S::Ok, S::Error> {
        to.collect_seq(records.iter().cloned().map(Stored::new))
    }

    pub fn deserialize<'de, T: HasFigures + Deserialize<'de>, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Vec<T>, D::Error> {
        Ok(Vec::<Stored<T>>::deserialize(from)?.into_iter().map(Stored::into_record).collect())
    }
}

/// Displays each variant of an enum by the word that is stored for it.
#[macro_export]
macro_rules! display_as_stored {
    ($name:ty) => {
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    };
}
