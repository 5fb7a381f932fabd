//! Parses code with `syn` and prints it again, without changing its meaning.
//!
//! Parsing splits every stream, so the fragments of `macro_rules!` lose their invisible groups, as
//! [`crate::fragments`] explains. Here each fragment becomes an ordinary part of the syntax tree,
//! and `syn` prints whatever parentheses the tree needs.

use proc_macro2::{Delimiter, Group, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};
use syn::visit_mut::{self, VisitMut};
use syn::{
    Attribute, Block, Expr, ExprParen, Pat, PathArguments, Stmt, Token, Type, TypeParen, TypePath,
};

use super::Tokens;

/// The body of a function.
pub(super) struct Body {
    original: proc_macro::Group,
    inner_attributes: Vec<Attribute>,
    pub(super) statements: Vec<Stmt>,
    /// Until this is set, the body is passed on as the compiler gave it.
    pub(super) is_changed: bool,
}

impl Body {
    pub(super) fn parse(original: &proc_macro::Group) -> syn::Result<Self> {
        let contents =
            |input: ParseStream| Ok((Attribute::parse_inner(input)?, Block::parse_within(input)?));
        let (inner_attributes, mut statements) = parse(original.stream(), contents)?;
        statements.iter_mut().for_each(|statement| Ungroup.visit_stmt_mut(statement));
        Ok(Self { original: original.clone(), inner_attributes, statements, is_changed: false })
    }

    pub(super) fn visit(&mut self, visitor: &mut impl VisitMut) {
        self.statements.iter_mut().for_each(|statement| visitor.visit_stmt_mut(statement));
    }

    pub(super) fn span(&self) -> proc_macro2::Span {
        self.original.span().into()
    }

    pub(super) fn to_group(&self) -> proc_macro::Group {
        if !self.is_changed {
            return self.original.clone();
        }
        let Self { inner_attributes, statements, .. } = self;
        let contents = quote!(#(#inner_attributes)* #(#statements)*);
        let mut group = proc_macro::Group::new(proc_macro::Delimiter::Brace, contents.into());
        group.set_span(self.original.span());
        group
    }
}

/// Parses `tokens`. The caller must pass the result through [`Ungroup`] before printing it.
pub(super) fn parse<P: Parser>(
    tokens: proc_macro::TokenStream,
    parser: P,
) -> syn::Result<P::Output> {
    parser.parse2(spell_out_fragments(tokens.into(), Delimiter::Brace))
}

/// Rewrites the fragments that are paths, patterns or statements, because `syn`'s tree does not record
/// their groups.
fn spell_out_fragments(tokens: Tokens, enclosing: Delimiter) -> Tokens {
    let tokens = Vec::from_iter(tokens);
    let spell_out = |(index, token): (usize, &TokenTree)| {
        let (before, next) = (&tokens[..index], tokens.get(index + 1));
        let is_loose = |pattern| match pattern {
            Pat::Ident(it) => it.mutability.is_some() && is_sign(before.last(), '&'),
            _ => matches!(pattern, Pat::Or(_) | Pat::Range(_)),
        };
        let group = match token {
            TokenTree::Group(group) if !is_macro_input(before) => group,
            _ => return token.to_token_stream(),
        };
        let mut inner = spell_out_fragments(group.stream(), group.delimiter());
        if group.delimiter() == Delimiter::None {
            inner = with_turbofish(inner);
        }
        let mut rebuilt = Group::new(group.delimiter(), inner.clone());
        rebuilt.set_span(group.span());
        if group.delimiter() != Delimiter::None {
            return rebuilt.into_token_stream();
        }

        // A statement that is a fragment needs no semicolon, but it does once its group is gone.
        let is_statement = enclosing == Delimiter::Brace && may_start_statement(before);
        let is_complete = is_statement && syn::parse2::<Stmt>(inner.clone()).is_ok();
        if matches!(syn::parse2(quote!(#inner;)), Ok(Stmt::Local(_))) {
            if is_sign(next, ';') { inner } else { quote!(#inner;) }
        } else if is_complete {
            inner
        } else if is_statement
            && syn::parse2(inner.clone()).is_ok_and(|it| is_whole_statement(&it, next))
        {
            quote!(#rebuilt;)
        } else if Pat::parse_multi_with_leading_vert.parse2(inner.clone()).is_ok_and(is_loose) {
            // Without parentheses, `n @ $choice` would become `n @ 1 | 2`. If the fragment is
            // really an expression, they do no harm.
            quote!((#inner))
        } else {
            rebuilt.into_token_stream()
        }
    };
    tokens.iter().enumerate().flat_map(spell_out).collect()
}

/// Writes the path `Wrap<u8>` as `Wrap::<u8>`. As a fragment it may stand in an expression or a
/// pattern, and only the second spelling is valid there as well as in a type.
fn with_turbofish(fragment: Tokens) -> Tokens {
    let Ok(mut written) = syn::parse2::<TypePath>(fragment.clone()) else { return fragment };
    for segment in &mut written.path.segments {
        if let PathArguments::AngleBracketed(list) = &mut segment.arguments {
            list.colon2_token.get_or_insert(Token![::](list.lt_token.span));
        }
    }
    written.into_token_stream()
}

fn is_sign(token: Option<&TokenTree>, wanted: char) -> bool {
    matches!(token, Some(TokenTree::Punct(sign)) if sign.as_char() == wanted)
}

/// Whether a statement can start after these tokens. The value of a match arm counts as one,
/// because there too a block ends the expression.
fn may_start_statement(before: &[TokenTree]) -> bool {
    let is_brackets = |it: &Group| it.delimiter() == Delimiter::Bracket;
    match before {
        [earlier @ .., pound, TokenTree::Group(it)]
        | [earlier @ .., pound, TokenTree::Punct(_), TokenTree::Group(it)]
            if is_sign(Some(pound), '#') && is_brackets(it) =>
        {
            may_start_statement(earlier)
        }
        [.., TokenTree::Group(it)] if it.delimiter() == Delimiter::None => {
            syn::parse2::<syn::Lifetime>(it.stream()).is_err()
        }
        [.., TokenTree::Group(it)] => it.delimiter() == Delimiter::Brace,
        [.., TokenTree::Punct(a), TokenTree::Punct(b)]
            if [a.as_char(), b.as_char()] == ['=', '>'] =>
        {
            true
        }
        _ => before.is_empty() || is_sign(before.last(), ';'),
    }
}

/// The macros of the standard library whose value is `()`.
#[rustfmt::skip]
const UNIT_MACROS: &[&str] = &[
    "assert", "assert_eq", "assert_ne", "debug_assert", "debug_assert_eq", "debug_assert_ne",
    "eprint", "eprintln", "print", "println",
];

/// Whether the token after a fragment can only start another statement. Nothing tells us whether
/// the fragment is a `stmt` or an `expr`, which differ in `$fragment (1, 2)`.
fn is_whole_statement(fragment: &Expr, next: Option<&TokenTree>) -> bool {
    let first = fragment.to_token_stream().into_iter().next();
    let is_no_operand = match fragment {
        // An operand can have no attribute.
        _ if is_sign(first.as_ref(), '#') => true,
        Expr::Assign(_) => true,
        Expr::Binary(it) => {
            let sign = it.op.to_token_stream().to_string();
            sign.ends_with('=') && !["==", "!=", "<=", ">="].contains(&sign.as_str())
        }
        Expr::Macro(it) => UNIT_MACROS.iter().any(|name| it.mac.path.is_ident(name)),
        _ => false,
    };
    match next {
        None => false,
        Some(TokenTree::Literal(_)) => true,
        Some(TokenTree::Ident(word)) => !["as", "else", "if"].iter().any(|it| word == it),
        Some(TokenTree::Punct(sign)) => {
            "#'".contains(sign.as_char()) || is_no_operand && "-*&!|<".contains(sign.as_char())
        }
        Some(TokenTree::Group(it)) => match it.delimiter() {
            Delimiter::None => true,
            Delimiter::Brace => !matches!(fragment, Expr::Path(_)),
            Delimiter::Parenthesis | Delimiter::Bracket => is_no_operand,
        },
    }
}

/// Whether a group that follows these tokens is the input or the definition of a macro.
fn is_macro_input(before: &[TokenTree]) -> bool {
    match before {
        [.., TokenTree::Ident(word), TokenTree::Punct(_), _] if word == "macro_rules" => true,
        // The name must parse as a path, which rules out a keyword as in `if !(...)`.
        [.., name, TokenTree::Punct(sign)] if sign.as_char() == '!' => {
            syn::parse2::<syn::Path>(name.to_token_stream()).is_ok()
        }
        _ => false,
    }
}

/// Replaces each fragment that is an expression or a type by its contents.
pub(super) struct Ungroup;

impl VisitMut for Ungroup {
    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        visit_mut::visit_expr_mut(self, expression);
        if let Expr::Group(group) = expression {
            let (attrs, inner) = (std::mem::take(&mut group.attrs), take(&mut group.expr));
            *expression = match attrs.is_empty() {
                true => inner,
                false => Expr::Paren(ExprParen {
                    attrs,
                    paren_token: <_>::default(),
                    expr: inner.into(),
                }),
            };
        }
    }

    fn visit_type_mut(&mut self, written: &mut Type) {
        visit_mut::visit_type_mut(self, written);
        if let Type::Group(group) = written {
            let elem = group.elem.clone();
            *written = match *elem {
                Type::TraitObject(_) | Type::ImplTrait(_) => {
                    Type::Paren(TypeParen { attrs: Vec::new(), paren_token: <_>::default(), elem })
                }
                _ => *elem,
            };
        }
    }
}

/// Moves the expression out, and leaves a placeholder.
pub(super) fn take(expression: &mut Expr) -> Expr {
    std::mem::replace(expression, Expr::PLACEHOLDER)
}

/// Prepares `expression` for use as an argument. If the user has put it in parentheses or braces,
/// we add our own, so that the compiler does not warn that theirs are needless.
pub(super) fn as_argument(expression: &Expr) -> Tokens {
    match expression {
        Expr::Paren(_) | Expr::Block(_) => quote!((#expression)),
        _ => expression.to_token_stream(),
    }
}

/// Defines the methods that keep a visitor out of code that does not run as part of the function:
/// items, types, attributes and constants.
macro_rules! visit_only_running_code {
    () => {
        fn visit_item_mut(&mut self, _: &mut syn::Item) {}
        fn visit_type_mut(&mut self, _: &mut syn::Type) {}
        fn visit_attribute_mut(&mut self, _: &mut syn::Attribute) {}
        fn visit_generic_argument_mut(&mut self, _: &mut syn::GenericArgument) {}
        fn visit_expr_const_mut(&mut self, _: &mut syn::ExprConst) {}
        fn visit_expr_repeat_mut(&mut self, array: &mut syn::ExprRepeat) {
            self.visit_expr_mut(&mut array.expr);
        }
    };
}
pub(super) use visit_only_running_code;

/// As `visit_only_running_code`, and also keeps the visitor out of closures and async blocks, whose
/// `return` and `.await` are not the function's.
macro_rules! visit_only_own_code {
    () => {
        super::syntax::visit_only_running_code!();
        fn visit_expr_closure_mut(&mut self, _: &mut syn::ExprClosure) {}
        fn visit_expr_async_mut(&mut self, _: &mut syn::ExprAsync) {}
    };
}
pub(super) use visit_only_own_code;
