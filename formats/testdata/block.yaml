name: survey
schedule:
  cron: "*/5 * * * *"
  timezone: Europe/Berlin
params:
  SITE:
  LIMIT: 10
env:
  MODE: 'fast'
  REGION: north
files:
  - grab.sh
  - model.bin
tasks:
  # One copy for each camera.
  - name: grab
    each:
      labels:
        camera: "yes"
    run: ./grab.sh > frames
    outputs:
      frames: 10MB
      log.txt: 1KB

  - name: detect
    each: grab
    run: |
      detect frames > hits.txt
      echo "done: $VERGE_ITEM"
    env:
      THREADS: 2
    outputs: [hits.txt]
    retries: 2
  - name: note
    run: "true"
  - name: merge
    after:
      - detect
      - note
    where:
      tier: edge
      node: gw
    run: cat detect/*/hits.txt > all.txt
    outputs:
      - all.txt
on_failure: logger failed
