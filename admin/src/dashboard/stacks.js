// Where the blocked and slow workers are. Workers with the same stack share a row.

/** Frames that say how a thread waits, and not why. A name with no `::` is C's. */
const PLUMBING = /^<?&?(std|core|alloc|parking_lot\w*|lock_api|cofferdam_pool)::|^[^:]*$/;

/**
 * The innermost function that is the program's own, with `<Type as Trait>` as `Type`.
 * @param {string[]} frames
 */
function culprit(frames) {
  const frame = frames.find((it) => !PLUMBING.test(it)) ?? frames[0] ?? "";
  return frame.replace(/^<(.*) as .*>::/, "$1::");
}

/** @param {Stack} stack */
function openStack({ count, threads, frames, unavailable }) {
  const trace = element("pre", {}, unavailable ?? frames.join("\n"));
  openDialog(`Stack of ${counted(count, "worker")} at ${clock(Date.now())}`, [element("p", {}, threads.join(", ")), trace]);
}

/** @type {Table<Stack>} */
const stackTable = new Table("stacks", {
  key: ({ frames, unavailable }) => unavailable ?? frames.join(),
  columns: [
    {
      label: "Function",
      kind: "name",
      text: ({ frames, unavailable }) => (unavailable ? `No trace: ${unavailable}` : culprit(frames)),
      detail: ({ count }) => counted(count, "worker"),
    },
  ],
  actions: [{ label: "Stack", run: openStack }],
});

let nextTraceAt = 0;

/**
 * Asks for traces by themselves and less often, because taking them can take a second.
 * @param {boolean} hasSlowWorkers
 */
async function refreshStacks(hasSlowWorkers) {
  if (hasSlowWorkers && performance.now() < nextTraceAt) return;
  nextTraceAt = hasSlowWorkers ? Infinity : 0;
  try {
    stackTable.show(hasSlowWorkers ? await call(`stacks?${view}`) : { total: 0, from: 0, size: 0, items: [] });
  } catch {
    // The next refresh tells whether the server is gone.
  }
  if (hasSlowWorkers) nextTraceAt = performance.now() + 3000;
}
