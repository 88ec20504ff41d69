# Counts the words of a text in three parts at once, and reports the commonest.
name: wordfreq
deadline: 5s
params: {TOP: 8}
files: {text.txt: 11KB, count.sh: 200B}
tasks:
  - name: split
    inputs: [text.txt]
    run: awk '{ print > ("part" NR % 3 ".txt") }' text.txt
    outputs: {part0.txt: 4KB, part1.txt: 4KB, part2.txt: 4KB}
    runtime: 0.2s

  - &count
    name: count0
    type: count
    after: [split]
    inputs: [part0.txt, count.sh]
    run: ./count.sh part*.txt > counts.txt
    outputs: {counts.txt: 4KB}
    runtime: 1s
  - {<<: *count, name: count1, inputs: [part1.txt, count.sh]}
  - {<<: *count, name: count2, inputs: [part2.txt, count.sh]}

  # Three parents give counts.txt, so each comes under its parent's name.
  - name: report
    after: [count0, count1, count2]
    inputs: [counts.txt]
    run: |
      awk '{ n[$2] += $1 } END { for (w in n) print n[w], w }' */counts.txt |
        sort -k1,1nr -k2 | head -n "$TOP" > report.txt
    outputs: {report.txt: 100B}
    runtime: 0.2s
