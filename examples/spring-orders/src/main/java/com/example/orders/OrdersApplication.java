package com.example.orders;

import java.util.List;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;

@SpringBootApplication
public class OrdersApplication {
    static final String ORDER_EVENTS = "order-events";
    static final String ORDER_TIMEOUT = "order-timeout";

    public static void main(String[] args) {
        SpringApplication.run(OrdersApplication.class, args);
    }

    /**
     * The broker checks back only on a producer that has sent it a heartbeat. By default that takes
     * a first send and then up to 30 seconds, and as long again after the broker restarts.
     */
    @Bean
    static BeanPostProcessor registerProducerEarly() {
        return new BeanPostProcessor() {
            @Override
            public Object postProcessBeforeInitialization(Object bean, String name) {
                if (bean instanceof DefaultMQProducer producer) {
                    producer.setTopics(List.of(ORDER_EVENTS));
                    producer.setHeartbeatBrokerInterval(3000);
                }
                return bean;
            }
        };
    }
}
