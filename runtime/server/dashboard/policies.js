// The active policy, those before it, and the shadow.
import { get, poll, send } from "./api.js";
import { action, amount, errorBox, fault, field, figures, h, half, live, muted, row, seconds, section, state, table, time } from "./view.js";

export function policies() {
  const errors = errorBox(), changeErrors = errorBox();
  const names = h("select", { id: "built-in" }), files = h("input", { id: "upload", type: "file", multiple: "", onchange: () => (names.disabled = files.files.length > 0) });
  const list = live(({ policies, updates }) => [
    table(["Policy", "State", "Kind", "Version", "Last activated"], policies.toSorted((a, b) => (b.state === "active") - (a.state === "active")).map((p) => [[p.name, fault(p.fault)], state(p.state), p.kind, p.version, time(p.activated_at)])),
    row(action("Roll back", errors, () => send("/policies/rollback"), { disabled: !policies.some((p) => p.state === "standby") })),
    updates && muted(`Only signed bundles are taken. The newest had serial ${updates.serial}.`), fault(updates?.error),
  ]);
  const shadow = live((s) => (s ? [shadowReport(s), row(action("Stop", errors, () => send("/policies/shadow", null, "DELETE")))] : muted("There is none. A shadow sees the live decisions and changes nothing.")));
  poll(async () => {
    const all = await get("/policies");
    if (!names.length) names.append(...all.built_in.map((name) => h("option", {}, name)));
    list.show({ policies: all.policies, updates: all.updates });
    shadow.show(all.shadow ?? null);
  });
  const override = h("div");
  const change = (path, query = "") => async () => {
    override.replaceChildren();
    try {
      await upload(path, query, names.value, [...files.files]);
    } catch (error) {
      const regression = error.cause?.regression;
      if (regression) override.append(comparison(regression), row(action("Use anyway", changeErrors, change(path, "?force=true"))));
      throw error;
    }
    files.value = "";
    names.disabled = false;
  };
  // The offer is for the policy that was refused, so it goes when another is chosen.
  for (const input of [names, files]) input.addEventListener("change", () => override.replaceChildren());
  return [
    section("Policies", list, errors),
    half("Change", field("Built in", "", names), field("Or upload", "a .wasm file, a signed bundle, or the three files of a policy's folder", files),
      row(action("Use", changeErrors, change("/policies"), { class: "main" }), action("Shadow", changeErrors, change("/policies/shadow"))), changeErrors, override,
      muted("The gateway refuses a policy that faults, or that does clearly worse than the active one on the last week's workflows. That check can take a minute.")),
    half("Shadow", shadow),
  ];
}

function comparison(regression) {
  const percent = (share) => (share === undefined ? "-" : (100 * share).toFixed(1) + "%");
  const rows = (regression.comparison ?? []).map((r) => [r.policy, percent(r.deadline_hit_rate), amount(r.energy_j, "J"), seconds(r.makespan_mean_s)]);
  return table(["Simulated", "Deadlines met", "Energy", "Mean time"], rows, "There are no figures to compare.");
}

const base64 = (file) => new Promise((resolve, reject) => {
  const reader = Object.assign(new FileReader(), { onload: () => resolve(reader.result.split(",")[1]), onerror: () => reject(reader.error) });
  reader.readAsDataURL(file);
});

async function upload(path, query, builtIn, files) {
  const source = { name: files[0]?.name ?? builtIn };
  if (files.length === 1 && source.name.endsWith(".wasm")) {
    source.module = await base64(files[0]);
  } else if (files.some((file) => /\.(onnx|json)$/.test(file.name))) {
    const [manifest, tier, node] = await Promise.all(["manifest.json", "tier.onnx", "node.onnx"].map((name) => {
      const file = files.find((file) => file.name === name);
      if (!file) throw new Error(`Choose ${name} too.`);
      return base64(file);
    }));
    Object.assign(source, { name: "uploaded", bundle: { manifest, tier, node } });
  } else if (files.length) {
    return send(path + "/bundle" + query, files[0]);
  }
  return send(path + query, JSON.stringify(source));
}

function shadowReport(s) {
  const differed = s.compared - s.agreed, signed = (value, show) => (value > 0 ? "+" : "") + show(value / differed);
  return [
    h("p", {}, h("b", {}, s.name), `, since ${time(s.since)}, has agreed on ${s.agreed} of ${s.compared} decisions.`),
    differed > 0 && [muted("Where it differed, its choice against the live one, on average:"),
      figures([["energy", signed(s.added_energy_j, (j) => amount(j, "J"))], ["finish", signed(s.finish_s, seconds)], ["lateness", signed(s.lateness_s, seconds)]])],
    s.skipped > 0 && muted(`It was too slow to see ${s.skipped} more.`), s.faults > 0 && fault(`It failed on ${s.faults} more; the last time, ${s.last_fault}.`),
  ];
}
