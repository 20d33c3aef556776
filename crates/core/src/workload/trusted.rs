//! A cubin whose results count as right, and how it is launched.

use super::{argument::Argument, shape::Shape};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

/// It works on the workload's buffers. What it does not state is as for the kernel that is checked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self", deny_unknown_fields, expecting = "a file's name, or an object with `file`")]
pub struct TrustedCubin {
    pub file: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Vec<Argument>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub launch: Option<Shape>,
}

/// A bare name stands for the object that has only `file`. An untagged enum would hide what is wrong in an object.
impl<'de> Deserialize<'de> for TrustedCubin {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(file) => Ok(Self { file, arguments: None, launch: None }),
            object => Self::deserialize(object).map_err(serde::de::Error::custom),
        }
    }
}

/// The bare name is written wherever it says all, since a stored workload is known by the hash of its text.
impl Serialize for TrustedCubin {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self { file, arguments: None, launch: None } => file.serialize(serializer),
            _ => Self::serialize(self, serializer),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::workload::{Workload, buffer::Reference};
    use serde_json::{Value, json};

    fn with_reference(cubin: &Value) -> Result<Workload, String> {
        let expect = json!({"reference": {"cubin": cubin}, "tolerance": 0});
        let workload = json!({
            "buffers": [{"name": "y", "element": "f32", "shape": [4], "role": "write", "expect": expect}],
            "arguments": [{"size": 8, "fields": [{"pointer": {"buffer": "y"}}]}],
            "launch": {"grid": [1, 1, 1], "block": [1, 1, 1]},
        });
        Workload::parse(&workload.to_string())
    }

    fn as_its_reference_runs(cubin: &Value) -> Workload {
        let workload = with_reference(cubin).unwrap();
        let Reference::Cubin(trusted) = &workload.buffers[0].expect.as_ref().unwrap().reference else {
            panic!("{cubin} is no cubin");
        };
        workload.for_trusted(trusted)
    }

    #[test]
    fn a_bare_name_is_stored_as_one() {
        for cubin in [json!("k.cubin"), json!({"file": "k.cubin"})] {
            let stored = serde_json::to_value(with_reference(&cubin).unwrap()).unwrap();
            assert_eq!(stored["buffers"][0]["expect"]["reference"], json!({"cubin": "k.cubin"}));
        }
    }

    #[test]
    fn a_reference_keeps_what_it_does_not_state() {
        let launch = json!({"grid": [1, 1, 1], "block": [128, 1, 1]});
        let wider = as_its_reference_runs(&json!({"file": "k.cubin", "launch": launch}));
        assert_eq!((wider.launch.block[0], wider.fits(&[8])), (128, Ok(())));

        let arguments = json!([{"size": 8, "fields": []}, {"size": 4, "fields": []}]);
        let longer = as_its_reference_runs(&json!({"file": "k.cubin", "arguments": arguments}));
        assert_eq!((longer.launch.block[0], longer.fits(&[8, 4])), (1, Ok(())));
        assert_eq!(longer.files(), ["k.cubin"]);
        assert_eq!(Workload::parse(&serde_json::to_string(&longer).unwrap()), Ok(longer));
    }

    #[test]
    fn its_arguments_and_launch_keep_the_rules_of_any_other() {
        let stray = json!([{"size": 8, "fields": [{"pointer": {"buffer": "z"}}]}]);
        let empty = json!({"grid": [0, 1, 1], "block": [1, 1, 1]});
        let mistakes = [
            (
                json!({"file": "k", "arguments": stray}),
                "buffer `y`: its reference: argument 0: there is no buffer `z`",
            ),
            (json!({"file": "k", "launch": empty}), "its reference: a side of its launch is 0"),
            (json!({"file": "k", "lanch": empty}), "unknown field `lanch`"),
            (json!({}), "missing field `file`"),
            (json!(7), "expected a file's name, or an object with `file`"),
        ];
        for (cubin, said) in mistakes {
            let problem = with_reference(&cubin).unwrap_err();
            assert!(problem.contains(said), "{problem}");
        }
    }
}
