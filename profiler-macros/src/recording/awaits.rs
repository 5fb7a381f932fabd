//! Records an `async fn` by rewriting each of its `.await`s.
//!
//! The function begins a poll when it starts. Each `.await` ends that poll if it has to wait, and
//! begins the next when it is woken. No argument is moved and no future is wrapped in another, so
//! the drop order and the nesting depth of the function's type stay as they were.

use quote::{ToTokens, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{Arm, Expr, ExprMatch, Pat, Token, token};

use super::syntax::{self, Body, as_argument};
use super::{Tokens, local, private};
use crate::function::Function;

pub(super) fn suspend_at_each(body: &mut Body, function: &Function) {
    let mut rewriter = RewriteAwaits { function, found: false };
    body.visit(&mut rewriter);
    body.is_changed |= rewriter.found;
}

struct RewriteAwaits<'a> {
    function: &'a Function<'a>,
    found: bool,
}

impl VisitMut for RewriteAwaits<'_> {
    syntax::visit_only_own_code!();

    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        let Expr::Await(written) = expression else {
            return visit_mut::visit_expr_mut(self, expression);
        };
        let end = written.await_token.span;
        let start = written.base.to_token_stream().into_iter().next().map_or(end, |it| it.span());
        self.visit_expr_mut(&mut written.base);
        self.found = true;

        let (future, call, private) = (local("future"), local("call"), private(self.function));
        let operand = as_argument(&written.base);
        let arguments = proc_macro::TokenStream::from(quote!(#call #future));
        let wait = self.function.options.library().call(end.unwrap(), "await", arguments);
        // The compiler also turns `.await` into a `match`, so temporaries live exactly as long as
        // before. This `match` has the span of the user's expression, so that warnings about its
        // result point there.
        *expression = Expr::Match(ExprMatch {
            attrs: std::mem::take(&mut written.attrs),
            match_token: Token![match](start),
            expr: Expr::Verbatim(quote!(#private::IntoFuture::into_future(#operand))).into(),
            brace_token: token::Brace(end),
            arms: vec![Arm {
                attrs: Vec::new(),
                pat: Pat::Verbatim(future.into_token_stream()),
                fat_arrow_token: <_>::default(),
                body: Expr::Verbatim(Tokens::from(wait)).into(),
                comma: None,
            }],
        });
    }
}
