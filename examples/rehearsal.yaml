# Three nodes that are all this machine, to rehearse a site with `verge run` or
# `verge serve`. Commands really run; speeds and watts only steer the policy.
nodes:
  - {name: pi, tier: edge, local: true, cores: 2, speed: 0.3, memory: 4GB, idle_watts: 1.6, busy_watts: 5}
  - {name: box, tier: edge, local: true, cores: 2, speed: 1.2, memory: 16GB, idle_watts: 6, busy_watts: 30}
  - name: vm
    tier: cloud
    local: true
    cores: 8
    speed: 1.1
    memory: 32GB
    idle_watts: 12
    busy_watts: 60
    sleep: {watts: 0, after: 2m, wake_time: 30s}
