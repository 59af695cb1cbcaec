package containers

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// RunReplica starts an asynchronous replica with the same accounts, read-only for
// the application, and returns once it has what db had committed. It follows db
// through restarts. To make it lag, run STOP REPLICA SQL_THREAD on it as root.
func (db *MySQL) RunReplica(ctx context.Context) (*MySQL, error) {
	replica := &MySQL{
		server:  &server{title: db.server.title + " replica", image: db.server.image, engine: db.server.engine},
		version: db.version, password: db.password, rootPassword: db.rootPassword,
	}
	if err := replica.boot(ctx, "--read-only", "--relay-log-recovery"); err != nil {
		return nil, err
	}
	if err := replica.follow(ctx, db); err != nil {
		return nil, errors.Join(fmt.Errorf("start replication: %w", err), replica.Terminate(ctx))
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	db.replicas = append(db.replicas, replica)
	return replica, nil
}

// follow replays source's binlog from its beginning, over the engine's own network.
func (db *MySQL) follow(ctx context.Context, source *MySQL) error {
	host, err := source.server.ctr.ContainerIP(ctx)
	if err != nil {
		return err
	}
	file, position, err := source.binlogEnd(ctx)
	if err != nil {
		return err
	}
	return withConnection(db.RootDSN(), func(conn *sql.DB) error {
		_, err := conn.ExecContext(ctx, `CHANGE REPLICATION SOURCE TO SOURCE_HOST = ?, SOURCE_PORT = ?,
			SOURCE_USER = 'root', SOURCE_PASSWORD = ?, GET_SOURCE_PUBLIC_KEY = 1,
			SOURCE_CONNECT_RETRY = 1, SOURCE_RETRY_COUNT = 86400`, host, mySQLPort, source.rootPassword)
		if err != nil {
			return err
		}
		if _, err := conn.ExecContext(ctx, "START REPLICA"); err != nil {
			return err
		}
		return db.server.await(ctx, func(ctx context.Context) error {
			var waited sql.NullInt64 // NULL if replication has stopped, -1 on a timeout
			err := conn.QueryRowContext(ctx, "SELECT SOURCE_POS_WAIT(?, ?, 1)", file, position).Scan(&waited)
			if err == nil && (!waited.Valid || waited.Int64 < 0) {
				err = fmt.Errorf("the replica has not reached %s:%d", file, position)
			}
			return err
		})
	})
}

// binlogEnd uses the one statement for this that both 8.0 and 8.4 know.
func (db *MySQL) binlogEnd(ctx context.Context) (file string, position int64, err error) {
	err = withConnection(db.RootDSN(), func(conn *sql.DB) error {
		rows, err := conn.QueryContext(ctx, "SHOW BINARY LOGS")
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			var encrypted string
			if err := rows.Scan(&file, &position, &encrypted); err != nil {
				return err
			}
		}
		return rows.Err()
	})
	return file, position, err
}
