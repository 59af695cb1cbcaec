#!/bin/sh
# Starts a name server, then a broker with $BROKER_SETTINGS under the script in $SUPERVISE.
home=/home/rocketmq
broker_lib=$ROCKETMQ_HOME/lib
namesrv_lib=$ROCKETMQ_HOME/namesrv-lib
[ -d "$namesrv_lib" ] || namesrv_lib=$broker_lib

# The broker refuses writes once its file system is 90% full, and no setting
# raises that. Near the limit the store goes to the memory mounted at /ram.
store=$home/store
used=$(df --output=pcent $home | tr -dc 0-9)
if [ "$used" -ge "$DISK_LIMIT" ]; then
	store=/ram/store
	echo "checkback: the disk is $used% full, so the broker's store is in memory"
fi
printf 'storePathRootDir=%s\nstorePathCommitLog=%s/commitlog\n%s\n' $store $store "$BROKER_SETTINGS" >$home/broker.conf

# Warnings and errors go to the container's log. Before 5.1 the servers look in
# ROCKETMQ_HOME for the configuration; since then they bundle logback under
# another package name and take its path from a property.
log_config() {
	cat <<-END
		<configuration>
		  <appender name="out" class="$1.core.ConsoleAppender">
		    <encoder><pattern>%d %p %c - %m%n</pattern></encoder>
		  </appender>
		  <root level="WARN"><appender-ref ref="out"/></root>
		</configuration>
	END
}
export ROCKETMQ_HOME=/tmp/rocketmq
conf=$ROCKETMQ_HOME/conf
mkdir -p $conf
log_config ch.qos.logback | tee $conf/logback_namesrv.xml >$conf/logback_broker.xml
log_config org.apache.rocketmq.logging.ch.qos.logback >$conf/logback.xml

# Java 8, in the official image, ignores this variable and would refuse the flags.
for package in java.nio sun.nio.ch jdk.internal.ref; do
	JDK_JAVA_OPTIONS="$JDK_JAVA_OPTIONS --add-opens=java.base/$package=ALL-UNNAMED"
done
export JDK_JAVA_OPTIONS
set -- -XX:+UseSerialGC -Dtls.server.mode=disabled -Duser.home=$home -Drmq.logback.configurationFile=$conf/logback.xml

java "$@" -Xmx128m -XX:TieredStopAtLevel=1 -cp "$namesrv_lib/*" \
	org.apache.rocketmq.namesrv.NamesrvStartup 2>&1 | tee /tmp/namesrv.out &

# A broker that finds no name server tries again only after 10 seconds.
while :; do
	case $(cat /tmp/namesrv.out 2>/dev/null) in *"boot success"*) break ;; esac
	kill -0 $! 2>/dev/null || exit 1
	sleep 0.05
done

exec sh -c "$SUPERVISE" supervise run java "$@" -Xms1g -Xmx1g -cp "$broker_lib/*" \
	org.apache.rocketmq.broker.BrokerStartup -c $home/broker.conf
