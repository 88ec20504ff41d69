# Run times and sizes are those of a real detector, for the simulator. The scripts are quick stand-ins.
name: cameras
schedule: "* * * * *"
deadline: 50s
expires: 15s   # how long to wait for a camera that is offline
priority: 1
files: {grab.sh: 1KB, detect.sh: 1KB, weights.txt: 20MB}
publish: {to: detections, retain: 7d}
on_failure: logger -t verge "$VERGE_TEXT"
tasks:
  - name: grab
    each: {labels: {camera: "yes"}}
    run: ./grab.sh > frames
    inputs: [grab.sh]
    outputs: {frames: 10MB}
    runtime: 1s
  - name: detect
    each: grab
    run: ./detect.sh frames weights.txt > hits.txt
    inputs: [frames, detect.sh, weights.txt]
    outputs: {hits.txt: 2KB}
    runtime: 15s
    cores: 2
    memory: 500MB
  - name: merge
    after: detect
    gather: succeeded
    run: cat detect/*/hits.txt > hits.txt
    inputs: [hits.txt]
    outputs: {hits.txt: 8KB}
    runtime: 1s
