package com.example.orders;

import org.apache.rocketmq.spring.annotation.RocketMQMessageListener;
import org.apache.rocketmq.spring.core.RocketMQListener;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Component;
import org.springframework.transaction.annotation.Transactional;

/** Adds an order's points once, however often its event arrives. */
@Component
@RocketMQMessageListener(topic = OrdersApplication.ORDER_EVENTS, selectorExpression = "created", consumerGroup = "points")
public class PointsConsumer implements RocketMQListener<Order> {
    private final JdbcTemplate jdbc;

    PointsConsumer(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    @Override
    @Transactional
    public void onMessage(Order order) {
        if (jdbc.update("INSERT IGNORE INTO points_inbox (order_no) VALUES (?)", order.orderNo()) == 1) {
            jdbc.update("INSERT INTO points_ledger (order_no, points) VALUES (?, ?)", order.orderNo(), order.amount());
        }
    }
}
