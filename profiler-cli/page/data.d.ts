// What `perfinfo report` puts into the page. Times are nanoseconds into the log.

export interface Data {
  title: string;
  /** As in `2,000 calls on 3 threads over 1.20 s`. */
  facts: string;
  /** The filters' flags, as in `--from 2s --thread main`. */
  filters: string | null;
  /** What the log lacks. That can be something even if it has every call. */
  caveats: string | null;
  isComplete: boolean;
  /** The changes of settings while the program ran. */
  changes: [at: number, settings: string][];
  /** `null` if the log has its end, and every thread has left its scopes. */
  ending: Ending | null;
  notes: string[];
  /** Whether the log has start times. Without them, calls lie end to end. */
  timed: boolean;
  /** The stretch of time that the page covers. */
  from: number;
  to: number;
  /** Whether the cost chart starts with a logarithmic axis. */
  logScale: boolean;
  names: Name[];
  /** An index into `names`, and the place in the source. */
  sites: [name: number, source: string][];
  threads: string[];
  stateColours: Record<"running" | "runnable" | "blocked", string>;
  series: Series[];
  scopes: Scope[];
  /** What `?` and `~` mean in the summary's columns of usage. */
  usageNotes: string[];
  /** By thread, then start; parents come before their children. */
  segments: SegmentRow[];
  baselines: BaselineRow[];
  cells: CellRow[];
  /** Set if the log lacks the thread states of some or all calls. */
  statesNote: string | null;
  /** The rows are in pre-order. */
  flame: { weight: number; rows: FlameRow[]; note: string };
  /** Whether the log has values, and whether the page has had to leave some out. */
  hasValues: boolean;
  lacksValues: boolean;
  flows: Flow[];
  /** `note` is about the polls that held their threads. */
  latency: { calls: SlowFuture[]; note: string | null };
  /** Only so many calls get a verdict, the slow ones first. */
  verdicts: Verdict[];
  typicalCalls: TypicalCall[];
}

/** What `perfinfo stacks` says. */
export interface Ending {
  life: "died" | "running" | "finished" | "unknown";
  /** As in `rover (process 812) has died`, and what the log can tell about that. */
  title: string;
  about: string;
  /** Of the log's last moment. */
  timeOfDay: string | null;
  /** Those that hang come first, and then those that recorded last. */
  threads: LastStack[];
  deadlocks: string[];
  notes: string[];
}

export interface LastStack {
  label: string;
  /** It is no thread, but a future that was between two polls. */
  isFuture: boolean;
  lastEvent: number;
  /** The scopes that the thread never left, outermost first, as indices into `segments`. */
  open: number[];
  /** The innermost of them that has taken far longer than usual. */
  hang: { segment: number; median: number; exact: boolean } | null;
  /** The lock that it waits for, and who holds that. */
  wait: string | null;
  /** What it was last seen doing, and its stack then, innermost first. */
  seen: string | null;
  stack: string[];
}

export interface Name {
  short: string;
  /** Absent if it is the same as `short`. */
  full?: string;
  colour: string;
}

/** A line of the cost chart. `count` includes the calls that were thinned out. */
export interface Series {
  label: string;
  colour: string;
  count: number;
}

/** A row of the summary. */
export interface Scope extends Spread {
  name: number;
  count: number;
  folded: number;
  /** Calls that were counted but not timed. If there are any, the times are estimates. */
  untimed: number;
  panics: number;
  threads: number;
  total: number;
  self: number;
  wall: number;
  /** Whether its calls waited between polls. Its own spread is that of their busy times. */
  future: boolean;
  /** The spread of a future's wall times, if the log has it. */
  latency: Spread | null;
  // What its calls used, with their children. Each is `null` if it was not measured.
  running: number | null;
  runnable: number | null;
  blocked: number | null;
  pageFaults: number | null;
  allocations: number | null;
  allocatedBytes: number | null;
  /** Whether its calls are so short that their thread states and page faults are only roughly known. */
  rough: boolean;
}

/** How the times of a scope's calls are distributed. */
export interface Spread {
  min: number;
  mean: number;
  deviation: number;
  median: number;
  p90: number;
  p99: number;
  max: number;
  /** Whether the percentiles are exact, rather than within 1%. */
  exact: boolean;
  /** Counts in bins of equal ratio from `min` to `max`. */
  histogram: number[];
}

export type Kind = "call" | "poll" | "fold" | "open" | "unfinished" | "value";

export type FoldTimes = Record<"total" | "min" | "max", number>;

/** The fields that only a few segments have. */
export interface Extra {
  kind?: Kind;
  panicked?: boolean;
  cancelled?: boolean;
  /** `wall` is set for futures that waited. */
  fold?: FoldTimes & { count: number; wall?: FoldTimes };
  /** Set if it never ended and is a point of the cost chart: its extra time as a spike, or 0. */
  overdue?: number;
  /** All but `id` is 0 on a poll. */
  future?: { id: number; polls: number; busy: number; began: number };
  /** It was given a parent with `parent =`: that segment's index, or -1 if the page lacks it. */
  link?: number;
  values?: [name: number, text: string][];
  /** In a log without start times, its place among the calls of its name, from 1. */
  number?: number;
  /** How many of its values and children the page had no room for. */
  thinnedValues?: number;
  thinnedChildren?: number;
  /** Absent if nothing was allocated, or allocations were not counted. */
  allocated?: { count: number; bytes: number };
  /** For a wait for a lock, the thread that held the lock. */
  holder?: string;
}

/**
 * `parent`, `series` and `baseline` are indices, or -1. `states` is `null` for a fold and if they are unknown or
 * rough, and may add up to a little less than `length`. For a future's call, `start`, `length` and `states` are those
 * of its last poll.
 */
export type SegmentRow = [
  site: number,
  thread: number,
  depth: number,
  start: number,
  length: number,
  self: number,
  parent: number,
  series: number,
  baseline: number,
  states: [running: number, runnable: number, blocked: number, pageFaults: number] | null,
  extra?: Extra,
];

/** The calls on one path. `spikeAbove` is `null` if they are too few to tell a spike. */
export type BaselineRow = [count: number, median: number, exact: boolean, spikeAbove: number | null];

/** Neighbouring scopes that were thinned out; `name` is that of the longest. */
export type CellRow = [
  name: number,
  thread: number,
  depth: number,
  start: number,
  length: number,
  count: number,
  longest: number,
];

/** `weight` is the self time of the path and of all below it. */
export type FlameRow = [name: number, depth: number, count: number, total: number, self: number, weight: number];

/** What `perfinfo slowest` says about one call. */
export interface Verdict {
  /** Indices into `segments` and `typicalCalls`. */
  segment: number;
  typical: number;
  /** The cause, with the main finding first. Empty if the call was no slower than the typical one. */
  findings: Finding[];
  /** The names from below the call down to the scope that the first sentence blames, if it blames one. */
  path?: number[];
  /** What the call's callers had recorded last when it began. */
  callerValues?: [name: number, text: string][];
  usage?: Usage;
}

/** `stack` is where the thread was seen, innermost first, and what its symbols lack. */
export type Finding = [sentence: string, ...stack: string[]];

/** What `perfinfo slowest NAME --wall` says about a slow call of a future. */
export interface SlowFuture {
  name: string;
  start: number;
  wall: number;
  median: number;
  findings: Finding[];
}

/** The written call of a name whose time is nearest the median. */
export interface TypicalCall {
  /** The name of its scope, or of its Apollo frame. */
  name: number;
  busy: number;
  self: number;
  /** The longest first. */
  children: { name: number; isWorker: boolean; time: number }[];
  hasMoreChildren: boolean;
  /** Whether it calls itself. `self` and `children` are then sums over all levels. */
  isRecursive: boolean;
  usage?: Usage;
}

/**
 * The figures are the running, runnable and blocked time, the page faults, the allocations and their bytes. Each is
 * `null` if it is unknown. `rough` is set if the call is too short for the first four to be exact.
 */
export type Usage = [figures: (number | null)[], rough: boolean];

/** Items that pass through stages. What folding hides is `null`. */
export interface Flow {
  /** The name of the value that tells items apart. */
  name: string;
  count: number;
  /** The times are text, because where calls were folded only a range may be known. */
  latency: [statistic: string, time: string][];
  stages: FlowStage[];
  stagesLeftOut: number;
  /** Slowest first. */
  items: FlowItem[];
  notes: string[];
}

export interface FlowStage {
  name: string;
  count: number;
  /** Its shares of all items' time, from 0 to 1. */
  waiting: number | null;
  work: number | null;
  median: number | null;
  max: number | null;
}

export interface FlowItem {
  value: string;
  start: number;
  /** The least that its latency can be. */
  length: number;
  latency: string;
  stages: ItemStage[];
  stagesLeftOut: number;
}

export interface ItemStage {
  name: string;
  /** From the item's start. */
  offset: number;
  wait: number | null;
  total: number | null;
  stalled: boolean;
  remark: string;
}
