/** The weighted stacks that html.c writes into every page. */
interface Stacks {
  version: string;
  /** Each frame's full name, its short name, its kind, and whether it was ever inlined. */
  frames: [string, string, Kind, true?][];
  /** "Cart.cs:11" and the like, or "" as the first is. */
  lines: string[];
  /**
   * The call tree, as rows of three: parent, frame and line. Node 0 is the root; a parent precedes
   * its child. Only a stack's most telling call has a line, so siblings can share a frame.
   */
  nodes: number[];
  /** The nodes in which a service waits only because it has nothing to do. */
  idle: number[];
  /** Whether rare call paths were merged to keep the page small. */
  pruned: boolean;
  series: Series[];
  /** Rows of four: index in `series`, node, slice, weight. Times are in microseconds. */
  samples: number[];
}

type Kind = "own" | "package" | "generated" | "framework" | "native" | "tracing" | "placeholder";

/** A frame and a line. */
type Call = [number, number];

/** The page of a comparison. A series' thread is 0 before and 1 after, and its label a verdict. */
interface DiffData extends Stacks {
  /** As in `ntrace diff --json`. */
  diff: {
    metric: Metric;
    unit: string;
    before: { path: string };
    after: { path: string };
    culprit: object | null;
    conclusions: string[];
    notes: string[];
    methods: Change[];
    tests: Change[];
    test_durations: Change[];
    call_counts: Change[];
    call_durations: Change[];
  };
}

interface Change {
  name: string;
  before: number;
  after: number;
  verdict: "noise" | "grew" | "shrank" | "moved";
}

type View = typeof PLAIN_VIEW;

/** Changes the view. With `isSmall`, Back does not stop at the view that it replaces. */
type ChangeView = (changes: Partial<View>, isSmall?: boolean) => void;

/** One process's profile. */
interface PageData extends Stacks {
  report: TraceReport;
  /** Slice N starts at report.from_s + N * slice_s on the trace's clock. */
  slice_s: number;
  /** How the thread samples are weighed. */
  wall_metric: "samples" | "wall";
  /** What --metric said; "samples" if nothing. */
  asked: Metric;
  /** Each is pairs of a slice and an amount: a count, nanoseconds, and bytes. */
  collections: number[];
  pauses: number[];
  heap: number[];
  /** The start and the length of each, in seconds. */
  longest_pauses: [number, number][];
  /** The likeliest to explain a hang first. */
  groups: ThreadGroup[];
  /** One for each of report.awaits.methods. */
  awaiters: Call[];
}

/** The page of a trace or a job, with the profile of the process that it opens on. */
interface JobData extends PageData {
  diagnoses: { headline: string; kind: string; text: string; evidence: string[] }[];
  job: { processes: JobProcess[]; unreadable: string[] };
  /** By their index in job.processes. The page of a single trace has none. */
  others?: Record<string, PageData>;
}

/** As in `ntrace report --json`: each comes after its parent. */
interface JobProcess {
  pid: number;
  depth: number;
  name: string;
  command: string | null;
  dotnet: boolean;
  start_s: number;
  duration_s: number;
  cpu_s: number | null;
  peak_memory_bytes: number | null;
  ending: string;
  exit_code: number | null;
  signal: number | null;
  traces: string[];
  in_detail: boolean;
  sdk: boolean;
  /** "hung for 2m", "crashed" and the like. */
  trouble: string | null;
}

type Metric = "samples" | "wall" | "cpu" | "alloc" | "lock" | "exception" | "await" | "heap";

/** What the weights of some rows belong to. */
interface Series {
  /** Its id. */
  thread: number;
  metric: Metric;
  /** "running" or "waiting", the type allocated or thrown, or a lock's holder. */
  label: string;
}

interface ThreadGroup {
  threads: number[];
  running: boolean;
  unchanged_s: number;
  /** Innermost first. */
  stack: Call[];
  /** "on a lock" and the like, or "". */
  cause: string;
  /** Places in the stack: what it waits in, and whose wait that is. */
  waits_in: number;
  anchor: number;
}

/** `ntrace report --json`, without the methods and the threads' stacks. */
interface TraceReport {
  path: string;
  name: string;
  status: string;
  ending: string;
  end_missing: boolean;
  notes: string[];
  hints: { text: string; flags: string | null }[];
  command: string | null;
  pid: number;
  runtime: string | null;
  platform: string | null;
  started_at: string | null;
  duration_s: number;
  from_s: number;
  to_s: number;
  events: number;
  sample_interval_s: number | null;
  cpu: {
    source: "kernel" | "interrupts" | "estimate";
    description: string;
    total_s: number;
    threads: { id: number; name: string | null; cpu_s: number }[];
  } | null;
  gc: {
    count: number;
    generations: number[];
    induced: number;
    peak_heap_bytes: number;
  };
  exceptions: { type: string; count: number; message: string; thrown_in: string | null }[];
  contention: {
    count: number;
    still_waiting: number;
    sites: { method: string; count: number; wait_ms: number; still_waiting: number }[];
  };
  awaits: { methods: { method: string; pending: number; longest_s: number }[] } | null;
  allocations: { type: string; bytes: number }[];
  counters: ({ name: string; unit: string } & Record<"mean" | "max" | "last", number | null>)[];
  threads: {
    id: number;
    name: string | null;
    samples: number;
    running_samples: number;
    at_end: boolean;
  }[];
  tests: Record<"running" | "slowest", { name: string; duration_s: number }[]> | null;
  requests: {
    routes: { route: string; count: number; median_s: number; p99_s: number; longest_s: number }[];
    slowest: { request: string; start_s: number; duration_s: number; text: string }[];
  } | null;
  calls: { shape: string; count: number; total_s: number; text: string }[];
  heap: {
    objects: number;
    bytes: number;
    pause_s: number;
    memory: string | null;
    holdings: { type: string; text: string; held_by: string; also_held_by: string | null }[];
    types: {
      name: string;
      short: string;
      count: number;
      bytes: number;
      retained_bytes: number | null;
    }[];
  } | null;
  starvation: { from_s: number; to_s: number; text: string } | null;
  trigger: { what: string; from_s: number; time_s: number } | null;
  inspection: { time_s: number; text: string[] } | null;
  gaps: { from_s: number; to_s: number }[];
  marks: { label: string; time_s: number }[];
}
