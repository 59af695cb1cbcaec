#!/bin/sh
# Unpacks a shell and a Java runtime from Debian. No package script runs, which
# is several times faster than an installation.
set -eu
mmdebstrap --variant=extract --quiet \
	--include=base-files,dash,coreutils,libc-bin,openjdk-17-jre-headless \
	bookworm root.tar
