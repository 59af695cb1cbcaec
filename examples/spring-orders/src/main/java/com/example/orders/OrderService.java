package com.example.orders;

import java.time.Duration;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.spring.core.RocketMQTemplate;
import org.apache.rocketmq.spring.support.RocketMQHeaders;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.messaging.support.MessageBuilder;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

@Service
public class OrderService {
    private final JdbcTemplate jdbc;
    private final RocketMQTemplate rocketMQ;
    private final Duration paymentTimeout;

    OrderService(JdbcTemplate jdbc, RocketMQTemplate rocketMQ,
            @Value("${orders.payment-timeout}") Duration paymentTimeout) {
        this.jdbc = jdbc;
        this.rocketMQ = rocketMQ;
        this.paymentTimeout = paymentTimeout;
    }

    /**
     * The timer is set before the commit, so that no order is left without one, and after the
     * insert, so that a timer which overtakes a slow commit waits for the row's lock. The timer of
     * an order that rolls back closes nothing.
     */
    @Transactional
    public void create(Order order) {
        jdbc.update("INSERT INTO orders (order_no, amount, status) VALUES (?, ?, 'UNPAID')",
                order.orderNo(), order.amount());
        jdbc.update("INSERT INTO stock_log (order_no, action) VALUES (?, 'RESERVE')", order.orderNo());

        var timer = MessageBuilder.withPayload(order.orderNo())
                .setHeader(RocketMQHeaders.KEYS, order.orderNo())
                .build();
        var sent = rocketMQ.syncSendDelayTimeMills(OrdersApplication.ORDER_TIMEOUT, timer, paymentTimeout.toMillis());
        if (sent.getSendStatus() != SendStatus.SEND_OK) {
            throw new IllegalStateException("The timer of order " + order.orderNo() + " got " + sent.getSendStatus());
        }
    }

    public boolean exists(String orderNo) {
        return jdbc.queryForObject("SELECT COUNT(*) FROM orders WHERE order_no = ?", Integer.class, orderNo) > 0;
    }

    /** Returns false if the order is unknown, closed or already paid. */
    public boolean pay(String orderNo) {
        return leaveUnpaid(orderNo, "PAID");
    }

    @Transactional
    public void closeIfUnpaid(String orderNo) {
        if (leaveUnpaid(orderNo, "CLOSED")) {
            jdbc.update("INSERT INTO stock_log (order_no, action) VALUES (?, 'RELEASE')", orderNo);
        }
    }

    /** The condition lets only one of a payment and a close win. */
    private boolean leaveUnpaid(String orderNo, String status) {
        return jdbc.update("UPDATE orders SET status = ? WHERE order_no = ? AND status = 'UNPAID'", status, orderNo) == 1;
    }
}
