//! The macros and the attribute, with the feature off and on.

mod accepted;
mod feature_off;
mod fixture;
mod other_attributes;
mod rejected;
