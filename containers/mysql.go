package containers

import (
	"context"
	"crypto/rand"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/go-sql-driver/mysql"
)

//go:embed boot/mysql.sh
var mySQLScript string

const (
	mySQLPort     = 3306 // in the container
	mySQLDatabase = "app"
	mySQLUser     = "app"
)

var mySQLFlags = []string{
	"--skip-name-resolve", // or each connection waits ten seconds where there is no DNS
	"--mysqlx=0",
	"--performance-schema=0",
	"--max-connections=1000",
	"--max-connect-errors=4294967295", // all clients come from one address, and faults cut their handshakes
	"--innodb-buffer-pool-size=256M",
	"--character-set-server=utf8mb4", // conda-forge's build defaults to utf8mb3
	"--collation-server=utf8mb4_0900_ai_ci",
	"--log-bin=binlog", // by rows, as is the default
	"--binlog-row-metadata=FULL",
	"--relay-log=relay",
	"--log-bin-trust-function-creators=1", // lets the application's account create triggers
}

// accountsSQL stays out of the binlog, so a replica can run it for itself.
const accountsSQL = `SET sql_log_bin = 0;
CREATE USER IF NOT EXISTS root@'%%' IDENTIFIED BY '%[1]s';
GRANT ALL ON *.* TO root@'%%' WITH GRANT OPTION;
CREATE DATABASE IF NOT EXISTS %[2]s CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_ai_ci;
CREATE USER IF NOT EXISTS %[3]s@'%%' IDENTIFIED BY '%[4]s';
GRANT ALL ON %[2]s.* TO %[3]s@'%%';`

// MySQL is a server with one empty database and a row binlog with full metadata.
type MySQL struct {
	server                 *server
	version                string
	password, rootPassword string

	mu       sync.Mutex
	replicas []*MySQL
}

// RunMySQL starts MySQL and returns once both of its accounts have logged in.
// After an error nothing is left running.
func RunMySQL(ctx context.Context, opts ...Option) (*MySQL, error) {
	o := newOptions(DefaultMySQLVersion, opts)
	if err := CheckMySQLVersion(o.version); err != nil {
		return nil, err
	}
	if len(o.settings)+len(o.topics) > 0 {
		return nil, errors.New("MySQL takes neither broker settings nor topics")
	}
	s, err := prepare(ctx, "MySQL "+o.version, mySQLImages(o.version), o.progress)
	if err != nil {
		return nil, err
	}
	db := &MySQL{server: s, version: o.version, password: rand.Text(), rootPassword: rand.Text()}
	if err := db.boot(ctx); err != nil {
		return nil, err
	}
	return db, nil
}

func (db *MySQL) boot(ctx context.Context, flags ...string) error {
	err := db.server.start(ctx, func(port int) launch {
		return launch{
			user:   "mysql",
			script: mySQLScript,
			// No two servers on a host share a port, so it serves as their id.
			args:  append(append(flags, fmt.Sprintf("--server-id=%d", port)), mySQLFlags...),
			env:   map[string]string{"INIT_SQL": fmt.Sprintf(accountsSQL, db.rootPassword, mySQLDatabase, mySQLUser, db.password)},
			ports: map[int]int{port: mySQLPort},
		}
	})
	if err != nil {
		return err
	}
	if err := db.server.await(ctx, db.logIn); err != nil {
		return errors.Join(err, db.Terminate(ctx))
	}
	return nil
}

// logIn also fills the server's password cache, after which a client can log in
// with neither TLS nor the server's public key.
func (db *MySQL) logIn(ctx context.Context) error {
	ping := func(conn *sql.DB) error { return conn.PingContext(ctx) }
	if err := withConnection(db.RootDSN(), ping); err != nil {
		return err
	}
	return withConnection(db.DSN(), ping)
}

func withConnection(dsn string, use func(*sql.DB) error) error {
	config, err := mysql.ParseDSN(dsn)
	if err != nil {
		return err
	}
	config.Logger = &mysql.NopLogger{} // it would report every attempt on a server that is starting
	config.InterpolateParams = true
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return err
	}
	conn := sql.OpenDB(connector)
	defer conn.Close()
	return use(conn)
}

// Addr is the server's address, as 127.0.0.1:port.
func (db *MySQL) Addr() string { return address(db.server.port) }

// Database names the application's database.
func (db *MySQL) Database() string { return mySQLDatabase }

// User names the application's account, which has all rights on [MySQL.Database].
func (db *MySQL) User() string { return mySQLUser }

// Password is that of [MySQL.User]. It is drawn anew for each [RunMySQL].
func (db *MySQL) Password() string { return db.password }

// DSN opens the database as the application, with go-sql-driver/mysql.
func (db *MySQL) DSN() string { return db.dsn(mySQLUser, db.password) }

// RootDSN opens the database as root.
func (db *MySQL) RootDSN() string { return db.dsn("root", db.rootPassword) }

func (db *MySQL) dsn(user, password string) string {
	return fmt.Sprintf("%s:%s@tcp(%s)/%s", user, password, db.Addr(), mySQLDatabase)
}

// Version is the version that was asked for, such as 8.4.
func (db *MySQL) Version() string { return db.version }

// Image names the official image or the stand-in that runs.
func (db *MySQL) Image() string { return db.server.image }

// Kill ends the server with SIGKILL, and returns once it is gone. The port stays
// reserved: a new connection may be accepted and closed rather than refused.
func (db *MySQL) Kill(ctx context.Context) error { return db.server.control(ctx, "kill") }

// Start starts a killed server at the same address with the same data, and
// returns once it has recovered.
func (db *MySQL) Start(ctx context.Context) error { return db.server.revive(ctx, db.logIn) }

// WriteLogs writes the server's error log.
func (db *MySQL) WriteLogs(ctx context.Context, w io.Writer) error {
	return db.server.writeLogs(ctx, w)
}

// Terminate removes the container, its data and its replicas, even if ctx is
// cancelled. It may be called again, and on nil.
func (db *MySQL) Terminate(ctx context.Context) error {
	if db == nil {
		return nil
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	var errs []error
	for _, replica := range db.replicas {
		errs = append(errs, replica.Terminate(ctx))
	}
	return errors.Join(append(errs, db.server.terminate(ctx))...)
}
