#!/bin/sh
# Makes sure that Chromium is there for the test of report.html. As root on
# Debian it installs it if need be; anywhere else it says what to install.
set -eu

for browser in "${CHROMIUM:-}" chromium chromium-browser google-chrome; do
	[ -n "$browser" ] && command -v "$browser" >/dev/null && exit 0
done

if [ "$(id -u)" != 0 ] || [ ! -f /etc/debian_version ]; then
	echo "set-up: the test of report.html needs Chromium or Chrome. Install one, or set CHROMIUM to its path." >&2
	exit 3
fi

echo "set-up: installing chromium from Debian" >&2
if ! out=$({ apt-get update && DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=120 \
	install -y --no-install-recommends chromium fonts-liberation; } 2>&1); then
	printf '%s\n' "$out" | tail -n 20 >&2
	echo "set-up: apt-get could not install chromium" >&2
	exit 3
fi
