package suite

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
)

func (o Options) withDefaults(cases int) Options {
	o.Cases = cmp.Or(o.Cases, cases)
	o.Patience = cmp.Or(o.Patience, 5*time.Second)
	o.ShrinkTime = cmp.Or(o.ShrinkTime, 30*time.Second)
	return o
}

func seedSource(seed uint64) *rand.Rand {
	return rand.New(rand.NewPCG(seed, 0))
}

// rapidFlag returns the value of -rapid.NAME, and whether the user chose it, on
// the command line or in the environment.
func rapidFlag[V any](name string) (value V, chosen bool) {
	f := flag.Lookup("rapid." + name)
	_, chosen = os.LookupEnv("RAPID_" + strings.ToUpper(name))
	flag.Visit(func(set *flag.Flag) { chosen = chosen || set == f })
	return f.Value.(flag.Getter).Get().(V), chosen
}

// flagOptions reads rapid's flags, for a suite that plays cases plans by default.
func flagOptions(cases int) (Options, error) {
	if checks, chosen := rapidFlag[int]("checks"); chosen {
		if checks < 1 {
			return Options{}, fmt.Errorf("-rapid.checks=%d would test nothing: give 1 or more", checks)
		}
		cases = checks
	} else if testing.Short() {
		cases = max(1, cases/5)
	}
	seed, _ := rapidFlag[uint64]("seed")
	shrinkTime, _ := rapidFlag[time.Duration]("shrinktime")
	return Options{Seed: cmp.Or(seed, 1+rand.Uint64N(1e12)), Cases: cases, ShrinkTime: cmp.Or(shrinkTime, -1)}, nil
}

// Seeds returns the seeds on which a table test must catch each flawed target:
// 1, or 1 to N if CHECKBACK_SEEDS is N.
func Seeds(t testing.TB) []uint64 {
	t.Helper()
	text := cmp.Or(os.Getenv("CHECKBACK_SEEDS"), "1")
	n, err := strconv.ParseUint(text, 10, 16)
	if err != nil || n == 0 {
		t.Fatalf("CHECKBACK_SEEDS=%q: want a number from 1 to 65535", text)
	}
	seeds := make([]uint64, n)
	for i := range seeds {
		seeds[i] = uint64(i) + 1
	}
	return seeds
}
