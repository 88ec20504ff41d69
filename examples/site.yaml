# A small site to simulate: a gateway, two cameras, a box that suspends, and cloud VMs.
network: shared
uplink: 50Mbit/s
nodes:
  - {name: gateway, tier: edge, local: true, cores: 4, speed: 0.9, memory: 8GB, idle_watts: 2.8, busy_watts: 9.7}
  - {name: camera, count: 2, tier: edge, cores: 4, speed: 0.3, memory: 4GB, idle_watts: 1.6, busy_watts: 5, labels: {camera: "yes"}}
  - name: box
    tier: edge
    cores: 8
    speed: 1.6
    memory: 16GB
    idle_watts: 10
    busy_watts: 65
    sleep: {watts: 1, after: 1m, wake_time: 5s}
  - name: vm
    count: 2
    tier: cloud
    cores: 8
    speed: 1.1
    memory: 32GB
    idle_watts: 12
    busy_watts: 60
    sleep: {after: 2m, wake_time: 30s}
