//! What the writer saw of a thread while that was stalled.

/// One look at a stalled thread. It refers to no declaration, so it can be read wherever it stands.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Glimpse {
    /// The moment that it shows.
    pub at_ns: u64,
    /// When the scope or the silence began that was found to be too long.
    pub since_ns: u64,
    /// How much of the stall it stands for. Glimpses grow rarer as a stall goes on.
    pub covers_ns: u64,
    /// For how long the thread had recorded nothing.
    pub silent_ns: u64,
    /// The names of the innermost scopes that were open, outermost first.
    pub scopes: Vec<String>,
    /// The ids of the futures whose polls were among those scopes.
    pub futures: Vec<u64>,
    /// In a wait for a lock, the latest threads to have taken it, the very latest first.
    pub takings: Vec<LockTaking>,
    /// `None` if the run takes no stacks.
    pub backtrace: Option<Backtrace>,
}

/// One time that a thread took a lock.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LockTaking {
    /// The system's id of the thread.
    pub thread_id: u64,
    /// The start of the thread's name.
    pub thread_name: String,
    /// The names of the scopes that it was in, outermost first.
    pub path: Vec<String>,
    /// When it took the lock.
    pub taken_ns: u64,
}

/// Where in its machine code a thread was.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Backtrace {
    /// Otherwise it was running, or ready to, or its state could not be read.
    pub is_blocked: bool,
    /// The system call that it was blocked in, or empty.
    pub system_call: String,
    /// The file or the like that the system call was given, or empty.
    pub target: String,
    /// The files that `addresses` refer to.
    pub binaries: Vec<Binary>,
    /// Innermost first: an index into `binaries`, and an address as that file has it. A caller's is
    /// that of the last byte of its call.
    pub addresses: Vec<(usize, u64)>,
    /// The addresses reach the thread's first function.
    pub is_whole: bool,
    /// Why there are no addresses, or empty.
    pub obstacle: String,
}

/// An executable or a shared library.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Binary {
    /// Where it was loaded from.
    pub path: String,
    /// In hexadecimal. Empty if it has none.
    pub build_id: String,
}

impl Backtrace {
    /// Whether idle threads commonly wait for work in the system call of this name.
    pub fn may_await_work(system_call: &str) -> bool {
        let parts = ["futex", "poll", "select", "io_uring", "accept"];
        parts.iter().any(|part| system_call.contains(part))
    }
}
