#!/bin/sh
# The data folders under /var/lib stay.
set -e
if [ "$1" = remove ] && [ -d /run/systemd/system ]; then
	systemctl disable --now verge-gateway verge-agent
fi
