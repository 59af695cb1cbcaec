FROM scratch
ADD root.tar /
RUN ln -s /usr/lib/jvm/java-17-openjdk-*/bin/java /usr/bin/java \
 && chmod 1777 /tmp \
 && echo 'hosts: files' >/etc/nsswitch.conf \
 && printf '%s\n' root:x:0:0::/root:/bin/sh mysql:x:999:999::/var/lib/mysql:/bin/sh \
      rocketmq:x:3000:3000::/home/rocketmq:/bin/sh >/etc/passwd \
 && printf '%s\n' root:x:0: mysql:x:999: rocketmq:x:3000: >/etc/group
