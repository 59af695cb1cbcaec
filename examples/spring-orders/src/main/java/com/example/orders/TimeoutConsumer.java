package com.example.orders;

import org.apache.rocketmq.spring.annotation.RocketMQMessageListener;
import org.apache.rocketmq.spring.core.RocketMQListener;
import org.springframework.stereotype.Component;

/** Closes an order that is still unpaid when its timer fires. */
@Component
@RocketMQMessageListener(topic = OrdersApplication.ORDER_TIMEOUT, consumerGroup = "order-closer")
public class TimeoutConsumer implements RocketMQListener<String> {
    private final OrderService orders;

    TimeoutConsumer(OrderService orders) {
        this.orders = orders;
    }

    @Override
    public void onMessage(String orderNo) {
        orders.closeIfUnpaid(orderNo);
    }
}
