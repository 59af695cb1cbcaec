package com.example.orders;

/** The body of a request for an order, and of the event that announces it. */
public record Order(String orderNo, int amount) {}
