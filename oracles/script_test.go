package oracles

import (
	"fmt"
	"strings"
	"testing"

	"github.com/checkback/checkback/oracles/history"
)

// script reads events written as "TIME KIND [ID] [field=value]..." and divided
// by semicolons or lines. A decision, an outcome or a flag can stand alone.
func script(t testing.TB, text string) []history.Event {
	t.Helper()
	var lines strings.Builder
	for line := range strings.SplitSeq(strings.ReplaceAll(text, "\n", ";"), ";") {
		words := strings.Fields(line)
		if len(words) == 0 {
			continue
		}
		fmt.Fprintf(&lines, `{"t":%s,"kind":%q`, words[0], words[1])
		for _, w := range words[2:] {
			switch key, value, isPair := strings.Cut(w, "="); {
			case isPair && words[1] == "run":
				fmt.Fprintf(&lines, `,%q:%s`, key, value)
			case isPair:
				fmt.Fprintf(&lines, `,%q:%q`, key, value)
			case w == "commit" || w == "rollback" || w == "unknown":
				fmt.Fprintf(&lines, `,"decision":%q`, w)
			case w == "committed" || w == "rolled_back":
				fmt.Fprintf(&lines, `,"outcome":%q`, w)
			case w == "dropped" || w == "copy" || w == "warmup":
				fmt.Fprintf(&lines, `,%q:true`, w)
			default:
				fmt.Fprintf(&lines, `,"id":%q`, w)
			}
		}
		lines.WriteString("}\n")
	}
	var events []history.Event
	if err := history.Read("script", strings.NewReader(lines.String()), func(e *history.Event) { events = append(events, *e) }); err != nil {
		t.Fatal(err)
	}
	return events
}

// Pieces of scripts.
const (
	good    = "1 half a; 2 local a committed; 3 end a commit; 4 deliver a;"
	settled = "; 99999 settled"
	// Versions 1 and 2 of one entity, sent and delivered.
	twoVersions = "1 send a group=g version=1; 2 send b group=g version=2; 3 deliver a; 4 deliver b;"
	// A timer that is due at 100, and fires on time.
	timer = "1 send a due=100; 100 deliver a;"
)
