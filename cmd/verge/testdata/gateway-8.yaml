nodes: [{name: local, local: true, cores: 8, idle_watts: 1, busy_watts: 9}]
