//! `#[perf(loops)]`: gives every loop of a function a trip counter.

use proc_macro::Literal;
use proc_macro2::Span;
use quote::quote;
use syn::visit_mut::{self, VisitMut};
use syn::{AttrStyle, Attribute, Block, Expr, ExprBlock, Label, Stmt, token};

use super::syntax::{self, Body, take};
use super::{Tokens, local, private};
use crate::function::Function;

pub(super) fn count_trips(body: &mut Body, function: &Function) {
    let mut counter = AddCounters { function, loops: 0 };
    body.visit(&mut counter);
    body.is_changed |= counter.loops > 0;
}

struct AddCounters<'a> {
    function: &'a Function<'a>,
    /// How many loops have been visited, in the order of the source.
    loops: usize,
}

impl VisitMut for AddCounters<'_> {
    syntax::visit_only_running_code!();

    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        let number = self.loops + 1;
        self.loops += usize::from(Loop::of(expression).is_some());
        visit_mut::visit_expr_mut(self, expression);
        let Some(Loop { keyword, span, label, attributes, body }) = Loop::of(expression) else {
            return;
        };

        // The name has no line number, so that `diff --values` still matches the loops of an edited
        // program.
        let suffix = match label {
            Some(label) => format!("::{}", label.name),
            None => format!("::{keyword}#{number}"),
        };
        let options = self.function.options;
        let slots = options.loop_slots().into_iter().chain([Literal::string(&suffix).into()]);
        let site = Tokens::from(options.library().call(span.unwrap(), "enabled_site", slots));
        let (trips, private) = (local("trips"), private(self.function));
        let declaration = quote!(let mut #trips = #private::TripCount::new(#site););
        body.stmts.insert(0, Stmt::Expr(Expr::Verbatim(quote!(#trips.count();)), None));

        // The loop's outer attributes move to the new block, so that a `#[cfg]` removes the counter
        // along with the loop.
        let (attrs, inner) =
            attributes.drain(..).partition(|it| matches!(it.style, AttrStyle::Outer));
        *attributes = inner;
        let stmts =
            vec![Stmt::Expr(Expr::Verbatim(declaration), None), Stmt::Expr(take(expression), None)];
        let block = Block { brace_token: token::Brace(span), stmts };
        *expression = Expr::Block(ExprBlock { attrs, label: None, block });
    }
}

/// What the three kinds of loop have in common.
struct Loop<'a> {
    keyword: &'static str,
    span: Span,
    label: &'a Option<Label>,
    attributes: &'a mut Vec<Attribute>,
    body: &'a mut Block,
}

impl<'a> Loop<'a> {
    fn of(expression: &'a mut Expr) -> Option<Self> {
        let (keyword, span, label, attributes, body) = match expression {
            Expr::ForLoop(it) => ("for", it.for_token.span, &it.label, &mut it.attrs, &mut it.body),
            Expr::While(it) => {
                ("while", it.while_token.span, &it.label, &mut it.attrs, &mut it.body)
            }
            Expr::Loop(it) => ("loop", it.loop_token.span, &it.label, &mut it.attrs, &mut it.body),
            _ => return None,
        };
        Some(Self { keyword, span, label, attributes, body })
    }
}
