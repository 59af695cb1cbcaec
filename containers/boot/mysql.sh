#!/bin/sh
# Starts mysqld with the given flags, under the script in $SUPERVISE.
# The server runs $INIT_SQL at every start.
set -e
data=/var/lib/mysql
[ -d $data/mysql ] || mysqld --no-defaults --initialize-insecure --datadir=$data
printf '%s\n' "$INIT_SQL" >/tmp/init.sql
exec sh -c "$SUPERVISE" supervise run mysqld --no-defaults --datadir=$data --init-file=/tmp/init.sql \
	--socket=/tmp/mysqld.sock --secure-file-priv=NULL "$@"
