// What `perfinfo report` puts into the page. Times are nanoseconds into the log.

export interface Data {
  title: string;
  facts: string;
  warnings: string[];
  notes: string[];
  /** Whether the log has start times. Without them, calls lie end to end. */
  timed: boolean;
  from: number;
  to: number;
  logScale: boolean;
  names: Name[];
  /** An index into `names`, and the place in the source. */
  sites: [name: number, source: string][];
  threads: string[];
  series: Series[];
  scopes: Scope[];
  /** By thread, then start; parents come before their children. */
  spans: SpanRow[];
  cells: CellRow[];
  /** The rows are in pre-order. */
  flame: { weight: number; rows: FlameRow[]; note: string };
}

export interface Name {
  short: string;
  /** Absent if it is the same as `short`. */
  full?: string;
  colour: string;
}

export interface Series {
  label: string;
  colour: string;
  count: number;
  median: number;
}

export interface Scope {
  name: number;
  count: number;
  folded: number;
  panics: number;
  threads: number;
  total: number;
  self: number;
  wall: number;
  min: number;
  mean: number;
  deviation: number;
  median: number;
  p90: number;
  p99: number;
  max: number;
  /** Counts in bins of equal ratio from `min` to `max`. */
  histogram: number[];
}

export type Kind = "call" | "poll" | "fold" | "open" | "unfinished" | "value";

/** What few spans have. */
export interface Extra {
  kind?: Kind;
  panicked?: boolean;
  cancelled?: boolean;
  fold?: { count: number; total: number; min: number; max: number };
  /** All but `id` is 0 on a poll. */
  future?: { id: number; polls: number; busy: number; began: number };
  /** It was given a parent with `parent =`: that span's index, or -1 if the page lacks it. */
  link?: number;
  values?: [name: number, text: string][];
  /** In a log without start times, its place among the calls of its name, from 1. */
  number?: number;
  thinnedValues?: number;
  thinnedChildren?: number;
}

/** `parent` and `series` are indices, or -1. */
export type SpanRow = [
  site: number,
  thread: number,
  depth: number,
  start: number,
  length: number,
  self: number,
  parent: number,
  series: number,
  extra?: Extra,
];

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
