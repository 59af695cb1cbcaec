package com.example.orders;

import org.apache.rocketmq.spring.annotation.RocketMQTransactionListener;
import org.apache.rocketmq.spring.core.RocketMQLocalTransactionListener;
import org.apache.rocketmq.spring.core.RocketMQLocalTransactionState;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.context.annotation.Profile;
import org.springframework.messaging.Message;

/** The listener as it is usually taught. It loses messages: copy {@link FencedListener} instead. */
@Profile("textbook")
@RocketMQTransactionListener
public class TextbookListener implements RocketMQLocalTransactionListener {
    private static final Logger log = LoggerFactory.getLogger(TextbookListener.class);

    private final OrderService orders;

    TextbookListener(OrderService orders) {
        this.orders = orders;
    }

    @Override
    public RocketMQLocalTransactionState executeLocalTransaction(Message message, Object order) {
        try {
            orders.create((Order) order);
            return RocketMQLocalTransactionState.COMMIT;
        } catch (RuntimeException e) {
            log.warn("{} failed: {}", order, e.toString());
            return RocketMQLocalTransactionState.ROLLBACK;
        }
    }

    @Override
    public RocketMQLocalTransactionState checkLocalTransaction(Message message) {
        String orderNo = message.getHeaders().get(OrderController.ORDER_NO, String.class);
        return orders.exists(orderNo) ? RocketMQLocalTransactionState.COMMIT : RocketMQLocalTransactionState.ROLLBACK;
    }
}
