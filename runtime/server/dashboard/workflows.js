// The list of workflows, and the form that submits one.
import { get, poll, send } from "./api.js";
import { action, errorBox, field, h, live, row, seconds, section, state, table, time } from "./view.js";

const pageLength = 50;

export const took = (w) => (w.ended_at ? seconds(Math.max(new Date(w.ended_at) - new Date(w.submitted_at), 0) / 1000) : "");
export const deadline = (w) => w.deadline_s && [seconds(w.deadline_s), " ", w.deadline_met !== undefined && state(w.deadline_met ? "met" : "missed")];

export function workflows(before) {
  const list = live(({ workflows }) => [
    table(["Name", "State", "Submitted", "Took", "Deadline"], workflows.map((w) => [
      h("a", { href: "#/workflow/" + w.id }, w.name), state(w.state), time(w.submitted_at), took(w), deadline(w),
    ]), ["There are none. ", h("a", { href: "#/submit" }, "Submit one.")]),
    row(before && h("a", { href: "#/workflows" }, "Newest"), workflows.length === pageLength && h("a", { href: "#/workflows/" + workflows.at(-1).id }, "Older")),
  ]);
  poll(async () => list.show(await get(`/workflows?limit=${pageLength}&before=${before}`)));
  return [section("Workflows", list)];
}

export function submit() {
  const errors = errorBox(), files = h("input", { type: "file", multiple: "" });
  const text = h("textarea", { id: "text", rows: 12, spellcheck: "false", placeholder: "name: hello\ndeadline: 30s\ntasks:\n  - {name: greet, run: echo hello}" });
  const params = h("textarea", { rows: 2, spellcheck: "false" });
  const chosen = h("input", { type: "file", accept: ".yaml,.yml,.json", onchange: () => (text.disabled = chosen.files.length > 0) });
  return [section("Submit a workflow", h("form", {},
    field("Workflow", "as YAML", text), field("Or its file", "", chosen),
    field("Its files", "those that it lists under files", files), field("Parameters", "NAME=value, one on a line", params),
    action("Submit", errors, async () => {
      const form = new FormData();
      form.append("workflow", chosen.files[0] ?? new File([text.value], "workflow"));
      for (const file of files.files) form.append("file:" + file.name, file);
      const query = new URLSearchParams(params.value.split("\n").filter((line) => line.trim()).map((line) => ["param", line]));
      location.hash = "#/workflow/" + (await send("/workflows?" + query, form)).id;
    }, { class: "main" }), errors))];
}
