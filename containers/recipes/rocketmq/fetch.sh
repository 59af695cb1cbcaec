#!/bin/sh
# Copies the jars of broker $VERSION and of a name server from Maven Central.
set -eu

jars() {
	mvn --batch-mode --quiet -Dstyle.color=never dependency:copy-dependencies -DincludeScope=runtime \
		-Dserver="$1" -Dserver.version="$2" -DoutputDirectory="$3"
}

export MAVEN_OPTS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC ${MAVEN_OPTS:-}"
jars broker "$VERSION" home/lib
# One name server serves every broker from 4.9 to 5.5.
jars namesrv 5.3.3 home/namesrv-lib
chmod -R a+rX home
