name: nightly
schedule: {cron: "0 2 * * *", timezone: Europe/Berlin}
deadline: 3h
max_parallel: 40
reads: {detections: {last: 24h, size: 12MB}}
publish: reports
on_failure: logger -t verge "$VERGE_TEXT"
tasks:
  - name: collect
    run: find detections -name hits.txt -exec cat {} + > day.txt
    outputs: {day.txt: 12MB}
    runtime: 5s
  - name: count
    each: 1..200
    after: collect
    run: awk -v shard="$VERGE_ITEM" 'NR % 200 + 1 == shard {n[$2 " " $3]++} END {for (k in n) print k, n[k]}' day.txt > counts.txt
    inputs: [day.txt]
    outputs: {counts.txt: 100KB}
    runtime: 90s
    memory: 800MB
  - name: report
    after: count
    run: cat count/*/counts.txt | awk '{n[$1 " " $2] += $3} END {for (k in n) print k, n[k]}' | sort > report.txt
    inputs: [counts.txt]
    outputs: {report.txt: 1MB}
    runtime: 20s
