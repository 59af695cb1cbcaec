package com.example.orders;

import java.util.UUID;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.spring.core.RocketMQTemplate;
import org.apache.rocketmq.spring.support.RocketMQHeaders;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseEntity;
import org.springframework.messaging.support.MessageBuilder;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

@RestController
public class OrderController {
    static final String ORDER_NO = "orderNo";
    /** Tells two attempts at one order number apart. */
    static final String TX_ID = "txId";

    private final RocketMQTemplate rocketMQ;
    private final OrderService orders;

    OrderController(RocketMQTemplate rocketMQ, OrderService orders) {
        this.rocketMQ = rocketMQ;
        this.orders = orders;
    }

    @PostMapping("/orders")
    ResponseEntity<Void> place(@RequestBody Order order) {
        if (order.orderNo() == null || !order.orderNo().matches("[\\w-]{1,64}") || order.amount() <= 0) {
            return ResponseEntity.badRequest().build();
        }
        var event = MessageBuilder.withPayload(order)
                .setHeader(RocketMQHeaders.KEYS, order.orderNo())
                .setHeader(ORDER_NO, order.orderNo())
                .setHeader(TX_ID, order.orderNo() + ":" + UUID.randomUUID())
                .build();
        var result = rocketMQ.sendMessageInTransaction(OrdersApplication.ORDER_EVENTS + ":created", event, order);
        boolean placed = result.getLocalTransactionState() == LocalTransactionState.COMMIT_MESSAGE;
        return ResponseEntity.status(placed ? HttpStatus.CREATED : HttpStatus.INTERNAL_SERVER_ERROR).build();
    }

    @PostMapping("/orders/{orderNo}/pay")
    Payment pay(@PathVariable String orderNo) {
        return new Payment(orders.pay(orderNo));
    }

    record Payment(boolean accepted) {}
}
