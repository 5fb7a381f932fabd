//! Puts the files of `page/` and the data together.

use std::io::{self, Write};

use profiler_analysis::Result;

use super::shape::Data;

const SKELETON: &str = include_str!("../../../page/index.html");
const STYLE: &str = include_str!("../../../page/style.css");
/// Each module stands after those that it imports. They are joined into one script, so their
/// top-level names must all differ.
const MODULES: &[&str] = &[
    include_str!("../../../page/model.js"),
    include_str!("../../../page/format.js"),
    include_str!("../../../page/dom.js"),
    include_str!("../../../page/canvas.js"),
    include_str!("../../../page/sections.js"),
    include_str!("../../../page/address.js"),
    include_str!("../../../page/cost-points.js"),
    include_str!("../../../page/cost-paint.js"),
    include_str!("../../../page/cost.js"),
    include_str!("../../../page/lanes.js"),
    include_str!("../../../page/lanes-paint.js"),
    include_str!("../../../page/arrows.js"),
    include_str!("../../../page/timeline.js"),
    include_str!("../../../page/verdict.js"),
    include_str!("../../../page/details.js"),
    include_str!("../../../page/selection.js"),
    include_str!("../../../page/ending.js"),
    include_str!("../../../page/calls.js"),
    include_str!("../../../page/columns.js"),
    include_str!("../../../page/summary.js"),
    include_str!("../../../page/histogram.js"),
    include_str!("../../../page/flame.js"),
    include_str!("../../../page/flows.js"),
    include_str!("../../../page/latency.js"),
    include_str!("../../../page/theme.js"),
    include_str!("../../../page/main.js"),
];

/// The page stays below this size.
pub(super) const MOST_BYTES: usize = 9_500_000;

/// The whole page or, if that would be too large, its size.
pub(super) fn html(data: &Data<'_>) -> Result<Result<Vec<u8>, usize>> {
    let script: String = MODULES.iter().copied().flat_map(without_imports).collect();
    let page = SKELETON
        .replace("<!-- style -->", &format!("<style>\n{STYLE}</style>"))
        .replace("<!-- script -->", &format!("<script type=\"module\">\n{script}</script>"));
    let (start, end) = page.split_once("<!-- data -->").expect("the skeleton has a place for it");
    let start = format!("{start}<script id=\"data\" type=\"application/json\">");
    let mut out = DataElement { size: page.len() + 100, bytes: start.into_bytes() };
    serde_json::to_writer(&mut out, data)?;
    write!(out.bytes, "</script>{end}")?;
    Ok(if out.size <= MOST_BYTES { Ok(out.bytes) } else { Err(out.size) })
}

/// Appends to the page. What goes beyond [`MOST_BYTES`] is only counted.
struct DataElement {
    bytes: Vec<u8>,
    size: usize,
}

impl Write for DataElement {
    fn write(&mut self, json: &[u8]) -> io::Result<usize> {
        for byte in json {
            // With every `<` escaped, no name from the log can end the element or open a comment.
            let text = if *byte == b'<' { b"\\u003c" } else { std::slice::from_ref(byte) };
            self.size += text.len();
            if self.size <= MOST_BYTES {
                self.bytes.extend_from_slice(text);
            }
        }
        Ok(json.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The lines of `module`, except for its `import` statements, which a joined script cannot have.
fn without_imports(module: &str) -> impl Iterator<Item = &str> {
    let mut in_import = false;
    module.split_inclusive('\n').filter(move |line| {
        let is_import = in_import || line.starts_with("import ");
        in_import = is_import && !line.contains(';');
        !is_import
    })
}
