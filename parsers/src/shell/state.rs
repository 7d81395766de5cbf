//! What is known of the shell at one point of a line, on all the paths that lead there.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::limits::ALTERNATIVES;
use super::syntax::ast::Function;
use super::values::widest;
use crate::Target;
use crate::invocation::{Gap, Stream, Value};

/// Cheap to clone, because the tables are shared until one side changes.
#[derive(Debug, Clone, PartialEq)]
pub struct State {
    /// False after `exit`, or on the failing side of what cannot fail.
    pub is_reachable: bool,
    pub folders: Rc<Vec<Target>>,
    /// What `popd` returns to, as far as it is known.
    pub folder_stack: Rc<Vec<Rc<Vec<Target>>>>,
    /// Folders that are sure to have been made, each with the number of changes to files before it.
    pub made: Rc<Vec<(String, usize)>>,
    /// The positional parameters are the array `@`.
    pub variables: Rc<BTreeMap<String, Rc<Variable>>>,
    /// The definitions that each name may have.
    pub functions: Rc<BTreeMap<String, Vec<Definition>>>,
    pub descriptors: Rc<BTreeMap<u32, Open>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Variable {
    /// It holds one of these.
    pub contents: Vec<Content>,
    pub may_be_exported: bool,
    pub may_be_read_only: bool,
    pub may_be_integer: bool,
    pub is_associative: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Content {
    /// Whatever it held before the line.
    Inherited,
    Unset,
    Scalar(Value),
    Array(Vec<Value>),
}

/// A function's body, or with `None` no function.
#[derive(Debug, Clone)]
pub struct Definition(pub Option<Rc<Function>>);

impl PartialEq for Definition {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_ref().map(Rc::as_ptr) == other.0.as_ref().map(Rc::as_ptr)
    }
}

/// What a file descriptor leads to.
#[derive(Debug, Clone, PartialEq)]
pub struct Open {
    /// The files that opening it again, through `/dev/fd`, may reach.
    pub files: Vec<Target>,
    pub content: Rc<Stream>,
    /// Set once something may have read part of it.
    pub is_started: Rc<Cell<bool>>,
    /// Set once something may have stopped reading it in the middle of a line.
    pub is_cut: Rc<Cell<bool>>,
}

impl Open {
    pub fn new(files: Vec<Target>, content: Stream) -> Self {
        Self { files, content: Rc::new(content), is_started: Rc::default(), is_cut: Rc::default() }
    }

    pub fn pipe(content: Stream) -> Self {
        // Nothing shows that such a path holds no newline or blank.
        let content = if content == Stream::Paths(Target::Unknown) { content.scrambled() } else { content };
        Self::new(vec![Target::Path("/dev/null".to_owned())], content)
    }

    pub fn inherited(number: u32) -> Self {
        let file = if number <= 2 { Target::Path("/dev/null".to_owned()) } else { Target::Unknown };
        Self::new(vec![file], Stream::Inherited)
    }

    fn join(&self, other: &Self) -> Self {
        if self == other {
            return self.clone();
        }
        // From here on they are not told apart, so a reader of either may be missed.
        self.is_cut.set(true);
        other.is_cut.set(true);
        let content = Stream::Unknown(self.content.gap().or(other.content.gap()));
        let joined = Self::new(either_target(&self.files, &other.files), content);
        // Otherwise a loop that reads from it would never settle.
        joined.is_started.set(self.is_started.get() || other.is_started.get());
        joined.is_cut.set(true);
        joined
    }

    /// As the next reader finds it. What is left of numbers is numbers, but of any other line anything.
    fn into_rest(mut self) -> Self {
        let is_trusted = match &*self.content {
            Stream::Inherited | Stream::File(_) => false,
            Stream::Text(text) => !text.is_empty(),
            content => content.gap() > Gap::Numbers,
        };
        if self.is_cut.get() && is_trusted {
            self.content = Rc::new(self.content.scrambled());
        }
        self
    }
}

impl Variable {
    pub fn holding(contents: Vec<Content>) -> Self {
        Self {
            contents,
            may_be_exported: false,
            may_be_read_only: false,
            may_be_integer: false,
            is_associative: false,
        }
    }

    pub fn inherited() -> Self {
        Self::holding(vec![Content::Inherited])
    }

    pub fn add(&mut self, contents: impl IntoIterator<Item = Content>) {
        for content in contents {
            if !self.contents.iter().any(|held| held.covers(&content)) {
                self.contents.retain(|held| !content.covers(held));
                self.contents.push(content);
            }
            // Each content is compared with all that are held, so those must stay few.
            if self.contents.len() > ALTERNATIVES / 2 {
                self.widen();
            }
        }
    }

    /// Trades the separate values for one that covers them all.
    fn widen(&mut self) {
        let values = || self.contents.iter().flat_map(Content::values);
        let widest = if self.contents.iter().any(|content| matches!(content, Content::Array(_))) {
            Content::Array(vec![widest(values(), true)])
        } else {
            Content::Scalar(widest(values(), false))
        };
        self.contents.retain(|content| matches!(content, Content::Inherited | Content::Unset));
        self.contents.push(widest);
    }

    pub fn join(&self, other: &Self) -> Self {
        let mut joined = self.clone();
        joined.add(other.contents.iter().cloned());
        joined.may_be_exported |= other.may_be_exported;
        joined.may_be_read_only |= other.may_be_read_only;
        joined.may_be_integer |= other.may_be_integer;
        joined.is_associative &= other.is_associative;
        joined
    }

    pub fn size(&self) -> usize {
        self.contents.iter().flat_map(Content::values).map(|value| value.size() + size_of::<Value>()).sum()
    }
}

impl Content {
    pub fn values(&self) -> &[Value] {
        match self {
            Self::Inherited | Self::Unset => &[],
            Self::Scalar(value) => std::slice::from_ref(value),
            Self::Array(values) => values,
        }
    }

    fn covers(&self, other: &Self) -> bool {
        let is_widest = |many| self.values() == [widest(self.values().iter().chain(other.values()), many)];
        match (self, other) {
            _ if self == other => true,
            (Self::Scalar(Value::Integer | Value::Unknown { .. }), Self::Scalar(_)) => is_widest(false),
            (Self::Array(_), Self::Scalar(_) | Self::Array(_)) => is_widest(true),
            _ => false,
        }
    }
}

impl State {
    pub fn new(cwd: &str) -> Self {
        Self {
            is_reachable: true,
            folders: Rc::new(vec![if cwd.starts_with('/') {
                Target::Path(cwd.to_owned())
            } else {
                Target::Unknown
            }]),
            folder_stack: Rc::default(),
            made: Rc::default(),
            variables: Rc::default(),
            functions: Rc::default(),
            descriptors: Rc::default(),
        }
    }

    pub fn unreachable(&self) -> Self {
        Self { is_reachable: false, ..self.clone() }
    }

    pub fn descriptor(&self, number: u32) -> Open {
        self.descriptors.get(&number).cloned().map_or_else(|| Open::inherited(number), Open::into_rest)
    }

    pub fn count_cut_inputs(&self) -> usize {
        self.descriptors.values().filter(|open| open.is_cut.get()).count()
    }

    pub fn open(&mut self, number: u32, open: Open) {
        Rc::make_mut(&mut self.descriptors).insert(number, open);
    }

    /// Makes this the state after either of two paths, and returns the work that it took.
    pub fn join(&mut self, other: &Self) -> usize {
        if !other.is_reachable {
            return 0;
        }
        if !self.is_reachable {
            *self = other.clone();
            return 0;
        }
        let mut work = (self.made.len() + self.folder_stack.len()) * size_of::<String>();
        if self.folders != other.folders {
            self.folders = Rc::new(either_target(&self.folders, &other.folders));
        }
        if self.folder_stack != other.folder_stack {
            self.folder_stack = Rc::default();
        }
        if self.made != other.made {
            let common =
                self.made.iter().zip(other.made.iter()).take_while(|(mine, theirs)| mine == theirs).count();
            Rc::make_mut(&mut self.made).truncate(common);
        }
        let inherited = |_: &String| Rc::new(Variable::inherited());
        let mut compared = 0;
        work += join_tables(&mut self.variables, &other.variables, inherited, |mine, theirs| {
            if Rc::ptr_eq(mine, theirs) {
                return Rc::clone(mine);
            }
            compared += ALTERNATIVES * (mine.size() + theirs.size());
            Rc::new(mine.join(theirs))
        });
        work += join_tables(
            &mut self.functions,
            &other.functions,
            |_| vec![Definition(None)],
            |a, b| either(a, b),
        );
        work + compared
            + join_tables(&mut self.descriptors, &other.descriptors, |&n| Open::inherited(n), Open::join)
    }

    /// Gives up the detail of what a loop keeps changing, so that it settles.
    pub fn widen_since(&mut self, earlier: &Self) {
        if self.folders != earlier.folders {
            self.folders = Rc::new(vec![Target::Unknown]);
        }
        for (name, variable) in Rc::make_mut(&mut self.variables) {
            if earlier.variables.get(name) != Some(variable) {
                Rc::make_mut(variable).widen();
            }
        }
    }
}

fn join_tables<K: Ord + Clone, V: Clone>(
    mine: &mut Rc<BTreeMap<K, V>>,
    theirs: &Rc<BTreeMap<K, V>>,
    absent: impl Fn(&K) -> V,
    mut join: impl FnMut(&V, &V) -> V,
) -> usize {
    if Rc::ptr_eq(mine, theirs) {
        return 0;
    }
    let mine = Rc::make_mut(mine);
    for key in theirs.keys() {
        mine.entry(key.clone()).or_insert_with(|| absent(key));
    }
    for (key, value) in mine.iter_mut() {
        *value = join(value, &theirs.get(key).cloned().unwrap_or_else(|| absent(key)));
    }
    mine.len() * 64
}

pub fn either<T: Clone + PartialEq>(first: &[T], second: &[T]) -> Vec<T> {
    let mut all = first.to_vec();
    for item in second {
        if !all.contains(item) {
            all.push(item.clone());
        }
    }
    all
}

pub fn either_target(first: &[Target], second: &[Target]) -> Vec<Target> {
    let all = either(first, second);
    if all.len() > ALTERNATIVES || all.contains(&Target::Unknown) { vec![Target::Unknown] } else { all }
}
