#!/bin/sh
# Copies mysqld $VERSION and its libraries from conda-forge.
set -eu
micromamba create --yes --quiet --prefix "$PWD/env" --override-channels --channel conda-forge \
	"mysql-server=$VERSION"
mkdir -p mysql/bin
cp env/bin/mysqld mysql/bin
mv env/lib env/share mysql
rm -rf env mysql/lib/*.a
chmod -R a+rX mysql
