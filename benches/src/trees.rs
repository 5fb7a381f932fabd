//! Irregular workloads: seeded random trees over many static names.

use std::hint::black_box;
use std::slice::Iter;

use crate::{Floor, SCOPES_PER_FRAME, Subject};

/// How many names there are.
pub const NAMES: usize = 50;
const MAX_DEPTH: usize = 8;

/// Calls the macro `$then` with its `$arguments`, a semicolon, and each name's number and text.
#[macro_export]
macro_rules! with_names {
    ($then:ident!($($arguments:tt)*)) => {
        $then!($($arguments)*;
            0 "acquire" 1 "decode" 2 "resize" 3 "undistort" 4 "denoise"
            5 "threshold" 6 "segment" 7 "label" 8 "filter" 9 "project"
            10 "cluster" 11 "classify" 12 "score" 13 "match" 14 "track"
            15 "predict" 16 "correct" 17 "fuse" 18 "locate" 19 "map"
            20 "plan" 21 "search" 22 "expand" 23 "smooth" 24 "check"
            25 "steer" 26 "brake" 27 "encode" 28 "compress" 29 "hash"
            30 "sign" 31 "pack" 32 "queue" 33 "send" 34 "receive"
            35 "parse" 36 "validate" 37 "route" 38 "lookup" 39 "insert"
            40 "evict" 41 "merge" 42 "sort" 43 "index" 44 "render"
            45 "shade" 46 "blend" 47 "upload" 48 "present" 49 "report"
        )
    };
}

/// Implements [`Named`] for `$subject`. The macro `$scope` takes a literal name and the body, so
/// each name has a call site of its own, as in a real program.
#[macro_export]
macro_rules! impl_named {
    ($subject:ty, $scope:ident) => {
        impl $crate::trees::Named for $subject {
            #[inline(always)]
            fn named<const NAME: usize>(&self, body: impl FnOnce()) {
                use $crate::scope_by_number;
                $crate::with_names!(scope_by_number!(NAME, $scope, body))
            }
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! scope_by_number {
    ($chosen:ident, $scope:ident, $body:ident; $($number:literal $name:tt)*) => {
        match $chosen {
            $($number => $scope!($name, $body),)*
            _ => unreachable!(),
        }
    };
}

/// A subject whose scopes can have any of [`NAMES`] names.
pub trait Named: Subject {
    /// Runs `body` in a scope with the name of that number.
    fn named<const NAME: usize>(&self, body: impl FnOnce());
}

impl Named for Floor {
    #[inline(always)]
    fn named<const NAME: usize>(&self, body: impl FnOnce()) {
        self.scope(body);
    }
}

/// A scope in a list where each is followed by its descendants.
#[derive(Clone, Copy)]
struct Call {
    name: u8,
    children: u8,
    /// How many numbers it sorts before it calls its children.
    work: u16,
}

/// Frames to run, made beforehand so that drawing them is not timed.
pub struct Trees(Vec<Call>);

impl Trees {
    /// Frames of 20 to 180 empty scopes. Each scope's depth and name are drawn afresh.
    pub fn random(frames: usize) -> Self {
        let (mut trees, mut random) = (Self(Vec::new()), Random::default());
        for _ in 0..frames {
            let scopes = SCOPES_PER_FRAME - 80 + random.below(161);
            let names: Vec<usize> = (1..scopes).map(|_| random.below(NAMES)).collect();
            trees.add_frame(names, &mut random);
        }
        trees
    }

    /// One frame of [`NAMES`] scopes, its root included, each with a name of its own.
    pub fn each_name_once() -> Self {
        let mut trees = Self(Vec::new());
        trees.add_frame(1..NAMES, &mut Random::default());
        trees
    }

    fn add_frame(&mut self, names: impl IntoIterator<Item = usize>, random: &mut Random) {
        let mut open = vec![self.0.len()];
        self.0.push(Call { name: 0, children: 0, work: 0 });
        for name in names {
            while open.len() == MAX_DEPTH || open.len() > 1 && random.below(2) == 0 {
                open.pop();
            }
            self.0[open[open.len() - 1]].children += 1;
            open.push(self.0.len());
            self.0.push(Call { name: name as u8, children: 0, work: 0 });
        }
    }

    /// Has each scope sort 50 to 400 random numbers, which takes microseconds.
    pub fn with_work(mut self) -> Self {
        let mut random = Random::default();
        self.0.iter_mut().for_each(|call| call.work = 50 + random.below(351) as u16);
        self
    }

    /// How many scopes one run makes.
    pub fn scopes(&self) -> usize {
        self.0.len()
    }

    /// Runs every frame.
    pub fn run(&self, subject: &impl Named) {
        let mut walk = Walk { calls: self.0.iter(), random: Random::default(), numbers: vec![] };
        while let Some(&root) = walk.calls.next() {
            subject.frame(|| walk.inside(subject, root));
        }
    }
}

struct Walk<'a> {
    calls: Iter<'a, Call>,
    random: Random,
    numbers: Vec<u64>,
}

impl Walk<'_> {
    #[inline(never)]
    fn inside<S: Named>(&mut self, subject: &S, call: Call) {
        macro_rules! functions {
            (; $($number:literal $name:tt)*) => { [$(Self::function::<S, $number>),*] };
        }
        let functions: &[fn(&mut Self, &S, Call); NAMES] = &const { with_names!(functions!()) };
        if call.work > 0 {
            self.sort(call.work);
        }
        for _ in 0..call.children {
            let Some(&child) = self.calls.next() else { return };
            functions[usize::from(child.name)](self, subject, child);
        }
    }

    /// Stands for one instrumented function of a program.
    fn function<S: Named, const NAME: usize>(&mut self, subject: &S, call: Call) {
        // Without this the floor's functions would be merged, and only it would predict each call.
        black_box(NAME);
        subject.named::<NAME>(|| self.inside(subject, call));
    }

    #[inline(never)]
    fn sort(&mut self, count: u16) {
        self.numbers.clear();
        self.numbers.extend((0..count).map(|_| self.random.next()));
        black_box(&mut self.numbers).sort_unstable();
    }
}

/// A linear congruential generator, so that every build and subject gets the same trees.
#[derive(Default)]
pub struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        self.0 >> 32
    }

    /// A number from 0 to below `limit`.
    pub fn below(&mut self, limit: usize) -> usize {
        ((self.next() * limit as u64) >> 32) as usize
    }
}
