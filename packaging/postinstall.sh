#!/bin/sh
# Neither service is enabled here, since the package cannot know which this box is to be.
set -e
id verge-task >/dev/null 2>&1 || useradd --system --user-group --home-dir /nonexistent --shell /usr/sbin/nologin verge-task
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
	systemctl try-restart verge-gateway verge-agent
fi
