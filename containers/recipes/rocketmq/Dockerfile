# Laid out like apache/rocketmq.
ARG BASE
FROM $BASE
ARG VERSION
COPY --chown=3000:3000 home /home/rocketmq/rocketmq-$VERSION
RUN chown rocketmq:rocketmq /home/rocketmq
ENV ROCKETMQ_HOME=/home/rocketmq/rocketmq-$VERSION
