//! The programs that the tests also build as a user's release build, with no other dependency.

mod blocks;
mod plain;

fn main() {
    plain::run(|_| None);
}
