// Calls to the gateway, and the repetition of those that keep a page up to date.

export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (text) => sessionStorage.setItem("token", text),
  clear: () => sessionStorage.removeItem("token"),
};

export async function call(path, options = {}) {
  const response = await fetch("/v1" + path, { ...options, cache: "no-store", headers: { Authorization: "Bearer " + token.get() } });
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("refused"));
  const refusal = await response.json();
  throw new Error(refusal.error, { cause: refusal });
}

export const get = async (path) => (await call(path)).json();
export const send = async (path, body, method = "POST") => (await call(path, { method, body })).json();

const jobs = new Set();

// poll runs a job now and then again, until the job returns true or the page is left. Slow jobs
// run less often, and none runs in a hidden tab, so that a small gateway is not kept busy.
export function poll(work, everyMs = 1500) {
  let timer, turn = Promise.resolve();
  const job = { stop: () => jobs.delete(job), run: () => (turn = turn.then(step)) };
  async function step() {
    clearTimeout(timer);
    const began = performance.now();
    try {
      if (!jobs.has(job) || (!document.hidden && (await work()))) return;
      job.trouble = "";
    } catch (error) {
      job.trouble = error instanceof TypeError ? "The gateway cannot be reached. What is shown may be old." : error.message;
    }
    showTrouble();
    timer = setTimeout(job.run, Math.max(everyMs, 10 * (performance.now() - began)));
  }
  jobs.add(job);
  job.run();
  return job;
}

function showTrouble() {
  const banner = document.getElementById("trouble");
  banner.textContent = [...jobs].find((job) => job.trouble)?.trouble ?? "";
  banner.hidden = !banner.textContent;
}

export const refresh = () => jobs.forEach((job) => job.run());

export function stopPolling() {
  jobs.clear();
  showTrouble();
}
