// The operator's rules, the switch that makes fences only observe, and the record of changes.

const RULE_ACTIONS = {
  block: "Refuse all of its requests.",
  limit: "Let some through, and answer the rest with 429.",
  exempt: "No fence holds it back, even if it hangs.",
  prefer: "It goes first, and is given up last.",
};
const RULE_LIFETIMES = { "10 minutes": "600", "1 hour": "3600", "1 day": "86400", "Until undone": "" };

/**
 * @param {string} target
 * @param {string} chosen
 */
function openRuleForm(target, chosen = "limit") {
  const choices = Object.entries(RULE_ACTIONS).map(([value, effect]) => {
    const radio = element("input", { type: "radio", name: "verb", value, checked: value === chosen });
    return element("label", {}, radio, element("strong", {}, capitalized(value)), element("small", {}, effect));
  });
  const placeholder = "/reports/*, GET /users/{id} or client 10.0.0.7";
  const subject = element("input", { name: "subject", value: target, placeholder, required: true, autocapitalize: "none", spellcheck: false });
  const atOnce = element("input", { name: "at_once", type: "number", min: "1", value: "2" });
  const rate = element("input", { name: "per_second", type: "number", min: "1", placeholder: "any" });
  const limits = element("fieldset", { className: "fields" }, field("Requests at once", atOnce), field("Requests a second", rate));
  const lifetimes = Object.entries(RULE_LIFETIMES).map(([label, seconds]) => new Option(label, seconds));
  const lifetime = element("select", { name: "seconds" }, ...lifetimes);
  lifetime.value = RULE_LIFETIMES["1 hour"];

  const number = (/** @type {{value: string}} */ { value }) => (value ? Number(value) : undefined);
  const action = () => part("dialog [name=verb]:checked").value;
  function submit() {
    const amounts = action() === "limit" && { at_once: number(atOnce), per_second: number(rate) };
    return change(action(), { target: subject.value.trim(), seconds: number(lifetime), ...amounts });
  }
  function showChoice() {
    limits.hidden = limits.disabled = action() !== "limit";
    setText(part("#confirm"), capitalized(action()));
  }
  const group = element("div", { className: "choices", role: "radiogroup", ariaLabel: "Action", onchange: showChoice }, ...choices);
  openDialog("Add a rule", [dialogForm(submit, field("Route, URL or client", subject), group, limits, field("For", lifetime), submitRow(""))]);
  showChoice();
}

/** @type {Table<Rule>} */
const ruleTable = new Table("rules", {
  key: (rule) => String(rule.id),
  columns: [
    {
      label: "Target",
      kind: "name",
      sort: "target",
      text: (rule) => rule.target,
      detail: (rule) => facts(rule.at_once && `${rule.at_once} at once`, rule.per_second && `${rule.per_second} a second`),
    },
    { label: "Rule", kind: "state", sort: "action", text: (rule) => rule.action },
    countColumn("Matched", "matched"),
    countColumn("Refused", "refused"),
    { label: "Ends", kind: "figure", sort: "seconds_left", text: ({ seconds_left }) => (seconds_left === null ? "never" : `in ${duration(seconds_left)}`) },
  ],
  actions: [{ label: "Undo", run: ({ id }) => change("undo", { id }) }],
});

/** @type {Table<Change>} */
const recordTable = new Table("record", {
  key: (entry) => String(entry.id),
  columns: [
    { label: "Change", kind: "name", sort: "description", text: (entry) => entry.description },
    { label: "When", kind: "time", sort: "id", text: (entry) => clock(entry.at) },
  ],
  actions: [{ label: (entry) => (entry.can_undo ? "Undo" : ""), run: ({ id }) => change("undo", { id }) }],
});

/** @type {Table<string>} */
const changeTable = new Table("changes", { key: String, columns: [{ label: "Change", kind: "name", text: String }] });

/** @param {boolean | null} isObserving Null if no pool has fences. */
function showObserving(isObserving) {
  part("#observing").hidden = isObserving !== true;
  part("#observe").hidden = isObserving !== false;
}

function confirmObserving() {
  const warning = "No fence will refuse or delay anything, so a route that hangs can take every worker. Incidents will say what the fences would have done.";
  confirmThen("Make the fences only observe?", warning, "Only observe", () => change("observe", { observe: true }));
}

part("#add-rule").addEventListener("click", () => openRuleForm(""));
part("#observe").addEventListener("click", confirmObserving);
part("#enforce").addEventListener("click", guarded(() => change("observe", { observe: false })));
