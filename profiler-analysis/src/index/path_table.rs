//! Paths through a tree, each stored once and known by a number.

use std::hash::Hash;

use foldhash::HashMap;

#[derive(Clone, Copy, Debug)]
struct Entry<Step> {
    parent: Option<u32>,
    step: Step,
    depth: u32,
}

/// A table of paths. Their numbers count up from 0, and a parent's is lower than its children's.
#[derive(Clone, Debug)]
pub struct PathTable<Step> {
    entries: Vec<Entry<Step>>,
    numbers: HashMap<(Option<u32>, Step), u32>,
}

impl<Step> Default for PathTable<Step> {
    fn default() -> Self {
        Self { entries: Vec::new(), numbers: HashMap::default() }
    }
}

impl<Step: Copy + Eq + Hash> PathTable<Step> {
    /// The path that continues `parent` with `step`, added if new.
    pub fn add(&mut self, parent: Option<u32>, step: Step) -> u32 {
        *self.numbers.entry((parent, step)).or_insert_with(|| {
            let depth = parent.map_or(0, |parent| self.entries[parent as usize].depth) + 1;
            self.entries.push(Entry { parent, step, depth });
            self.entries.len() as u32 - 1
        })
    }

    pub fn find(&self, parent: Option<u32>, step: Step) -> Option<u32> {
        self.numbers.get(&(parent, step)).copied()
    }

    pub fn count(&self) -> u32 {
        self.entries.len() as u32
    }

    pub fn parent(&self, path: u32) -> Option<u32> {
        self.entries[path as usize].parent
    }

    pub fn last_step(&self, path: u32) -> Step {
        self.entries[path as usize].step
    }

    /// 1 for a root.
    pub fn depth(&self, path: u32) -> u32 {
        self.entries[path as usize].depth
    }
}
