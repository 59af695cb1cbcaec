package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/go-sql-driver/mysql"
	"github.com/spf13/pflag"

	"github.com/checkback/checkback/load"
)

const (
	dsnVariable = "CHECKBACK_MYSQL"
	dsnForm     = "user:password@tcp(host:port)/database"
)

// existingFlags name a RocketMQ and a MySQL that checkback did not start.
type existingFlags struct{ nameServer, dsn string }

func (f *existingFlags) add(flags *pflag.FlagSet, nameServerUsage string) {
	flags.StringVar(&f.nameServer, "namesrv", "", nameServerUsage+"; with access control, set $ROCKETMQ_ACCESS_KEY and $ROCKETMQ_SECRET_KEY")
	flags.StringVar(&f.dsn, "mysql", "", "with --namesrv, the database, as `"+dsnForm+"` (default $"+dsnVariable+")")
}

func (f *existingFlags) stack() (load.Stack, error) {
	if _, _, err := net.SplitHostPort(f.nameServer); err != nil {
		return load.Stack{}, fmt.Errorf("--namesrv: want one name server's host:port, found %q", f.nameServer)
	}
	dsn := cmp.Or(f.dsn, os.Getenv(dsnVariable))
	if dsn == "" {
		return load.Stack{}, errors.New("name the database in $" + dsnVariable + " or with --mysql, as " + dsnForm)
	}
	// The parser's own message could quote a piece of the password.
	db, err := mysql.ParseDSN(dsn)
	if err != nil || db.Net != "tcp" || db.DBName == "" {
		return load.Stack{}, errors.New("the database's address is not of the form " + dsnForm)
	}
	return load.Stack{
		Use: load.Existing, NameServer: f.nameServer, RunImage: runImage, Versions: map[string]string{"checkback": version()},
		AccessKey: os.Getenv("ROCKETMQ_ACCESS_KEY"), SecretKey: os.Getenv("ROCKETMQ_SECRET_KEY"),
		MySQL: load.MySQL{Addr: db.Addr, Database: db.DBName, User: db.User, Password: db.Passwd, AdminDSN: dsn},
	}, nil
}
