// The least product of finish time and added energy. With Debian's clang and lld:
//   clang --target=wasm32 -O2 -nostdlib -Wl,--no-entry -o policy.wasm policy.c
#define EXPORT(name) __attribute__((export_name(#name))) name
enum { ELIGIBLE = 0, FINISH_S = 19, ADDED_ENERGY_J = 21 }; // see docs/observation.md

static struct { unsigned version, task_columns, node_columns, seed; float rows[1 << 19]; } seen;

int EXPORT(verge_abi)(void) { return 1; }
void *EXPORT(verge_buffer)(unsigned bytes) { return bytes <= sizeof seen ? &seen : (void *)-1; }

int EXPORT(verge_place)(int nodes) {
  int best = -1;
  float least = 0;
  for (int i = 0; i < nodes; i++) {
    const float *node = seen.rows + seen.task_columns + i * seen.node_columns;
    float cost = node[FINISH_S] * node[ADDED_ENERGY_J];
    if (node[ELIGIBLE] && (best < 0 || cost < least)) best = i, least = cost;
  }
  return best;
}
