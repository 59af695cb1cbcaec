package binlog

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
)

const (
	// askTimeout bounds a login or a question, so that a dead connection is
	// given up for a new one.
	askTimeout = 10 * time.Second

	codeSyntax       = 1064
	codeAccessDenied = 1227
)

// server asks MySQL about its binlog.
type server struct {
	config *mysql.Config
	db     *sql.DB
}

func openServer(dsn string) (*server, error) {
	config, err := mysql.ParseDSN(dsn)
	if err != nil {
		// The parser's own message can quote a part of the password.
		return nil, errors.New("the address is not of the form user:password@tcp(host:port)/database")
	}
	if config.DBName == "" {
		return nil, errors.New("the address names no database")
	}
	config.Logger = &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return &server{config: config, db: sql.OpenDB(connector)}, nil
}

func (s *server) close() { _ = s.db.Close() }

// inspect checks the settings, and learns how the server compares names and
// encodes text.
func (s *server) inspect(ctx context.Context, tables []string) (*scope, error) {
	settings, err := pairs[string](ctx, s.db, `SHOW GLOBAL VARIABLES WHERE Variable_name LIKE 'binlog%'
		OR Variable_name IN ('log_bin', 'lower_case_table_names')`)
	if err != nil {
		return nil, err
	}
	if err := checkSettings(settings); err != nil {
		return nil, err
	}
	charsets, err := pairs[uint64](ctx, s.db, "SELECT id, character_set_name FROM information_schema.collations")
	if err != nil {
		return nil, err
	}
	return &scope{
		database:     s.config.DBName,
		foldDatabase: settings["lower_case_table_names"] != "0",
		tables:       slices.Clone(tables),
		charsets:     charsets,
	}, nil
}

// checkSettings names every setting that keeps whole rows out of the binlog.
func checkSettings(settings map[string]string) error {
	if settings["log_bin"] != "ON" {
		return errors.New("log_bin is off: start the server with --log-bin")
	}
	var wrong []error
	for _, need := range []struct{ name, value string }{
		{"binlog_format", "ROW"},
		{"binlog_row_image", "FULL"},
		{"binlog_row_metadata", "FULL"},
		{"binlog_row_value_options", ""},
	} {
		if value, known := settings[need.name]; !known {
			wrong = append(wrong, fmt.Errorf("the server has no setting %s: MySQL 8.0 or later is needed", need.name))
		} else if value != need.value {
			wrong = append(wrong, fmt.Errorf("%s is %s: run SET PERSIST %[1]s = '%[3]s'", need.name, value, need.value))
		}
	}
	return errors.Join(wrong...)
}

// pairs runs a query of two columns.
func pairs[K comparable](ctx context.Context, db *sql.DB, query string) (map[K]string, error) {
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	found := map[K]string{}
	for rows.Next() {
		var key K
		var value string
		if err := rows.Scan(&key, &value); err != nil {
			return nil, err
		}
		found[key] = value
	}
	return found, rows.Err()
}

// end returns where the binlog ends now, which is never inside a transaction.
func (s *server) end(ctx context.Context) (position, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	var end position
	var only, ignored, gtids string
	ask := func(query string) error {
		return s.db.QueryRowContext(ctx, query).Scan(&end.file, &end.offset, &only, &ignored, &gtids)
	}
	err := ask("SHOW BINARY LOG STATUS")
	if errors.Is(err, &mysql.MySQLError{Number: codeSyntax}) {
		err = ask("SHOW MASTER STATUS") // its name before 8.2
	}
	lists := func(names string) bool { return slices.Contains(strings.Split(names, ","), s.config.DBName) }
	switch {
	case errors.Is(err, sql.ErrNoRows):
		err = finalError{errors.New("the server keeps no binlog")}
	case errors.Is(err, &mysql.MySQLError{Number: codeAccessDenied}):
		err = finalError{err}
	case err != nil:
	case only != "" && !lists(only), only == "" && lists(ignored):
		err = finalError{fmt.Errorf("binlog-do-db or binlog-ignore-db keeps %s out of the binlog", s.config.DBName)}
	}
	return end, err
}
