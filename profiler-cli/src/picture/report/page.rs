//! Puts the files of `page/` and the data together.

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
    include_str!("../../../page/columns.js"),
    include_str!("../../../page/summary.js"),
    include_str!("../../../page/histogram.js"),
    include_str!("../../../page/flame.js"),
    include_str!("../../../page/flows.js"),
    include_str!("../../../page/theme.js"),
    include_str!("../../../page/main.js"),
];

/// The whole page.
pub(super) fn html(data: &Data<'_>) -> Result<String> {
    // With every `<` escaped, no name from the log can end the script element or open a comment.
    let data = serde_json::to_string(data)?.replace('<', "\\u003c");
    let script: String = MODULES.iter().copied().flat_map(without_imports).collect();
    Ok(SKELETON
        .replace("<!-- style -->", &format!("<style>\n{STYLE}</style>"))
        .replace("<!-- script -->", &format!("<script type=\"module\">\n{script}</script>"))
        .replace(
            "<!-- data -->",
            &format!("<script id=\"data\" type=\"application/json\">{data}</script>"),
        ))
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
