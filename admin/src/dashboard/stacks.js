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

/** @type {List<Stack>} */
const stackList = new List("stacks", {
  key: ({ frames, unavailable }) => unavailable ?? frames.join(),
  describe: ({ count, threads, frames, unavailable }) => ({
    badge: counted(count, "worker"),
    title: unavailable ? `No trace: ${unavailable}` : culprit(frames),
    detail: threads.join(", "),
  }),
  actions: {
    Stack: ({ count, threads, frames, unavailable }) =>
      openDialog(`Stack of ${counted(count, "worker")}`, element("p", {}, threads.join(", ")), element("pre", {}, unavailable ?? frames.join("\n"))),
  },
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
    stackList.show(hasSlowWorkers ? await call(`stacks?${view}`) : { total: 0, from: 0, size: 0, items: [] });
  } catch {
    // The next refresh tells whether the server is gone.
  }
  if (hasSlowWorkers) nextTraceAt = performance.now() + 3000;
}
