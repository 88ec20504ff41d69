// Plays given placements in SimGrid, and prints the seconds that it took, the last finish and the joules.
// Usage: simgrid plain|full|queued < plan. Plain has no transfers or energy. Queued is full, but a task
// waits for free cores as in Verge, where SimGrid would have tasks share them.
#include <simgrid/plugins/energy.h>
#include <simgrid/s4u.hpp>

#include <chrono>
#include <cstdio>
#include <iostream>
#include <set>

namespace sg = simgrid::s4u;

constexpr double reference_flops = 1e9;

struct Task {
  size_t node, order; // the order of placement, which settles ties
  int cores;
  double runtime_s;
  std::vector<std::pair<Task*, double>> inputs; // parents and bytes
  std::vector<Task*> children;
  size_t blockers = 0, awaited = 0;
  std::vector<sg::ActivityPtr> activities;
};

struct Node {
  sg::Host* host;
  int free_cores, tier;
  double bandwidth;
  std::map<std::pair<double, size_t>, Task*> queue;
};

std::vector<Node> nodes;
std::set<sg::Activity*> interrupt; // the engine returns at the end of an instant if this is not empty
bool transfers, queued;

void start(Task* t) {
  auto exec = sg::Exec::init()->set_flops_amount(t->runtime_s * reference_flops)->set_thread_count(t->cores);
  exec->set_data(t);
  t->activities.push_back(exec);
  exec->set_host(nodes[t->node].host)->start();
}

void join(Task* t) {
  if (!queued) return start(t);
  nodes[t->node].queue[{sg::Engine::get_clock(), t->order}] = t;
  interrupt.insert(nullptr);
}

void place(Task* t) {
  for (auto [parent, bytes] : t->inputs) {
    if (!transfers || parent->node == t->node) continue;
    auto comm = sg::Comm::sendto_init()->set_payload_size(bytes);
    comm->set_data(t);
    t->awaited++;
    t->activities.push_back(comm);
    comm->set_source(nodes[parent->node].host)->set_destination(nodes[t->node].host); // which starts it
  }
  if (t->awaited == 0) join(t);
}

void completed(const sg::Activity& activity) {
  Task* t = activity.get_data<Task>();
  if (t->awaited > 0) {
    if (--t->awaited == 0) join(t);
    return;
  }
  nodes[t->node].free_cores += t->cores;
  if (queued) interrupt.insert(nullptr);
  for (Task* child : t->children)
    if (--child->blockers == 0) place(child);
}

void run_until(const sg::Engine& engine, double limit) {
  do {
    interrupt.clear();
    for (Node& n : nodes)
      for (; !n.queue.empty() && n.queue.begin()->second->cores <= n.free_cores; n.queue.erase(n.queue.begin())) {
        n.free_cores -= n.queue.begin()->second->cores;
        start(n.queue.begin()->second);
      }
    if (limit < 0 || limit > engine.get_clock()) engine.run_until(limit);
  } while (!interrupt.empty());
}

void read_platform() {
  size_t count;
  double latency_s[3]; // by how many of the ends are in the cloud
  std::cin >> count >> latency_s[0] >> latency_s[1] >> latency_s[2];
  auto* zone = sg::create_full_zone("site");
  nodes.resize(count);
  for (Node& n : nodes) {
    double speed;
    std::string idle, busy;
    std::cin >> n.free_cores >> speed >> n.bandwidth >> n.tier >> idle >> busy;
    n.host = zone->create_host(std::to_string(&n - nodes.data()), speed * reference_flops)->set_core_count(n.free_cores);
    n.host->set_property("wattage_per_state", idle + ":" + idle + ":" + busy)->seal();
    for (Node* other = nodes.data(); other < &n; other++) {
      auto* link = zone->create_link(n.host->get_name() + "-" + other->host->get_name(), std::min(n.bandwidth, other->bandwidth));
      link->set_latency(latency_s[n.tier + other->tier])->set_sharing_policy(sg::Link::SharingPolicy::FATPIPE)->seal();
      zone->add_route(n.host->get_netpoint(), other->host->get_netpoint(), nullptr, nullptr, {sg::LinkInRoute(link)}, true);
    }
  }
  zone->seal();
}

int main(int argc, char** argv) {
  std::string mode = argv[1];
  transfers = mode != "plain", queued = mode == "queued";
  sg::Engine engine(&argc, argv);
  for (const char* setting : {"network/model:CM02", "network/crosstraffic:0", "network/TCP-gamma:0"}) engine.set_config(setting);
  if (transfers) sg_host_energy_plugin_init();
  read_platform();

  std::vector<std::pair<double, std::vector<Task>>> workflows;
  size_t count, index;
  for (double arrival_s; std::cin >> arrival_s >> count;) {
    auto& tasks = workflows.emplace_back(arrival_s, count).second;
    for (Task& t : tasks) {
      std::cin >> t.node >> t.order >> t.cores >> t.runtime_s >> t.blockers;
      t.inputs.resize(t.blockers);
      for (auto& [parent, bytes] : t.inputs) {
        std::cin >> index >> bytes;
        (parent = &tasks[index])->children.push_back(&t);
      }
    }
  }

  sg::Activity::on_completion_cb(completed);
  engine.track_vetoed_activities(queued ? &interrupt : nullptr);
  auto began = std::chrono::steady_clock::now();
  for (auto& [arrival_s, tasks] : workflows) {
    run_until(engine, arrival_s);
    for (Task& t : tasks)
      if (t.inputs.empty()) place(&t);
  }
  run_until(engine, -1);
  double joules = 0, took_s = std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
  for (Node& n : nodes) joules += transfers ? sg_host_get_consumed_energy(n.host) : 0;
  std::printf("%.17g %.17g %.17g\n", took_s, engine.get_clock(), joules);
  std::fflush(stdout);
  std::_Exit(0);
}
