package binlog

import (
	"context"
	"testing"

	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/stretchr/testify/require"
)

func event(kind replication.EventType, end uint32, body replication.Event) *replication.BinlogEvent {
	return &replication.BinlogEvent{Header: &replication.EventHeader{EventType: kind, LogPos: end}, Event: body}
}

func gtid(end uint32) *replication.BinlogEvent {
	return event(replication.ANONYMOUS_GTID_EVENT, end, &replication.GTIDEvent{ImmediateCommitTimestamp: 1})
}

func query(end uint32, database, text string) *replication.BinlogEvent {
	return event(replication.QUERY_EVENT, end, &replication.QueryEvent{Schema: []byte(database), Query: []byte(text)})
}

func format(created uint32) *replication.BinlogEvent {
	e := event(replication.FORMAT_DESCRIPTION_EVENT, 0, &replication.FormatDescriptionEvent{})
	e.Header.Timestamp = created
	return e
}

func testAssembler() *assembler {
	return newAssembler(&scope{database: "shop"}, position{"binlog.000001", 100}, func(Transaction) {})
}

func TestPositionMovesOnlyBetweenTransactions(t *testing.T) {
	a := testAssembler()
	step := func(e *replication.BinlogEvent, want string) {
		t.Helper()
		require.NoError(t, a.take(e))
		require.Equal(t, want, a.at.String())
	}
	step(format(7), "binlog.000001:100")
	step(gtid(110), "binlog.000001:100")
	step(query(120, "", "BEGIN"), "binlog.000001:100")
	step(event(replication.HEARTBEAT_EVENT, 500, &replication.HeartbeatEvent{}), "binlog.000001:100")
	a.abandon()
	step(format(7), "binlog.000001:100")
	step(gtid(110), "binlog.000001:100")
	step(query(120, "", "BEGIN"), "binlog.000001:100")
	step(query(125, "other", "DELETE FROM orders"), "binlog.000001:100")
	step(event(replication.XID_EVENT, 130, &replication.XIDEvent{}), "binlog.000001:130")
	step(gtid(140), "binlog.000001:130")
	step(event(replication.ROTATE_EVENT, 0, &replication.RotateEvent{NextLogName: []byte("binlog.000002"), Position: 4}), "binlog.000002:4")
	step(format(8), "binlog.000002:4")
	step(gtid(200), "binlog.000002:4")
	step(query(210, "shop", "DROP TABLE t"), "binlog.000002:210")
}

func TestWhatCannotBeReadIsAnError(t *testing.T) {
	for want, events := range map[string][]*replication.BinlogEvent{
		"incident":              {event(replication.INCIDENT_EVENT, 110, &replication.GenericEvent{})},
		"cannot be read":        {gtid(110), event(200, 120, &replication.GenericEvent{})},
		"outside a transaction": {query(110, "", "BEGIN")},
		"before the last one":   {gtid(110), gtid(120)},
		"same file":             {format(7), format(8)},
		"4 GiB":                 {gtid(110), query(20, "", "DROP TABLE t")},
		"before the reader":     {gtid(110), query(120, "", "XA COMMIT X'61',X'',1")},
		"binlog_format":         {gtid(110), query(120, "", "BEGIN"), query(130, "other", "DELETE FROM `Shop` .orders")},
	} {
		a, last := testAssembler(), len(events)-1
		for _, e := range events[:last] {
			require.NoError(t, a.take(e), want)
		}
		require.ErrorContains(t, a.take(events[last]), want)
	}
}

func TestFileNumbersMayGrowADigit(t *testing.T) {
	require.True(t, position{"binlog.999999", 900}.before(position{"binlog.1000000", 4}))
}

func TestEveryWrongSettingIsNamed(t *testing.T) {
	require.ErrorContains(t, checkSettings(map[string]string{"log_bin": "OFF"}), "--log-bin")
	require.EqualError(t, checkSettings(map[string]string{
		"log_bin": "ON", "binlog_format": "MIXED", "binlog_row_image": "FULL", "binlog_row_value_options": "",
	}), "binlog_format is MIXED: run SET PERSIST binlog_format = 'ROW'\n"+
		"the server has no setting binlog_row_metadata: MySQL 8.0 or later is needed")
}

func TestBadAddressesAreRefusedWithoutTheirPassword(t *testing.T) {
	for dsn, want := range map[string]string{"root:hunter2/x": "not of the form", "root:hunter2@tcp(127.0.0.1:1)/": "no database"} {
		_, err := Follow(context.Background(), Config{DSN: dsn, Each: func(Transaction) {}})
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
