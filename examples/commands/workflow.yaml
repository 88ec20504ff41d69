# Ordinary commands on one text file, for recording a history: see record.sh.
name: commands
files: [input.txt]
tasks:
  - {name: sort, type: sort, run: sort --parallel=1 input.txt > sorted.txt, outputs: [sorted.txt]}
  - {name: gzip, type: gzip, run: gzip input.txt, outputs: [input.txt.gz]}
  - {name: count, type: awk, run: "awk '{n[$1]++} END {for (w in n) print n[w], w}' input.txt > counts.txt", outputs: [counts.txt]}
  - {name: verify, type: gunzip, after: [gzip], inputs: [input.txt.gz], run: gunzip -c input.txt.gz | sha256sum}
  - {name: search, type: grep, after: [sort], inputs: [sorted.txt], run: "grep -cE '([0-9])\\1\\1' sorted.txt"}
