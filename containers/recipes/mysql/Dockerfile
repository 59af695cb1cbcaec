# Laid out like the official mysql image, but with the data folder already made.
ARG BASE
FROM $BASE
COPY mysql /opt/mysql
ENV PATH=/opt/mysql/bin:/usr/bin:/bin
# Without auto.cnf, every container draws its own server UUID.
RUN mkdir /var/lib/mysql && chown mysql:mysql /var/lib/mysql \
 && mysqld --no-defaults --initialize-insecure --user=mysql --datadir=/var/lib/mysql \
      --character-set-server=utf8mb4 --collation-server=utf8mb4_0900_ai_ci \
      --loose-innodb-redo-log-capacity=8M \
 && rm /var/lib/mysql/auto.cnf
