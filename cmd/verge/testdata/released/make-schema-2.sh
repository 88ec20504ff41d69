#!/bin/bash
# Makes schema-2.tar.gz in the current folder, with the release that wrote that schema:
#   make-schema-2.sh /path/to/verge
# The keys and tokens in the archive were made for it, and guard nothing.
set -euo pipefail
verge=$(realpath "$1")
archive=$PWD/schema-2.tar.gz
dir=$(mktemp -d)
trap 'kill $(jobs -p) 2> /dev/null || :; wait; rm -rf "$dir"' EXIT
cd "$dir"
cli() { "$verge" "$@" --data gateway; }
await() { until "$@" > /dev/null 2>&1; do sleep 0.1; done; }
shows() { cli "${@:2}" | grep -E "$1"; }

mkdir workflows
echo "its own file" > workflows/own.txt
cat > workflows/publisher.yaml <<'END'
name: publisher
params: {WORD: ""}
publish: seen
tasks: [{name: write, where: {node: local}, run: echo $WORD > word, outputs: [word]}]
END
# Later releases refuse to take this one, which has nothing to publish.
cat > workflows/reader.yaml <<'END'
name: reader
schedule: "* * * * * *"
files: [own.txt]
reads: {seen: {last: 1s}}
publish: nothing
tasks: [{name: read, where: {node: local}, run: 'cat own.txt; find seen -name word -exec cat {} +'}]
END
cat > workflows/failing.yaml <<'END'
name: failing
env: {SITE: north=1}
secrets: [REPORT]
on_failure: echo "$VERGE_TROUBLE at $SITE" > "$REPORT"
tasks: [{name: once, where: {node: local}, run: '[ $VERGE_ATTEMPT -gt 1 ]'}]
END
# And this one, which names an item that it does not have.
cat > workflows/unfinished.yaml <<'END'
name: unfinished
expires: 3650d
tasks:
  - {name: first, where: {node: cam}, run: echo made on $VERGE_NODE > photo, outputs: [photo]}
  - {name: gate, after: first, inputs: [], where: {node: local}, run: '[ $VERGE_ATTEMPT -gt 1 ] || sleep 600'}
  - {name: last, after: [first, gate], where: {node: local}, run: "cp photo '$VERGE_ITEM.txt'", outputs: [$VERGE_ITEM.txt]}
END

"$verge" serve --data gateway --listen 127.0.0.1:0 --agents 127.0.0.1:27412 --grace 0 2> gateway.log &
gateway=$!
await grep msg=ready gateway.log
"$verge" agent --data agent --name cam --cores 1 --memory 1GB --speed 1 --grace 0 --join "$(cli nodes token | grep -o 'verge1_[^ ]*')" 2> agent.log &
await shows 'cam .*awake' nodes

for _ in 1 2 3 4 5 6 7 8 9 10; do
	cli submit workflows/publisher.yaml --param WORD=early --wait
done
cli schedule apply workflows/reader.yaml
await shows 'reader .*succeeded' status
cli schedule pause reader
cli submit workflows/publisher.yaml --param WORD=unread --wait

"$verge" train --scenario site --steps 1 --count 20 --out trained
cli policy use trained --force
cli history | grep publisher > history.jsonl
"$verge" estimator train history.jsonl --epochs 1 --out estimator
cli estimator use estimator

echo / > gateway/secrets/REPORT # where the hook cannot write, so its notice waits
cli submit workflows/failing.yaml --wait || :
await grep 'on_failure did not get through' gateway.log

await shows 'gate .*running' status "$(cli submit workflows/unfinished.yaml)"
kill $gateway
wait $gateway
kill $(jobs -p)
wait
rm -rf gateway/{address,secrets/REPORT,state/cache}
tar --owner 0 --group 0 --numeric-owner --format posix --pax-option delete=atime,delete=ctime -c gateway agent workflows | gzip -9n > "$archive"
