#!/bin/sh
# Stands in for a detector. It prints a line for each object: the time, the camera and what it saw.
od -An -tu1 -N 64 -v "$1" | tr -s " " "\n" | grep . | awk -v at="$VERGE_SCHEDULED_AT" -v camera="$VERGE_ITEM" '
	NR == FNR { names[count++] = $1; next }
	{ print at, camera, names[$1 % count] }' "$2" -
