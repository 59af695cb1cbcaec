// Package containers runs RocketMQ and MySQL in Docker, through testcontainers-go.
//
// [RunRocketMQ] and [RunMySQL] return a server that is ready for any client on
// this host, and that can be killed and started again at the same address with
// the same data. Ports are published on 127.0.0.1 only.
//
// The official images are used where they can be pulled. Elsewhere stand-ins
// are built from Debian, Maven Central and conda-forge. Set CHECKBACK_IMAGES to
// "official" or "local" to choose.
//
// Containers belong to the process that started them: once it is gone, the next
// call from any process removes them. Ryuk is therefore not needed, and is
// turned off for this process unless TESTCONTAINERS_RYUK_DISABLED is set.
package containers
