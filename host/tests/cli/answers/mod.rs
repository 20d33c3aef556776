//! Inputs of the kinds that people really have, each with its right answer.
