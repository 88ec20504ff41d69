# A Pi 5 gateway, four boards with cameras, an x86 box that suspends, and two cloud VMs.
# The boards' watts are from Jeff Geerling's sbc-reviews. The other figures are examples.
uplink: 50Mbit/s
daily_cost_cap: 2
nodes:
  - {name: gateway, local: true, cores: 4, reserved_cores: 2, speed: 0.9, memory: 4GB, idle_watts: 2.8, busy_watts: 9.7}
  # Reserved cores serve only workflows with a priority, so the batch can never crowd out the cameras.
  - &board {name: door, cores: 4, reserved_cores: 2, speed: 0.9, memory: 4GB, idle_watts: 2.8, busy_watts: 9.7, labels: {camera: "yes"}}
  - {<<: *board, name: yard, speed: 0.8, idle_watts: 1, busy_watts: 10}
  - {<<: *board, name: gate, speed: 0.76, idle_watts: 1.6, busy_watts: 9.5}
  - {<<: *board, name: shed, speed: 0.29, idle_watts: 1.6, busy_watts: 5}
  - name: x86
    cores: 8
    speed: 1.6
    memory: 16GB
    idle_watts: 10
    busy_watts: 65
    sleep: {watts: 1, after: 1m, wake_time: 5s}   # its agent suspends it, and wake-on-LAN wakes it
  - name: vm
    count: 2
    tier: cloud
    cores: 8
    speed: 1.1
    memory: 32GB
    idle_watts: 12
    busy_watts: 60
    price_per_hour: 0.35
    sleep: {after: 2m, wake_time: 30s}   # on a real site, add sleep_command and wake_command
