#!/bin/sh
# Makes sure that a Docker engine answers. As root on Debian it installs and
# starts one if need be; anywhere else it says what to install.
set -eu

PATH=$PATH:/usr/sbin:/sbin
log=/var/log/checkback-dockerd.log

say() { echo "set-up: $*" >&2; }
fail() { say "$*"; exit 3; }

answers() { timeout_or_not docker version --format '{{.Server.Version}}' >/dev/null 2>&1; }

# macOS has no timeout command.
timeout_or_not() {
	if command -v timeout >/dev/null; then timeout 20 "$@"; else "$@"; fi
}

root_on_debian() { [ "$(id -u)" = 0 ] && [ -f /etc/debian_version ]; }

install() {
	say "installing $* from Debian"
	out=$(mktemp)
	if ! { apt-get update && DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=120 \
		install -y --no-install-recommends "$@"; } >"$out" 2>&1; then
		tail -n 20 "$out" >&2
		fail "apt-get could not install $*; its whole output is in $out"
	fi
	rm -f "$out"
}

# running NAME PIDFILE: the file names a live process called NAME. After an
# unclean end its number may belong to a zombie or to another program.
running() {
	pid=$(cat "$2" 2>/dev/null) || return 1
	grep -qs "^$pid ($1) [^Z]" "/proc/$pid/stat"
}

start_engine() {
	running dockerd /var/run/docker.pid && return
	rm -f /var/run/docker.pid /var/run/docker.sock
	running containerd /var/run/docker/containerd/containerd.pid ||
		rm -f /var/run/docker/containerd/containerd.pid /var/run/docker/containerd/*.sock*
	say "starting a Docker engine: it publishes ports on 127.0.0.1 only and leaves the firewall alone (log: $log)"
	say "it keeps running; to stop it: kill \$(cat /var/run/docker.pid)"
	setsid -f dockerd --iptables=false --ip-forward=false --ip-masq=false --ip=127.0.0.1 \
		--cgroup-parent=checkback </dev/null >"$log" 2>&1 9>&-
}

await_engine() {
	tries=0
	until answers; do
		tries=$((tries + 1))
		if [ "$tries" -ge 300 ] || { [ "$tries" -ge 50 ] && ! running dockerd /var/run/docker.pid; }; then
			tail -n 20 "$log" >&2 || true
			fail "the Docker engine did not start; see $log"
		fi
		sleep 0.2
	done
}

# The tools that build stand-in images, where Debian has them and they are missing.
missing_tools() {
	[ "${CHECKBACK_IMAGES:-}" = official ] && return
	command -v mmdebstrap >/dev/null || echo mmdebstrap
	command -v mvn >/dev/null || echo maven
}

# The tests also build the Spring example.
if [ "${1:-}" = --for-tests ]; then
	tools=$(command -v mvn >/dev/null || echo maven; command -v javac >/dev/null || echo default-jdk-headless)
	if [ -n "$tools" ]; then
		root_on_debian || fail "the tests need Maven and JDK 17 or later. Install them, then run this again."
		# shellcheck disable=SC2086 # a list of package names
		install $tools
	fi
fi

if answers; then
	if [ "${CHECKBACK_IMAGES:-}" = local ] && root_on_debian; then
		tools=$(missing_tools)
		# shellcheck disable=SC2086 # a list of package names
		[ -z "$tools" ] || install $tools
	fi
	exit 0
fi

case ${DOCKER_HOST:-} in
'' | unix:///var/run/docker.sock | unix:///run/docker.sock) ;;
*) fail "no Docker engine answers at DOCKER_HOST=$DOCKER_HOST. Start it, or unset DOCKER_HOST." ;;
esac

root_on_debian || fail "no Docker engine answers. Install and start Docker Engine or Docker Desktop," \
	"so that 'docker version' works for this user, then run this again."

# One set-up at a time.
exec 9>/var/run/checkback-engine.lock
flock 9

packages=$(command -v dockerd >/dev/null || echo docker.io; missing_tools)
# shellcheck disable=SC2086 # a list of package names
[ -z "$packages" ] || install $packages

# Where systemd runs, the engine is its to start.
if [ -d /run/systemd/system ]; then
	answers || { say "starting the docker service"; systemctl start docker; }
else
	answers || start_engine
fi
await_engine
