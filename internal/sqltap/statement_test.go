package sqltap

import (
	"testing"

	"github.com/stretchr/testify/require"
)

var testTables = []string{"orders", "Points"}

func only(t *testing.T, sql string) statement {
	t.Helper()
	list := splitStatements(nil, []byte(sql), testTables, true)
	require.Len(t, list, 1, sql)
	return list[0]
}

func TestWrittenTable(t *testing.T) {
	for want, statements := range map[string][]string{
		"orders": {
			"insert into orders(id) values (1)",
			"/* app */ -- note\n # more\n\tINSERT /*+ hint */ LOW_PRIORITY IGNORE `ORDERS` SET a=';';",
			"INSERT INTO `shop` . `orders` SELECT * FROM points",
			`replace into "shop"."orders" values (1)`,
			"/*!80000 INSERT */ /*! INTO*/ orders VALUES (1)",
			"update orders o1_0 set status=? where o1_0.id=?",
			"UPDATE IGNORE shop.orders SET a=1, b=2",
			"update orders join other using (id) set a=1",
			"update other x join orders as o on (x.a, x.b)=(o.a, o.b) set x.n=f(1,2), o.n=2",
			"update other, shop.orders set shop.orders.n=2",
			"with old as (select id from points) update orders set a=1",
			"delete from orders where id in (select id from points)",
			"delete quick from orders o where o.id=1",
			"delete o1_0 from orders o1_0 where o1_0.id=?",
			"delete x.*, o from other x left join orders o on x.id=o.id",
			"delete from o using points p, orders o where p.id=o.id",
		},
		"Points": {"INSERT INTO points SELECT * FROM orders"},
		"": {
			"insert into orders_log values (1)",
			"insert into my_orders values (1)",
			"insert into `orders``x` values (1)",
			"insert into orders.log values (1)",
			"insert into log select * from orders",
			"update log set note='update orders'",
			"update log l join orders o on l.id=o.id set l.n=o.n",
			"update log orders, other set orders.n=1",
			"delete l from log l join orders o on l.id=o.id",
			"insert",
		},
	} {
		for _, sql := range statements {
			s := only(t, sql)
			require.Equal(t, verbWrite, s.verb, sql)
			require.Equal(t, want, s.table, sql)
		}
	}
}

func TestVerb(t *testing.T) {
	for want, statements := range map[verb][]string{
		verbCommit:     {"commit", "/* x */COMMIT WORK AND CHAIN;"},
		verbBegin:      {"begin", "START TRANSACTION READ ONLY"},
		verbRollback:   {"ROLLBACK", "rollback work"},
		verbRollbackTo: {"ROLLBACK TO `a`", "rollback work to savepoint a"},
		verbAutocommitOn: {
			"SET autocommit=1", "set @@autocommit = ON", "SET SESSION autocommit := true",
			"set names utf8mb4, sql_mode=concat(@@sql_mode,',X'), @@session.autocommit='on'",
		},
		verbAutocommitOff: {"SET autocommit=0"},
		verbCreate:        {"create procedure p() begin insert into orders values (1); commit; end"},
		verbOther: {
			"select * from orders for update", "with a as (select 1) select * from orders for update",
			"set global autocommit=1", "set @@global.autocommit=1", "set @autocommit=1", "set global a=1, autocommit=1",
			"start replica", "committed", "-- commit\nselect 1", `select 'a\';commit'`, "select 1--1",
		},
	} {
		for _, sql := range statements {
			require.Equal(t, want, only(t, sql).verb, sql)
		}
	}
}

func TestBackslashesFollowTheSQLMode(t *testing.T) {
	require.Len(t, splitStatements(nil, []byte(`select 'a\'; commit`), nil, false), 2)
}
