#!/bin/sh
# Runs one server so that it can be killed and started again while its
# container, and with it the ports, address and store, stays.
#
#   run COMMAND...   as the container's first process
#   kill | start | pause | resume
#
# Each verb may be repeated. When the server ends by itself, so does "run".
pid=/tmp/server.pid
killed=/tmp/server.killed
restart=/tmp/server.restart

case $1 in
run)
	shift
	trap 'exit 143' TERM INT
	rm -f $killed $restart
	mkfifo $restart
	while :; do
		"$@" &
		echo $! >$pid
		rm -f $killed
		wait $!
		echo "checkback: the server ended with status $?"
		[ -e $killed ] || exit 1
		rm $pid
		read -r _ <$restart
	done
	;;
kill)
	[ -e $killed ] && exit 0
	: >$killed
	kill -KILL "$(cat $pid)" || exit
	while [ -e $pid ]; do sleep 0.01; done
	;;
start)
	[ -e $killed ] || { kill -CONT "$(cat $pid)"; exit; }
	echo >$restart
	while [ -e $killed ]; do sleep 0.01; done
	;;
pause) [ -e $killed ] || kill -STOP "$(cat $pid)" ;;
resume) [ -e $killed ] || kill -CONT "$(cat $pid)" ;;
esac
