//! C++ and Rust signatures cut down to the name in them.

use std::borrow::Cow;

/// `text` without return type, parameters and generic arguments, if it is a signature or a path.
///
/// Anything else, such as `load (cold)`, stays as it is.
pub fn without_signature(text: &str) -> Cow<'_, str> {
    if !text.contains(['(', '<', '[', '{']) {
        return text.into();
    }
    let bare = text.split(" [with ").next().unwrap_or(text).replace("(anonymous namespace)::", "");
    let bare = bare.replace("{anonymous}::", "");
    cpp_function(&bare).or_else(|| rust_path(&bare)).map_or(text.into(), Cow::from)
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The qualified name before the parameter list.
fn cpp_function(text: &str) -> Option<String> {
    let mut name = String::new();
    let mut has_return_type = false;
    let mut rest = text;
    loop {
        let c = rest.chars().next()?;
        if name.rsplit("::").next() == Some("operator") && !is_word(c) {
            let symbol = if rest.starts_with("()") { 2 } else { rest.find('(')? };
            return Some(name + &rest[..symbol]);
        }
        match c {
            '(' if !name.is_empty() && !rest.starts_with("(*") => break,
            '<' => {
                rest = after_group(rest)?;
                continue;
            }
            ' ' | '*' | '&' | '(' => {
                has_return_type = true;
                name.clear();
            }
            _ if is_word(c) || c == ':' || c == '~' => name.push(c),
            _ => return None,
        }
        rest = &rest[c.len_utf8()..];
    }
    let is_lambda = rest.contains("::<lambda") || rest.contains("(anonymous class)");
    (has_return_type || name.contains("::")).then(|| name + if is_lambda { "::lambda" } else { "" })
}

/// `<a::T<U> as b::Trait>::f<V>` becomes `a::T::f`.
fn rust_path(text: &str) -> Option<String> {
    let mut path = String::new();
    let mut rest = text;
    if let Some(inside) = text.strip_prefix('<') {
        rest = after_group(text)?;
        let own_type = &inside[..inside.len() - rest.len() - 1];
        let own_type = own_type.split(" as ").next()?.split('<').next()?;
        path.push_str(own_type.trim_start_matches("&mut ").trim_start_matches('&'));
    }
    while let Some(at) = rest.find('<') {
        path.push_str(rest[..at].trim_end_matches("::"));
        let after = after_group(&rest[at..])?;
        if let Some((_, own_type)) = rest[at..rest.len() - after.len() - 1]
            .strip_prefix("<impl ")
            .map(|inside| inside.split_once(" for ").unwrap_or(("", inside)))
        {
            path.push_str("::");
            path.push_str(own_type.split('<').next()?.rsplit("::").next()?);
        }
        rest = after;
    }
    path.push_str(rest);
    (path.contains("::") && !path.contains(' ')).then_some(path)
}

/// What follows the `<...>` that `text` starts with.
fn after_group(text: &str) -> Option<&str> {
    let mut depth = 0usize;
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'<' => depth += 1,
            b'>' if !text[..at].ends_with('-') => depth -= 1,
            _ => {}
        }
        if depth == 0 {
            return text.get(at + 1..);
        }
    }
    None
}

/// The last `count` parts of the `::` path that `text` starts with, and whatever words follow it.
pub fn last_parts(text: &str, count: usize) -> &str {
    let path = text.split([' ', '<', '(']).next().unwrap_or(text);
    let cut = path.rmatch_indices("::").nth(count.saturating_sub(1));
    cut.map_or(text, |(at, _)| &text[at + 2..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signatures_keep_their_name() {
        for (signature, name) in [
            ("virtual bool a::B::Proc(const std::shared_ptr<c::D>&)", "a::B::Proc"),
            ("cv::Mat& cv::Mat::setTo(cv::InputArray, cv::InputArray)", "cv::Mat::setTo"),
            ("std::map<int, int> f(int) const", "f"),
            ("void (* cv::getConvertFunc(int, int))(const uchar*, size_t)", "cv::getConvertFunc"),
            (
                "void cv::{anonymous}::Loop<T>::operator()(const R&) const [with T = A<char>]",
                "cv::Loop::operator()",
            ),
            ("bool a::operator<(A, A)", "a::operator<"),
            ("a::B::~B()", "a::B::~B"),
            ("a::run()::<lambda(int)>", "a::run::lambda"),
            ("app::Map<K, [u8]>::get", "app::Map::get"),
            ("<app::Grid<f32> as core::ops::Add<fn() -> u8>>::add", "app::Grid::add"),
            ("app::io::<impl std::io::Read for app::Tape<T>>::read", "app::io::Tape::read"),
        ] {
            assert_eq!(without_signature(signature), name);
        }
    }

    #[test]
    fn other_names_stay() {
        for name in ["load (cold)", "decode(jpeg)", "a < b", "Map<K, V>", "", "<", "点 x", "a::b c"]
        {
            assert_eq!(without_signature(name), name);
        }
    }
}
