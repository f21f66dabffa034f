//! A test of an item, in CEL over `item.*` and `user.*`, or by the values of one field.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use cel::{Context, Env, ExecutionError, Program, RuntimeOptions};
use nextact_schemas::UserContext;
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::fields::{converted, has_value, to_cel, typed};
use crate::outline::{Operand, Outline};
use crate::packed::PackedListing;

const MOST_BYTES: usize = 2_000;
/// For one item, over all of an expression's loops.
const MOST_ITERATIONS: u64 = 2_000;
const MOST_DEPTH: u16 = 24;

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    env.set_options(RuntimeOptions::default().with_max_iterations(MOST_ITERATIONS));
    env.into()
});

#[derive(Clone, Debug)]
pub struct Expression(Arc<Compiled>);

#[derive(Debug)]
struct Compiled {
    source: String,
    test: Test,
    outline: Outline,
    /// When a list last gave up on it.
    given_up: Mutex<Option<Instant>>,
}

#[derive(Debug)]
enum Test {
    Cel(Program),
    OneOf(String, BTreeSet<String>),
}

impl Expression {
    pub fn parse(source: &str) -> Result<Self, String> {
        if source.len() > MOST_BYTES {
            return Err(format!("an expression may take up to {MOST_BYTES} bytes"));
        }
        let refusal = |cause: String| format!("the expression {source:?} is not valid: {cause}");
        let at_fault = |errors: cel::ParseErrors| {
            let cause = |error: &cel::ParseError| {
                // The rest lists the grammar's tokens.
                let found = error.msg.split(" expecting ").next().unwrap_or_default();
                format!("at column {}: {found}. CEL writes ==, &&, || and !(a in b)", error.pos.1)
            };
            refusal(errors.errors.first().map(cause).unwrap_or_default())
        };
        // The bounds on depth and size come first, since all else walks the tree by recursion.
        let tree = ENV.parser().max_recursion_depth(MOST_DEPTH).parse(source).map_err(at_fault)?;
        let outline = Outline::of(&tree).map_err(refusal)?;
        Ok(Self::new(source.into(), Test::Cel(ENV.compile(source).map_err(at_fault)?), outline))
    }

    /// True if the attribute, or the categories if there is none, has one of `values`.
    pub fn one_of(attribute: Option<&str>, values: BTreeSet<String>) -> Self {
        let field = attribute.unwrap_or("categories").to_owned();
        let parts = values.iter().flat_map(|value| value.split('|').chain([value.as_str()]));
        let needed = parts.map(|value| Operand::Text(value.into())).collect();
        let outline = Outline {
            of_item: [field.clone()].into(),
            required: vec![(field.clone(), needed)],
            ..Outline::default()
        };
        Self::new(format!("{field} in {values:?}"), Test::OneOf(field, values), outline)
    }

    fn new(source: String, test: Test, outline: Outline) -> Self {
        Self(Compiled { source, test, outline, given_up: None.into() }.into())
    }

    pub fn source(&self) -> &str {
        &self.0.source
    }

    /// The names that it reads from `user`.
    pub fn user_fields(&self) -> impl Iterator<Item = &String> {
        self.0.outline.of_user.iter()
    }

    pub(crate) fn outline(&self) -> &Outline {
        &self.0.outline
    }

    pub(crate) fn is_cel(&self) -> bool {
        matches!(self.0.test, Test::Cel(_))
    }

    pub(crate) fn note_too_slow(&self) {
        *self.0.given_up.lock().expect("no holder panics") = Some(Instant::now());
    }

    /// Fails if a list has given up on it within the last minute.
    pub fn check_cost(&self) -> Result<(), String> {
        let given_up = *self.0.given_up.lock().expect("no holder panics");
        match given_up.is_some_and(|at| at.elapsed() < Duration::from_mins(1)) {
            true => Err(format!(
                "the expression {:?} takes too long on this catalogue; simplify it, or also require a category or an attribute's value",
                self.source()
            )),
            false => Ok(()),
        }
    }

    pub(crate) fn for_user(&self, context: &UserContext) -> Evaluator<'_> {
        let value = |name: &String| Some((name.clone(), to_cel(&typed(context.get(name)?))));
        let user: HashMap<_, _> = self.user_fields().filter_map(value).collect();
        let mut scope = Context::with_env(ENV.clone());
        scope.add_variable_from_value("user", user);
        Evaluator { expression: self, scope }
    }
}

impl Serialize for Expression {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.source().serialize(serializer)
    }
}

pub(crate) struct Evaluator<'a> {
    expression: &'a Expression,
    scope: Context<'static, 'static>,
}

impl Evaluator<'_> {
    /// An item or a user that lacks a field fails the test.
    pub fn test(&self, listing: &PackedListing) -> Result<bool, String> {
        let Compiled { test, outline, .. } = &*self.expression.0;
        let program = match test {
            Test::Cel(program) => program,
            Test::OneOf(field, values) => {
                return Ok(listing.field(field).is_some_and(|it| has_value(&it, values)));
            }
        };
        let value = |name: &String| {
            let mut value = listing.field(name)?;
            if let Some(wanted) = outline.types.get(name) {
                value = converted(&value, *wanted);
            }
            // A feed writes a list of one market as that market.
            let is_short_list = outline.lists.contains(name) && !value.is_array();
            Some((
                name.clone(),
                if is_short_list { to_cel(&json!([value])) } else { to_cel(&value) },
            ))
        };
        let mut scope = self.scope.new_inner_scope();
        let item: HashMap<_, _> = outline.of_item.iter().filter_map(value).collect();
        scope.add_variable_from_value("item", item);
        match program.execute(&scope) {
            Ok(cel::Value::Bool(holds)) => Ok(holds),
            Ok(_) => Err("its result must be true or false".into()),
            Err(ExecutionError::NoSuchKey(_)) => Ok(false),
            Err(error) => Err(error.to_string()),
        }
    }
}
