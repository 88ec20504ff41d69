// A workflow's graph, from the top down. A row that is too wide has its like tasks in one box.
import { h, svg } from "./view.js";

const width = 124, height = 40, gapX = 12, gapY = 30, mostInRow = 6, mostRows = 200;
const byUrgency = ["failed", "running", "queued", "waiting", "cancelled", "skipped", "succeeded"];

function depths(parents) {
  const depth = parents.map(() => 0), waiting = parents.map((list) => list.length), children = parents.map(() => []);
  parents.forEach((list, task) => list.forEach((parent) => children[parent].push(task)));
  const order = [...waiting.keys()].filter((task) => !waiting[task]);
  for (const task of order) {
    for (const child of children[task]) {
      depth[child] = Math.max(depth[child], depth[task] + 1);
      if (--waiting[child] === 0) order.push(child);
    }
  }
  return depth;
}

function boxes(tasks) {
  if (tasks.length <= mostInRow) return tasks.map((t) => ({ name: t.name, tasks: [t] }));
  const groups = [...Map.groupBy(tasks, (t) => t.name.replace(/\/.*|[-_ ]*\d+$/, ""))].map(([name, tasks]) => ({ name, tasks }));
  if (groups.length > mostInRow) groups.push({ name: "others", tasks: groups.splice(mostInRow - 1).flatMap((group) => group.tasks) });
  return groups;
}

function draw(box, choose) {
  const first = box.tasks.reduce((a, b) => (byUrgency.indexOf(b.state) < byUrgency.indexOf(a.state) ? b : a));
  const alike = box.tasks.filter((t) => t.state === first.state).length, letters = [...box.name];
  const about = box.tasks.length === 1 ? first.state : alike === box.tasks.length ? `${alike} ${first.state}` : `${alike}/${box.tasks.length} ${first.state}`;
  return svg("g", { class: "task " + first.state, transform: `translate(${box.x} ${box.y})`, onclick: () => choose(first.name) },
    svg("title", {}, box.name), svg("rect", { x: -width / 2, width, height, rx: 6 }),
    svg("text", { y: 17, "font-weight": 600 }, letters.length > 14 ? letters.slice(0, 13).join("") + "…" : box.name), svg("text", { y: 32 }, about));
}

export function dag(tasks, parents, choose) {
  const depth = depths(parents), byDepth = Map.groupBy(tasks.map((t, index) => ({ ...t, index })), (t) => depth[t.index]);
  const rows = Array.from({ length: Math.min(byDepth.size, mostRows) }, (_, i) => boxes(byDepth.get(i)));
  const whole = Math.max(...rows.map((row) => row.length)) * (width + gapX), boxOf = [], edges = new Set();
  rows.forEach((row, i) => row.forEach((box, k) => {
    Object.assign(box, { x: whole / 2 + (k - (row.length - 1) / 2) * (width + gapX), y: 1 + i * (height + gapY) });
    for (const t of box.tasks) {
      boxOf[t.index] = box;
      for (const { x, y } of parents[t.index].map((parent) => boxOf[parent])) {
        edges.add(`M${x} ${y + height}C${x} ${y + height + gapY / 2} ${box.x} ${box.y - gapY / 2} ${box.x} ${box.y}`);
      }
    }
  }));
  const tall = rows.length * (height + gapY) - gapY + 2;
  const picture = svg("svg", { class: "dag", viewBox: `0 0 ${whole} ${tall}`, role: "img", "aria-label": "The workflow's graph" },
    svg("path", { d: [...edges].join("") }), rows.flat().map((box) => draw(box, choose)));
  Object.assign(picture.style, { maxWidth: whole + "px", minWidth: 0.72 * whole + "px" });
  return h("div", { class: "scrolls" }, picture, byDepth.size > mostRows && `${byDepth.size - mostRows} more rows are left out.`);
}
