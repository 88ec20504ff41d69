pegasus: "5.0"
name: tiny
siteCatalog:
replicaCatalog:
  replicas:
    - {lfn: whole, metadata: {size: 1000}}
jobs:
  - type: job
    id: a
    name: cut
    arguments: [-i, whole]
    uses:
      - {lfn: whole, type: input}
      - {lfn: part, type: output, size: "300"}
  - id: b
    name: sum
    profiles: {pegasus: {cores: 2, runtime: 2.5, memory: 512}, env: {A: b}}
    uses:
      - {lfn: part, type: input}
jobDependencies:
  - {id: a, children: [b]}
