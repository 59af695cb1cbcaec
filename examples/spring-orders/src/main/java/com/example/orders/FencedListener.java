package com.example.orders;

import com.zaxxer.hikari.HikariDataSource;
import java.util.List;
import org.apache.rocketmq.spring.annotation.RocketMQTransactionListener;
import org.apache.rocketmq.spring.core.RocketMQLocalTransactionListener;
import org.apache.rocketmq.spring.core.RocketMQLocalTransactionState;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.boot.autoconfigure.jdbc.DataSourceProperties;
import org.springframework.context.annotation.Profile;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.messaging.Message;
import org.springframework.transaction.support.TransactionTemplate;

/**
 * Says rollback only of a transaction that can never commit. The transaction and its check-back
 * compete for one row of tx_log, and the primary key lets only one of them have it.
 */
@Profile("fenced")
@RocketMQTransactionListener
public class FencedListener implements RocketMQLocalTransactionListener, AutoCloseable {
    private static final Logger log = LoggerFactory.getLogger(FencedListener.class);

    private final OrderService orders;
    private final TransactionTemplate transaction;
    private final JdbcTemplate jdbc;
    private final HikariDataSource checkPool;
    private final JdbcTemplate checks;

    FencedListener(OrderService orders, TransactionTemplate transaction, JdbcTemplate jdbc, DataSourceProperties database) {
        this.orders = orders;
        this.transaction = transaction;
        this.jdbc = jdbc;
        // One thread answers all check-backs. It must neither queue behind requests for a
        // connection nor wait long for a lock.
        checkPool = database.initializeDataSourceBuilder().type(HikariDataSource.class).build();
        checkPool.setMaximumPoolSize(1);
        checks = new JdbcTemplate(checkPool);
        checks.setQueryTimeout(1);
    }

    @Override
    public RocketMQLocalTransactionState executeLocalTransaction(Message message, Object order) {
        String txId = txId(message);
        try {
            transaction.executeWithoutResult(status -> {
                jdbc.update("INSERT INTO tx_log (tx_id, committed) VALUES (?, TRUE)", txId);
                orders.create((Order) order);
            });
            return RocketMQLocalTransactionState.COMMIT;
        } catch (RuntimeException e) {
            return unknown(txId, e); // COMMIT may have worked, and only its reply been lost
        }
    }

    @Override
    public RocketMQLocalTransactionState checkLocalTransaction(Message message) {
        String txId = txId(message);
        try {
            // NOWAIT fails at once if the transaction is still open.
            List<Boolean> committed = checks.queryForList(
                    "SELECT committed FROM tx_log WHERE tx_id = ? FOR SHARE NOWAIT", Boolean.class, txId);
            if (committed.isEmpty()) {
                // The fence: if the transaction begins after all, its own insert fails.
                checks.update("INSERT INTO tx_log (tx_id, committed) VALUES (?, FALSE)", txId);
            }
            return committed.contains(true) ? RocketMQLocalTransactionState.COMMIT : RocketMQLocalTransactionState.ROLLBACK;
        } catch (RuntimeException e) {
            return unknown(txId, e);
        }
    }

    @Override
    public void close() {
        checkPool.close();
    }

    private static String txId(Message<?> message) {
        return message.getHeaders().get(OrderController.TX_ID, String.class);
    }

    private static RocketMQLocalTransactionState unknown(String txId, RuntimeException cause) {
        log.warn("Transaction {} is left to the next check-back: {}", txId, cause.toString());
        return RocketMQLocalTransactionState.UNKNOWN;
    }
}
