// Package txlog sends RocketMQ transactional messages that become visible if
// and only if a MySQL transaction commits.
//
// It has three parts, and each can be used without the others:
//
//   - A [Log] is a table. A transaction writes its record there first, so the
//     record commits with the business rows. A check-back that finds no record
//     takes the key itself, and only then answers rollback.
//   - A [Listener] runs transactions and answers check-backs from a Log. Errors,
//     deadlines and panics mean unknown.
//   - A [Producer] is the client's transaction producer, kept registered with
//     the brokers and made to answer many check-backs at once.
package txlog
