//! Whether a choice's guards hold, and how to say what they ask for.

use std::cmp::Ordering;

use serde_json::Value;

use crate::definition::{Choice, Context, Guard, Operator, Workflow};

pub enum Weighed<'a> {
    Holds,
    Fails(&'a str),
    NeedsCheck(&'a str),
}

/// A guard that is known to fail wins over one that is unchecked, so that no check runs in vain.
pub fn weigh<'a>(
    workflow: &Workflow,
    choice: &'a Choice,
    context: &Context,
    checked: &dyn Fn(&str) -> Option<bool>,
) -> Weighed<'a> {
    let mut unchecked = None;
    for name in &choice.guards {
        let result = match workflow.guards.get(name) {
            Some(Guard::Field { field, op, value }) => Some(holds(context.get(field), *op, value)),
            Some(Guard::Run { .. }) => checked(name),
            None => Some(false),
        };
        match result {
            Some(true) => {}
            Some(false) => return Weighed::Fails(name),
            None => unchecked = unchecked.or(Some(name.as_str())),
        }
    }
    unchecked.map_or(Weighed::Holds, Weighed::NeedsCheck)
}

fn holds(field: Option<&Value>, op: Operator, value: &Value) -> bool {
    let Some(field) = field else { return op == Operator::NotExists };
    let order = || compare(field, value);
    match op {
        Operator::Eq => equal(field, value),
        Operator::Neq => !equal(field, value),
        Operator::Gt => order().is_some_and(Ordering::is_gt),
        Operator::Gte => order().is_some_and(Ordering::is_ge),
        Operator::Lt => order().is_some_and(Ordering::is_lt),
        Operator::Lte => order().is_some_and(Ordering::is_le),
        Operator::In => value.as_array().is_some_and(|items| items.iter().any(|item| equal(field, item))),
        Operator::Contains => {
            field.as_str().zip(value.as_str()).is_some_and(|(text, part)| text.contains(part))
        }
        Operator::Exists => !field.is_null(),
        Operator::NotExists => field.is_null(),
    }
}

/// JSON has one kind of number, so 1 equals 1.0.
fn equal(left: &Value, right: &Value) -> bool {
    left == right || compare(left, right) == Some(Ordering::Equal)
}

fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    let (left, right) = (left.as_number()?, right.as_number()?);
    match (left.as_i128(), right.as_i128()) {
        (Some(left), Some(right)) => Some(left.cmp(&right)),
        _ => left.as_f64()?.partial_cmp(&right.as_f64()?),
    }
}

/// A guard as a clause: "coverage >= 80", "`@test` passes".
pub fn describe_guard(guard: &Guard) -> String {
    let (field, op, value) = match guard {
        Guard::Run { run, expect_failure: false, .. } => return format!("`{run}` passes"),
        Guard::Run { run, expect_failure: true, .. } => return format!("`{run}` fails"),
        Guard::Field { field, op, value } => (field, op, value),
    };
    let relation = match op {
        Operator::Exists => return format!("{field} is set"),
        Operator::NotExists => return format!("{field} is not set"),
        Operator::Eq => "==",
        Operator::Neq => "!=",
        Operator::Gt => ">",
        Operator::Gte => ">=",
        Operator::Lt => "<",
        Operator::Lte => "<=",
        Operator::In => "is one of",
        Operator::Contains => "contains",
    };
    format!("{field} {relation} {value}")
}

pub fn describe_failure(workflow: &Workflow, name: &str, context: &Context) -> String {
    let Some(guard) = workflow.guards.get(name) else { return format!("the undefined guard '{name}'") };
    let found = match guard {
        Guard::Field { field, .. } => match context.get(field) {
            Some(value) => format!(", but {field} is {value}"),
            None => format!(", but {field} is not in the event's data or the context"),
        },
        Guard::Run { .. } => String::new(),
    };
    format!("the guard '{name}' ({}{found})", describe_guard(guard))
}

#[cfg(test)]
mod tests {
    use Operator::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn operators_compare_without_coercion() {
        let cases = [
            (json!(1), Eq, json!(1.0), true),
            (json!("1"), Eq, json!(1), false),
            (json!("1"), Neq, json!(1), true),
            (json!(9_007_199_254_740_993_u64), Eq, json!(9_007_199_254_740_992_u64), false),
            (json!(80), Gt, json!(80), false),
            (json!(80.5), Gt, json!(80), true),
            (json!(80), Gte, json!(80), true),
            (json!("90"), Gte, json!(80), false),
            (json!(-1), Lt, json!(0), true),
            (json!(1), Lte, json!(0), false),
            (json!("b"), In, json!(["a", "b"]), true),
            (json!("b"), In, json!("abc"), false),
            (json!("abc"), Contains, json!(""), true),
            (json!(["a"]), Contains, json!("a"), false),
            (json!(false), Exists, json!(null), true),
            (json!(null), Exists, json!(null), false),
            (json!(null), NotExists, json!(null), true),
        ];
        for (field, op, value, expected) in cases {
            assert_eq!(holds(Some(&field), op, &value), expected, "{field} {op:?} {value}");
        }
    }

    #[test]
    fn a_missing_field_fails_every_operator_but_not_exists() {
        for op in [Eq, Neq, Gt, Gte, Lt, Lte, In, Contains, Exists, NotExists] {
            assert_eq!(holds(None, op, &Value::Null), op == NotExists, "{op:?}");
        }
    }
}
