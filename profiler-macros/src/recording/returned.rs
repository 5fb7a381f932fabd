//! Records a plain function that returns a future. The work is done in that future, so its polls
//! are what is timed.

use proc_macro2::Span;
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::Parse;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Expr, ExprBreak, ExprReturn, GenericArgument, Lifetime, Path, PathArguments, ReturnType,
    Signature, Stmt, Token, Type, TypeParamBound,
};

use super::syntax::{self, Body, Ungroup, as_argument, take};
use super::{local, macro_calls, private};
use crate::function::Function;

/// What a function returns, which decides the variable that its rewritten body needs.
pub(super) enum Returned {
    NoFuture,
    /// Every path returns an async block. The call begins at the block's first poll, and needs the
    /// variable `site`.
    AsyncBlocks,
    /// Some path returns another future, which may have done work before its first poll. The
    /// function itself then counts as the first poll of the variable `call`. So a path is counted
    /// even if its future cannot be wrapped.
    OtherFuture,
}

/// The functions and methods that turn a future into another future, by boxing or by wrapping it.
const BOXING_FUNCTIONS: &[&str] = &["Box::pin"];
const WRAPPING_FUNCTIONS: &[&str] =
    &["Box::new", "Box::into_pin", "Pin::from", "Pin::new", "Either::Left", "Either::Right"];
const BOXING_METHODS: &[&str] = &["boxed", "boxed_local"];
const WRAPPING_METHODS: &[&str] =
    &["fuse", "in_current_span", "instrument", "into", "left_future", "right_future", "shared"];

/// Wraps the futures that `body` returns, as far as the return type allows.
pub(super) fn record_future(body: &mut Body, function: &Function) -> Returned {
    let (private, declared) = (private(function), Declared::of(function));
    let (mut async_blocks, mut others) = (0, 0);
    for_each_result(&mut body.statements, &mut |result| {
        for_each_future(result, false, &mut |found, _| match found {
            Expr::Async(_) => async_blocks += 1,
            _ => others += 1,
        });
    });

    if async_blocks > 0 && others == 0 {
        let site = local("site");
        for_each_result(&mut body.statements, &mut |result| {
            for_each_future(result, false, &mut |block, _| {
                *block = Expr::Verbatim(quote!(#private::future(#site, #block)));
            });
        });
        body.is_changed = true;
        return Returned::AsyncBlocks;
    }

    let (call, mut wrapped) = (local("call"), false);
    let mut wrap = |future: &mut Expr| {
        let argument = as_argument(future);
        *future = Expr::Verbatim(quote!(#private::continued(#argument, &mut #call)));
        wrapped = true;
    };
    // All paths must return one type, so either all are wrapped or none.
    if declared == Declared::AnyFuture && !macro_calls::may_hide_return(&mut body.statements) {
        // Each `return` becomes a `break` out of one labelled block. All results are then that
        // block's value, and are coerced to one another as they were before.
        let label = Lifetime::new("'__profiler_body", Span::mixed_site());
        for_each_return(&mut body.statements, &mut |exit| {
            if let Expr::Return(ExprReturn { attrs, return_token, expr }) = take(exit) {
                let (break_token, label) = (Token![break](return_token.span), Some(label.clone()));
                *exit = Expr::Break(ExprBreak { attrs, break_token, label, expr });
            }
        });
        let statements = &body.statements;
        let block = quote_spanned!(body.span()=> { #(#statements)* });
        let mut whole = Expr::Verbatim(quote!(#label: #block));
        wrap(&mut whole);
        body.statements = vec![Stmt::Expr(whole, None)];
    } else {
        // If a named type can hold an async block, it must contain a `dyn Future`, and so can hold
        // our wrapper too.
        let takes_any_box =
            declared == Declared::BoxedFuture || declared == Declared::Named && async_blocks > 0;
        for_each_result(&mut body.statements, &mut |result| {
            for_each_future(result, takes_any_box, &mut |found, is_boxed| {
                if is_boxed || matches!(found, Expr::Async(_)) {
                    wrap(found);
                }
            });
        });
    }
    body.is_changed |= wrapped;
    if wrapped { Returned::OtherFuture } else { Returned::NoFuture }
}

/// The kind of the return type, which decides what may replace the function's own future.
#[derive(Clone, Copy, PartialEq)]
enum Declared {
    /// `impl Future`, with no bound that a wrapper could break.
    AnyFuture,
    /// `Pin<Box<dyn Future>>` or `BoxFuture`.
    BoxedFuture,
    /// Another path, perhaps an alias of a boxed future.
    Named,
    Other,
}

impl Declared {
    fn of(function: &Function) -> Self {
        let tokens = &function.item.tokens;
        let signature = tokens[function.item.keyword_index()..tokens.len() - 1].iter().cloned();
        match syntax::parse(signature.collect(), Signature::parse).map(|it| it.output) {
            Ok(ReturnType::Type(_, mut written)) => {
                Ungroup.visit_type_mut(&mut written);
                Self::of_type(&written)
            }
            _ => Self::Other,
        }
    }

    fn of_type(written: &Type) -> Self {
        let is_kept_by_wrapper = |bound: &TypeParamBound| match bound {
            TypeParamBound::Trait(it) => {
                ["Future", "Send", "Sync", "Unpin"].contains(&&*last_name(&it.path))
            }
            _ => true,
        };
        match written {
            Type::Paren(inner) => Self::of_type(&inner.elem),
            Type::ImplTrait(it)
                if it.bounds.iter().any(is_future) && it.bounds.iter().all(is_kept_by_wrapper) =>
            {
                Self::AnyFuture
            }
            Type::Path(it) if last_name(&it.path).ends_with("BoxFuture") => Self::BoxedFuture,
            Type::Path(_) => match inside("Pin", written).and_then(|it| inside("Box", it)) {
                Some(Type::TraitObject(it)) if it.bounds.iter().any(is_future) => Self::BoxedFuture,
                Some(_) => Self::Other,
                None => Self::Named,
            },
            _ => Self::Other,
        }
    }
}

fn last_name(path: &Path) -> String {
    path.segments.last().map(|segment| segment.ident.to_string()).unwrap_or_default()
}

fn first_argument(path: &Path) -> Option<&GenericArgument> {
    match &path.segments.last()?.arguments {
        PathArguments::AngleBracketed(list) => list.args.first(),
        _ => None,
    }
}

/// If `written` is `Wrapper<T>` for the given `wrapper`, returns `T`.
fn inside<'a>(wrapper: &str, written: &'a Type) -> Option<&'a Type> {
    let Type::Path(written) = written else { return None };
    match first_argument(&written.path)? {
        GenericArgument::Type(inner) if last_name(&written.path) == wrapper => Some(inner),
        _ => None,
    }
}

/// Whether a bound is `Future<Output = ...>`. Other traits of that name have no `Output`.
fn is_future(bound: &TypeParamBound) -> bool {
    let TypeParamBound::Trait(bound) = bound else { return false };
    last_name(&bound.path) == "Future"
        && matches!(first_argument(&bound.path), Some(GenericArgument::AssocType(it)) if it.ident == "Output")
}

/// Visits the operand of each `return`, and the body's tail expression.
fn for_each_result(statements: &mut [Stmt], visit: &mut dyn FnMut(&mut Expr)) {
    for_each_return(statements, &mut |exit| {
        if let Expr::Return(ExprReturn { expr: Some(value), .. }) = exit {
            visit(value);
        }
    });
    for_each_tail(statements, visit);
}

fn for_each_return(statements: &mut [Stmt], visit: &mut dyn FnMut(&mut Expr)) {
    struct Returns<'a>(&'a mut dyn FnMut(&mut Expr));

    impl VisitMut for Returns<'_> {
        syntax::visit_only_own_code!();

        fn visit_expr_mut(&mut self, expression: &mut Expr) {
            visit_mut::visit_expr_mut(self, expression);
            if matches!(expression, Expr::Return(_)) {
                self.0(expression);
            }
        }
    }
    statements.iter_mut().for_each(|statement| Returns(visit).visit_stmt_mut(statement));
}

/// Visits the expression that gives a block its value. Under `#[cfg]` there may be several.
fn for_each_tail(statements: &mut [Stmt], visit: &mut dyn FnMut(&mut Expr)) {
    let is_conditional =
        |it: &Expr| it.to_token_stream().to_string().replace(' ', "").starts_with("#[cfg(");
    for (position, statement) in statements.iter_mut().rev().enumerate() {
        let Stmt::Expr(tail, None) = statement else { return };
        let may_be_absent = is_conditional(tail);
        if position == 0 || may_be_absent {
            visit(tail);
        }
        if !may_be_absent {
            return;
        }
    }
}

/// Follows `value` through branches and wrappers to the expressions that it comes from.
///
/// With `stops_at_boxes`, the whole argument of a `Box::pin(...)` is visited, and the second
/// argument of `visit` is then true.
fn for_each_future(value: &mut Expr, stops_at_boxes: bool, visit: &mut dyn FnMut(&mut Expr, bool)) {
    if let Some(contents) = operand(value, BOXING_FUNCTIONS, BOXING_METHODS) {
        return match stops_at_boxes {
            true => visit(contents, true),
            false => for_each_future(contents, false, visit),
        };
    }
    let mut follow = |inner: &mut Expr| for_each_future(inner, stops_at_boxes, visit);
    if let Some(inner) = operand(value, WRAPPING_FUNCTIONS, WRAPPING_METHODS) {
        return follow(inner);
    }
    match value {
        Expr::Paren(it) => follow(&mut it.expr),
        Expr::Cast(it) => follow(&mut it.expr),
        Expr::Block(it) if it.label.is_none() => for_each_tail(&mut it.block.stmts, &mut follow),
        Expr::Unsafe(it) => for_each_tail(&mut it.block.stmts, &mut follow),
        Expr::Match(it) => it.arms.iter_mut().for_each(|arm| follow(&mut arm.body)),
        Expr::If(it) => {
            for_each_tail(&mut it.then_branch.stmts, &mut follow);
            if let Some((_, branch)) = &mut it.else_branch {
                follow(branch);
            }
        }
        // These expressions never produce a value.
        Expr::Return(_) => {}
        Expr::Macro(it)
            if ["panic", "todo", "unimplemented", "unreachable"]
                .contains(&&*last_name(&it.mac.path)) => {}
        _ => visit(value, false),
    }
}

/// The argument or the receiver of `call`, if it calls one of these functions or methods.
fn operand<'a>(call: &'a mut Expr, functions: &[&str], methods: &[&str]) -> Option<&'a mut Expr> {
    match call {
        Expr::MethodCall(it) if methods.iter().any(|name| it.method == name) => {
            Some(&mut it.receiver)
        }
        Expr::Call(it) if it.args.len() == 1 => {
            let Expr::Path(callee) = &*it.func else { return None };
            let mut names = callee.path.segments.iter().rev().map(|segment| &segment.ident);
            let (function, owner) = (names.next()?, names.next()?);
            it.args.first_mut().filter(|_| functions.contains(&&*format!("{owner}::{function}")))
        }
        _ => None,
    }
}
