package containers

import (
	"fmt"
	"maps"
	"regexp"
)

// The versions that run unless [WithVersion] names another.
const (
	DefaultRocketMQVersion = "5.3.1"
	DefaultMySQLVersion    = "8.4"
)

// maxQueues is the most queues that a topic may be given.
const maxQueues = 1024

// Option changes what [RunRocketMQ] or [RunMySQL] starts.
type Option func(*options)

type options struct {
	version  string
	settings map[string]string
	topics   map[string]int // queues by name
	progress func(line string)
	// diskLimit is how full the disk may be, in percent, for the broker to store on it.
	diskLimit int
}

func newOptions(version string, opts []Option) options {
	o := options{version: version, settings: map[string]string{}, topics: map[string]int{}, progress: func(string) {}, diskLimit: 85}
	for _, apply := range opts {
		apply(&o)
	}
	return o
}

// WithVersion picks the server's version. An empty one keeps the default.
func WithVersion(version string) Option {
	return func(o *options) {
		if version != "" {
			o.version = version
		}
	}
}

// WithBrokerSettings adds lines to broker.conf. A value that the broker does not
// take is an error; a number or boolean under a key that its version does not
// know is reported as progress.
func WithBrokerSettings(settings map[string]string) Option {
	return func(o *options) { maps.Copy(o.settings, settings) }
}

// WithTopic creates a topic before [RunRocketMQ] returns.
func WithTopic(name string, queues int) Option {
	return func(o *options) { o.topics[name] = queues }
}

// WithProgress is told of slow or unexpected steps, such as building an image.
// It is called only on the goroutine that starts the server.
func WithProgress(report func(line string)) Option {
	return func(o *options) {
		if report != nil {
			o.progress = report
		}
	}
}

var (
	rocketMQVersion = regexp.MustCompile(`^(4\.9|5\.\d{1,2})\.\d{1,2}$`)
	mySQLVersion    = regexp.MustCompile(`^8\.[04](\.\d{1,2})?$`)
	topicName       = regexp.MustCompile(`^[%|\w-]{1,127}$`)
)

// CheckRocketMQVersion refuses a version that [RunRocketMQ] cannot start.
// It does not ask whether that version was ever released.
func CheckRocketMQVersion(version string) error {
	if !rocketMQVersion.MatchString(version) {
		return fmt.Errorf("RocketMQ version %q is not supported: give a full 4.9 or 5 release, such as 4.9.7, 5.3.1 or 5.5.1", version)
	}
	return nil
}

// CheckMySQLVersion refuses a version that [RunMySQL] cannot start.
func CheckMySQLVersion(version string) error {
	if !mySQLVersion.MatchString(version) {
		return fmt.Errorf("MySQL version %q is not supported: give 8.0, 8.4 or one of their releases, such as 8.4.2", version)
	}
	return nil
}

func checkTopics(topics map[string]int) error {
	for name, queues := range topics {
		if !topicName.MatchString(name) {
			return fmt.Errorf("topic %q: a name is 1 to 127 letters, digits, or any of _ - %% |", name)
		}
		if queues < 1 || queues > maxQueues {
			return fmt.Errorf("topic %q: %d queues; give 1 to %d", name, queues, maxQueues)
		}
	}
	return nil
}
