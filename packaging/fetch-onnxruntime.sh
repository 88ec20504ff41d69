#!/bin/sh
# Prints the path of the pinned ONNX Runtime library, after fetching it into the
# user's cache if it is not there. Microsoft publishes it in an npm package.
#
# Usage: fetch-onnxruntime.sh [GOOS GOARCH]
set -eu

version=1.31.1 # models/ort names the same version
sha256=d7a3de2b1bba92614abc74af909cc0ba4f4dd5347735418794edeb58cfef2d22

os=${1:-$(go env GOOS)}
arch=${2:-$(go env GOARCH)}
case $os/$arch in
linux/amd64) member=linux/x64/libonnxruntime.so.1 ;;
linux/arm64) member=linux/arm64/libonnxruntime.so.1 ;;
darwin/arm64) member=darwin/arm64/libonnxruntime.1.dylib ;;
*)
	echo "There is no ONNX Runtime for $os/$arch. Build with CGO_ENABLED=0 and use WASM policies." >&2
	exit 1
	;;
esac
case $(uname) in
Darwin) cache=$HOME/Library/Caches digest="shasum -a 256" ;;
*) cache=${XDG_CACHE_HOME:-$HOME/.cache} digest=sha256sum ;;
esac
dir=$cache/verge/onnxruntime-$version-$os-$arch
library=$dir/${member##*/}

if [ ! -f "$library" ]; then
	if ! command -v npm >/dev/null; then
		echo "Fetching ONNX Runtime needs npm. Install it and try again." >&2
		exit 1
	fi
	echo "Fetching ONNX Runtime $version (115 MB, once)" >&2
	mkdir -p "$dir"
	work=$(mktemp -d "$dir/fetch.XXXXXX")
	trap 'rm -rf "$work"' EXIT
	(cd "$work" && npm pack --loglevel=error "onnxruntime-node@$version" >/dev/null)
	archive=$work/onnxruntime-node-$version.tgz
	if ! echo "$sha256  $archive" | $digest -c >/dev/null; then
		echo "The ONNX Runtime package does not have the pinned checksum." >&2
		exit 1
	fi
	tar -xzf "$archive" -C "$work" "package/bin/napi-v6/$member"
	mv "$work/package/bin/napi-v6/$member" "$library"
fi
echo "$library"
