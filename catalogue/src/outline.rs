//! What an expression reads and requires, found without running it.

use std::collections::{BTreeMap, BTreeSet};

use cel::IdedExpr;
use cel::common::ast::operators::{
    ADD, EQUALS, GREATER, GREATER_EQUALS, IN, INDEX, LESS, LESS_EQUALS, LOGICAL_AND, NOT_EQUALS,
};
use cel::common::ast::{CallExpr, Expr, LiteralValue};

use crate::fields::Type;

const MOST_PARTS: usize = 400;
const MOST_DEPTH: usize = 48;
const MOST_LOOPS: usize = 3;

#[derive(Debug, Default)]
pub struct Outline {
    pub of_item: BTreeSet<String>,
    pub of_user: BTreeSet<String>,
    /// The item's fields that are used as lists.
    pub lists: BTreeSet<String>,
    /// Those that are used as single values.
    pub singles: BTreeSet<String>,
    /// What each is compared with. A feed's own types are often guesses, as with the size 42.
    pub types: BTreeMap<String, Type>,
    /// Fields that must have one of some values for it to be true. An index can find those items.
    pub required: Vec<(String, Vec<Operand>)>,
    pub(crate) parts: usize,
    pub(crate) loops: usize,
}

#[derive(Debug)]
pub enum Operand {
    Text(String),
    OfUser(String),
}

fn text(node: &IdedExpr) -> Option<&str> {
    if let Expr::Literal(LiteralValue::String(text)) = &node.expr { Some(text) } else { None }
}

/// The name in `owner.name` or `owner['name']`.
fn field<'a>(node: &'a IdedExpr, owner: &str) -> Option<&'a str> {
    let (operand, name) = match &node.expr {
        Expr::Select(select) => (&*select.operand, select.field.as_str()),
        Expr::Call(call) if call.func_name == INDEX => (&call.args[0], text(&call.args[1])?),
        _ => return None,
    };
    matches!(&operand.expr, Expr::Ident(it) if it == owner).then_some(name)
}

fn operand(node: &IdedExpr) -> Option<Operand> {
    let of_user = || field(node, "user").map(|name| Operand::OfUser(name.into()));
    text(node).map(|text| Operand::Text(text.into())).or_else(of_user)
}

fn type_of(node: &IdedExpr) -> Option<Type> {
    match &node.expr {
        Expr::Literal(LiteralValue::String(_)) => Some(Type::Text),
        Expr::Literal(LiteralValue::Boolean(_)) => Some(Type::Bool),
        Expr::Literal(LiteralValue::Int(_) | LiteralValue::Double(_)) => Some(Type::Number),
        Expr::List(list) => type_of(list.elements.first()?),
        _ => field(node, "user").map(|_| Type::Number),
    }
}

impl Outline {
    pub fn of(tree: &IdedExpr) -> Result<Self, String> {
        let mut outline = Self::default();
        outline.read(tree, &mut Vec::new(), 0)?;
        outline.require(tree);
        Ok(outline)
    }

    /// `bound` has the variables of the loops around `node`.
    fn read<'a>(
        &mut self,
        node: &'a IdedExpr,
        bound: &mut Vec<&'a str>,
        depth: usize,
    ) -> Result<(), String> {
        self.parts += 1;
        if self.parts > MOST_PARTS || depth > MOST_DEPTH || self.loops > MOST_LOOPS {
            return Err(format!(
                "it may have up to {MOST_PARTS} parts and {MOST_LOOPS} loops, {MOST_DEPTH} deep"
            ));
        }
        for (owner, names) in [("item", &mut self.of_item), ("user", &mut self.of_user)] {
            if let Some(name) = field(node, owner) {
                names.insert(name.into());
                return Ok(());
            }
        }
        let outer = bound.len();
        let children: Vec<&IdedExpr> = match &node.expr {
            Expr::Literal(_) => Vec::new(),
            Expr::Ident(name) if bound.contains(&name.as_str()) => Vec::new(),
            Expr::Ident(name) => {
                return Err(format!(
                    "{name} is not a known name; write item.NAME, user.NAME or 'text'"
                ));
            }
            Expr::List(list) => list.elements.iter().collect(),
            Expr::Select(select) => vec![&select.operand],
            Expr::Call(call) => {
                // Each loop could otherwise multiply the size of a text.
                let is_result =
                    |it: &IdedExpr| matches!(&it.expr, Expr::Ident(name) if name.starts_with('@'));
                if call.func_name == ADD
                    && !bound.is_empty()
                    && !call.args.first().is_some_and(is_result)
                {
                    return Err("+ cannot be used in a loop".into());
                }
                self.note_uses(call);
                call.target.as_deref().into_iter().chain(&call.args).collect()
            }
            Expr::Comprehension(each) => {
                self.loops += 1;
                self.lists.extend(field(&each.iter_range, "item").map(String::from));
                bound.extend([each.iter_var.as_str(), each.accu_var.as_str()]);
                vec![
                    &each.iter_range,
                    &each.accu_init,
                    &each.loop_cond,
                    &each.loop_step,
                    &each.result,
                ]
            }
            _ => return Err("maps and messages are not supported".into()),
        };
        children.into_iter().try_for_each(|child| self.read(child, bound, depth + 1))?;
        bound.truncate(outer);
        Ok(())
    }

    fn note_uses(&mut self, CallExpr { func_name, target, args }: &CallExpr) {
        let (name, of_item) = (func_name.as_str(), |node| field(node, "item").map(String::from));
        self.singles.extend(target.as_deref().filter(|_| name != "size").and_then(of_item));
        let [left, right] = &args[..] else { return };
        let is_order = [LESS, LESS_EQUALS, GREATER, GREATER_EQUALS].contains(&name);
        if !is_order && ![EQUALS, NOT_EQUALS, IN].contains(&name) {
            return;
        }
        for (side, other, is_right) in [(left, right, false), (right, left, true)] {
            let Some(field) = of_item(side) else { continue };
            let wanted = type_of(other).filter(|it| !is_order || *it == Type::Number);
            self.types.extend(wanted.map(|wanted| (field.clone(), wanted)));
            let is_list = if name == IN { is_right } else { matches!(other.expr, Expr::List(_)) };
            if is_list { &mut self.lists } else { &mut self.singles }.insert(field);
        }
    }

    fn require(&mut self, node: &IdedExpr) {
        let Expr::Call(CallExpr { func_name, args, .. }) = &node.expr else { return };
        let (name, [left, right]) = (func_name.as_str(), &args[..]) else { return };
        if name == LOGICAL_AND {
            return args.iter().for_each(|side| self.require(side));
        }
        for (side, other) in [(left, right), (right, left)] {
            let values = match &other.expr {
                Expr::List(list) if name == IN => list.elements.iter().map(operand).collect(),
                _ if name == IN || name == EQUALS => operand(other).map(|it| vec![it]),
                _ => None,
            };
            self.required.extend(field(side, "item").map(String::from).zip(values));
        }
    }
}
