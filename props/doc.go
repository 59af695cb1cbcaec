// Package props has property suites for your own code. Each is one call from a
// Go test, and needs neither Docker nor a network:
//
//	func TestScheduler(t *testing.T) {
//		props.Scheduler(t, func() targets.Scheduler { return NewTimerWheel() })
//	}
//
// A suite generates cases with rapid, plays them and judges what happens. A
// failure names the broken promise, the shrunk steps and the command that
// replays them; a panic or a hang in the target is such a failure. With -v, a
// suite prints what its cases covered.
//
// The flags -rapid.checks, -rapid.seed, -rapid.steps and -rapid.shrinktime, and
// their RAPID_ environment variables, apply.
//
// A suite raises no false alarm: it asserts only what the contract says. It can
// miss a mistake, as any test can.
package props
