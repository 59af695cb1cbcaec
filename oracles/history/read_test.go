package history

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

func read(text string) (events []Event, err error) {
	err = Read("log", strings.NewReader(text), func(e *Event) { events = append(events, *e) })
	return events, err
}

func mustRead(t require.TestingT, text string) []Event {
	events, err := read(text)
	require.NoError(t, err)
	return events
}

func write(t require.TestingT, events []Event) string {
	var out strings.Builder
	w := NewWriter(&out)
	for _, e := range events {
		require.NoError(t, w.Write(e))
	}
	require.NoError(t, w.Flush())
	return out.String()
}

func fixture(t testing.TB) string {
	text, err := os.ReadFile("testdata/format1.jsonl")
	require.NoError(t, err)
	return string(text)
}

// compressed returns text as gzip and as zstd, flushed after every line.
func compressed(t testing.TB, text string) []string {
	var g, z bytes.Buffer
	zw, err := zstd.NewWriter(&z)
	require.NoError(t, err)
	for _, w := range []interface {
		io.WriteCloser
		Flush() error
	}{gzip.NewWriter(&g), zw} {
		for line := range strings.Lines(text) {
			_, err := io.WriteString(w, line)
			require.NoError(t, err)
			require.NoError(t, w.Flush())
		}
		require.NoError(t, w.Close())
	}
	return []string{g.String(), z.String()}
}

func TestFormat1IsStable(t *testing.T) {
	events := mustRead(t, fixture(t))
	require.Equal(t, fixture(t), write(t, events))
	seen := map[Kind]bool{}
	for _, e := range events {
		seen[e.Kind] = true
	}
	require.Len(t, seen, int(Doubt), "the fixture has every kind")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := fixture(t)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for i, text := range append(compressed(t, "\ufeff"+clean),
		"\ufeff"+clean, utf16, strings.TrimSpace(clean),
		strings.ReplaceAll(clean, "\n", "\r\n"),
		strings.ReplaceAll(clean, "\n", " \n\n\t\n\ufeff"),
		strings.NewReplacer(`":`, `" : `, `,"`, `, "`).Replace(clean),
		strings.NewReplacer(`"kind"`, `"Kind"`, `"id"`, `"ID"`, `"t"`, `"T"`, `:"half"`, `:"HALF"`).Replace(clean),
		strings.NewReplacer(`"1001"`, `1001`, `"1002"`, `1002.0`, `"n":1`, `"n":"1"`, `true`, `"True"`).Replace(clean),
		strings.ReplaceAll(clean, `"kind"`, `"x":{"id":[1,"}\""]},"level":"INFO","to":null,"kind"`),
	) {
		require.Equal(t, mustRead(t, clean), mustRead(t, text), "variant %d", i)
	}
}

func TestSpellingsOfTime(t *testing.T) {
	want := At(time.Date(2026, 1, 2, 3, 4, 5, 678e6, time.UTC))
	for _, text := range []string{
		`1767323045678`, `1767323045678.0`, `1767323045677.99999`, `1.767323045678e12`, `"1767323045678"`,
		`"2026-01-02T03:04:05.678Z"`, `"2026-01-02t03:04:05.678z"`, `"2026-01-02T11:04:05.678+08:00"`,
		`"2026-01-02T11:04:05.678+0800"`, `"2026-01-02 11:04:05.678+08"`, `"2026-01-02T11:04:05.678+08:00[Asia/Shanghai]"`,
		`"2026-01-02 11:04:05.678 +0800 CST"`, `"2026-01-02 03:04:05.678 UTC"`, `"2026-01-02 03:04:05,678"`,
		`"2026/1/2 03:04:05.678"`, `"Fri, 02 Jan 2026 03:04:05.678 GMT"`,
	} {
		require.Equal(t, want, mustRead(t, `{"kind":"settled","t":`+text+`}`)[0].T, text)
	}
}

func TestSpellingsOfValues(t *testing.T) {
	for text, want := range map[string]Decision{
		"COMMIT_MESSAGE": Commit, "CommitMessageState": Commit, "ROLLBACK_MESSAGE": Rollback, " Rollback ": Rollback,
		"UNKNOW": Unknown, "UnknowState": Unknown, "LocalTransactionState.COMMIT_MESSAGE": Commit,
	} {
		require.Equal(t, want, mustRead(t, `{"t":1,"kind":"end","id":1,"decision":"`+text+`"}`)[0].Decision, text)
	}
	require.Equal(t, []Event{{T: 1000, Kind: Local, ID: "订单", Outcome: RolledBack}},
		mustRead(t, `{"t":1,"kind":"local","id":"\u8ba2单","ID":"other","outcome":"Rolled-Back","version":"1.2.3","source":{"line":7}}`))
}

func TestBadLinesAreNamed(t *testing.T) {
	for line, want := range map[string]string{
		`hello`:                        "not valid JSON",
		`{"t":1,"kind":`:               "not valid JSON",
		`{"t":01,"kind":"settled"}`:    "not valid JSON",
		`[{"t":1,"kind":"settled"}]`:   "not a JSON object",
		`{"t":1}`:                      `no "kind"`,
		`{"t":1,"kind":"commit"}`:      `"kind" is "commit": want one of run, invoke`,
		`{"kind":"half","id":1}`:       `the half event has no "t"`,
		`{"t":1,"kind":"half"}`:        `no "id"`,
		`{"t":1,"kind":"end","id":1}`:  `no "decision"`,
		`{"t":1,"kind":"run"} {"t":2}`: "not valid JSON",

		`{"t":1,"kind":"run"}` + "\r{}":                           "end in CR alone",
		`{"t":1,"kind":"half","id":""}`:                           `no "id"`,
		`{"t":1,"kind":"half","id":1.2e18}`:                       "lost digits",
		`{"t":1,"kind":"half","id":{"a":1}}`:                      "want a string",
		`{"t":1,"kind":"end","id":1,"decision":1}`:                "want commit, rollback or unknown",
		`{"t":1,"kind":"local","id":1,"outcome":"maybe"}`:         "want committed or rolled_back",
		`{"t":1,"kind":"send","id":1,"version":-1}`:               "not negative",
		`{"t":1,"kind":"skip","version":1}`:                       `no "group" or "entity"`,
		`{"t":1,"kind":"fault","name":"x"}`:                       `no "on"`,
		`{"t":"01/02/2026 03:04:05","kind":"settled"}`:            "year first",
		`{"t":"2026-01-02 03:04:05 CST","kind":"settled"}`:        "year first",
		`{"t":"2026-01-02 03:04:05","kind":"settled"}`:            "with and without a time zone",
		`{"t":1767323045678000,"kind":"settled"}`:                 "too large for milliseconds",
		`{"t":1,"kind":"run","format":2}`:                         "use a newer checkback",
		`{"t":1,"kind":"run","consumers":"points"}`:               ", consumers is a string",
		`{"t":1,"kind":"run","clock_error_ms":-1}`:                "out of range",
		`{"x":"` + strings.Repeat("x", MaxLine) + `"}`:            "longer than the limit of 16 MiB",
		`{"x":` + strings.Repeat("[", 1<<20) + `,"t":1}`:          "exceeded max depth",
		`{"t":1,"kind":"` + strings.Repeat("\\u001b", 1e5) + `"}`: `\x1b`,
	} {
		_, err := read("{\"t\":0,\"kind\":\"settled\"}\n\n" + line + "\n")
		require.ErrorContains(t, err, "log:3: ")
		require.ErrorContains(t, err, want)
		require.Less(t, len(err.Error()), 600)
	}
	_, err := read("hello")
	require.Error(t, err, "a last line that is not the start of an event was not cut off")
}

func TestZonesAreComparedAcrossFiles(t *testing.T) {
	var r Reader
	settledAt := func(name, at string) error {
		return r.Read(name, strings.NewReader(`{"kind":"settled","t":"`+at+`"}`), func(*Event) {})
	}
	require.NoError(t, settledAt("a", "2026-01-02 18:00:00"))
	require.NoError(t, settledAt("b", "2026-01-02 18:00:01"))
	require.ErrorContains(t, settledAt("c", "2026-01-02T18:00:02+08:00"), "with and without a time zone")
}

func TestWhatIsCutOffEndsInDoubt(t *testing.T) {
	text := strings.Join(strings.SplitAfter(fixture(t), "\n")[:4], "")
	whole := mustRead(t, text)
	for i, file := range append(compressed(t, text), text) {
		for cut := 4; cut < len(file); cut++ {
			if plain := i == 2; plain && (file[cut] == '\n' || file[cut-1] == '\n') {
				continue
			}
			events := mustRead(t, file[:cut])
			last := len(events) - 1
			require.Equal(t, whole[:last], events[:last])
			require.Equal(t, Doubt, events[last].Kind, "file %d cut at %d", i, cut)
			require.Contains(t, events[last].Reason, "log is cut off")
		}
	}
	require.Equal(t, Doubt, mustRead(t, text+"\x00\x00\x00")[len(whole)].Kind)
}

func TestDamageIsAnError(t *testing.T) {
	for _, file := range compressed(t, fixture(t)) {
		damaged := []byte(file)
		damaged[len(damaged)-2]++
		_, err := read(string(damaged))
		require.ErrorContains(t, err, "log:")
	}
}

func TestWhatIsWrittenIsRead(t *testing.T) {
	text := rapid.OneOf(rapid.StringN(1, 8, -1), rapid.Map(rapid.SliceOfN(rapid.Byte(), 1, 8), func(b []byte) string { return string(b) }))
	instant := rapid.Map(rapid.Int64Range(-4e15, 4e15), func(us int64) Time { return Time(us) })
	rapid.Check(t, func(t *rapid.T) {
		e := Event{
			T: instant.Draw(t, "t"), Kind: Answer, Decision: Decision(rapid.IntRange(0, 2).Draw(t, "decision")),
			Dropped: rapid.Bool().Draw(t, "dropped"), Copy: rapid.Bool().Draw(t, "copy"), Warmup: rapid.Bool().Draw(t, "warmup"),
			Seq: rapid.Uint64().Draw(t, "seq"), Version: rapid.Uint64().Draw(t, "version"), N: rapid.IntRange(0, 1e6).Draw(t, "n"),
			Delay: instant.Draw(t, "delay").Sub(0), Due: instant.Draw(t, "due"), HasDue: true,
		}
		for _, s := range []*string{&e.Source, &e.Topic, &e.ID, &e.Half, &e.Plan, &e.Consumer, &e.Producer, &e.Group, &e.Entity, &e.Digest, &e.From, &e.To, &e.Name, &e.Reason} {
			*s = text.Draw(t, "text")
		}
		line := write(t, []Event{e})
		require.True(t, json.Valid([]byte(line)))
		require.Equal(t, []Event{e}, mustRead(t, line))
	})
}

func TestWriteDoesNotAllocate(t *testing.T) {
	w, e := NewWriter(io.Discard), Event{T: 1234567, Kind: Answer, ID: "a\n", Half: "h", N: 1, Delay: time.Second}
	require.Zero(t, testing.AllocsPerRun(100, func() { _ = w.Write(e) }))
}

// requireSound holds the scanner against encoding/json, and the reader against the writer.
func requireSound(t require.TestingT, data []byte) {
	if !bytes.Contains(data, []byte("\n")) {
		isObject := json.Valid(data) && bytes.TrimSpace(data)[0] == '{'
		require.Equal(t, isObject, new(decoder).scanObject(data), "%q", data)
	}
	if events, err := read(string(data)); err == nil {
		require.Len(t, mustRead(t, write(t, events)), len(events))
	}
}

func TestDamagedLinesAreReadSoundly(t *testing.T) {
	lines := strings.Split(strings.TrimSpace(fixture(t)), "\n")
	rapid.Check(t, func(t *rapid.T) {
		line := []byte(rapid.SampledFrom(lines).Draw(t, "line"))
		for range rapid.IntRange(1, 3).Draw(t, "changes") {
			line[rapid.IntRange(0, len(line)-1).Draw(t, "at")] = rapid.SampledFrom([]byte("{}[]\",:\\-.e01 \x00\xff")).Draw(t, "byte")
		}
		requireSound(t, line)
	})
}

func FuzzRead(f *testing.F) {
	for line := range strings.SplitSeq(fixture(f), "\n") {
		f.Add([]byte(line))
	}
	for _, file := range compressed(f, `{"t":"2026-01-02 03:04:05","kind":"END","id":-1.0,"decision":"UNKNOW","x":[{},"\u00e9"]}`) {
		f.Add([]byte(file))
	}
	f.Fuzz(func(t *testing.T, data []byte) { requireSound(t, data) })
}
