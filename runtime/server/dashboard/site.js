// The first page: the nodes, and the site's course.
import { get, poll } from "./api.js";
import { amount, chart, fault, figures, h, half, live, muted, section, state, table } from "./view.js";

export function site() {
  const totals = live(figures), nodes = live(nodeTable), trouble = live(fault);
  poll(async () => {
    const [cluster, { policies }] = await Promise.all([get("/nodes"), get("/policies")]);
    const sum = (of) => cluster.nodes.reduce((total, node) => total + of(node), 0);
    totals.show([
      ["nodes awake", `${sum((n) => n.state === "awake")} of ${cluster.nodes.length}`],
      ["tasks running", sum((n) => n.running_tasks)], ["tasks waiting", sum((n) => n.waiting_tasks)],
      ["modelled power", amount(sum((n) => n.modelled_watts), "W")],
      ...(cluster.cost_today ? [["cost today", cluster.cost_today.toFixed(2)]] : []),
      ["active policy", policies.find((p) => p.state === "active")?.name],
    ]);
    nodes.show(cluster.nodes);
    trouble.show(cluster.error);
  });
  const note = "Since the gateway started. A dashed line marks a swap of policy.";
  return [
    section("", totals), section("Nodes", trouble, nodes),
    half("Power", chart("power", "Modelled power over time", { note })),
    half("Deadlines", chart("deadlines", "Deadlines met and missed over time", { note })),
    section("Estimates against run times", chart("estimates", "Estimated against actual run times", { note: "Of the latest workflows. A task above the line ran longer than expected." })),
  ];
}

const nodeTable = (nodes) => table(["Node", "State", "Tier", "Cores in use", "Waiting", "Power", "Energy"], nodes.map((n) => [
  [n.name, fault(n.unhealthy), fault(n.error)],
  [state(n.state), n.drained && [" ", state("drained")], n.unhealthy && [" ", state("unhealthy")], n.stays_awake && ` It stays awake: ${n.stays_awake}.`], n.tier,
  [h("meter", { max: n.cores, value: n.running_cores + n.foreign_cores }), `${n.running_cores} of ${n.cores}`, n.foreign_cores >= 0.1 && `, and ${n.foreign_cores.toFixed(1)} for others`],
  n.waiting_tasks, amount(n.modelled_watts, "W"), amount(n.modelled_energy_j, "J"),
]), "There are no nodes. verge nodes token lets one join.");
