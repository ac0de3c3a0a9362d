// The proxy's upstreams, and draining one.

/** @param {string} upstream */
async function drain(upstream) {
  const body = { upstream, draining: true };
  const { warning } = await call("drain", { ...body, dry_run: true });
  if (warning) confirmThen("Drain this upstream?", warning, "Drain it anyway", () => change("drain", body));
  else await change("drain", body);
}

/** @type {Table<Upstream>} */
const upstreamTable = new Table("upstreams", {
  key: (upstream) => upstream.address,
  columns: [
    { label: "Address", kind: "name", sort: "address", text: (it) => it.address },
    { label: "State", kind: "state", sort: "state", text: (it) => it.state, tone: (it) => ({ up: "good", down: "bad", stalled: "bad" })[it.state] ?? "warn" },
    { label: "Busy", kind: "figure", sort: "-busy", text: ({ busy, workers }) => (workers === null ? `${busy}` : `${busy} of ${workers}`) },
    countColumn("Queued", "queued"),
  ],
  actions: [
    {
      label: ({ state }) => ({ draining: "Resume", removed: "" })[state] ?? "Drain",
      run: ({ address, state }) => (state === "draining" ? change("drain", { upstream: address, draining: false }) : drain(address)),
    },
  ],
});
