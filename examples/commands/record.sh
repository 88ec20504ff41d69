#!/bin/sh
# Runs workflow.yaml on a gateway of its own, on inputs of 0.5 to 15 MB, and prints the history.
# Usage: record.sh [WORKFLOWS] > history.jsonl
set -eu
work=$(mktemp -d)
cp "$(dirname "$0")/workflow.yaml" "$work"
verge serve --data "$work/data" --listen 127.0.0.1:0 --monitor-interval 50ms --log-level warn &
trap 'kill $!; wait; rm -rf "$work"' EXIT
until verge nodes --data "$work/data" >/dev/null 2>&1; do sleep 0.1; done
for seed in $(seq "${1:-120}"); do
	awk -v seed="$seed" 'BEGIN {
		srand(seed); rand(); lines = 20000 * 30 ^ rand(); words = 1000 * 100 ^ rand()
		for (i = 0; i < lines; i++) printf "w%d %d %.6f\n", words * rand(), 1e8 * rand(), rand()
	}' >"$work/input.txt"
	verge submit "$work/workflow.yaml" --wait --data "$work/data" >/dev/null 2>&1
done
verge history --data "$work/data"
