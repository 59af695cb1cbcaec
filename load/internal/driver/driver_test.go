package driver

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/checkback/checkback/load/scenario"
)

var post = scenario.Step{Method: "POST", Path: "/orders/{id}", Body: `{"no":"{id}"}`, Share: 1}

func serve(t testing.TB, handler http.HandlerFunc, steps ...scenario.Step) *Driver {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	d := New(steps, []string{server.URL}, 1)
	t.Cleanup(d.Close)
	return d
}

func TestRequestIsAsWritten(t *testing.T) {
	got := make(chan string, 2)
	first := post
	first.Headers = map[string]string{"x-order": "{id}", "Host": "shop"}
	d := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got <- fmt.Sprintln(r.Method, r.RequestURI, r.Header["X-Order"], r.Header["Content-Type"], r.Host == "shop", r.ContentLength, string(body))
	}, first, scenario.Step{Method: "GET", Path: "/pay?no={id}", Share: 1})
	if _, err := d.Do(t.Context(), Operation{ID: "a/b&c"}, everyStep); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		`POST /orders/a%2Fb%26c [a/b&c] [application/json] true 14 {"no":"a/b&c"}`,
		`GET /pay?no=a%2Fb%26c [] [] false 0`,
	} {
		if request := strings.TrimSpace(<-got); request != want {
			t.Errorf("got  %s\nwant %s", request, want)
		}
	}
}

func TestErrors(t *testing.T) {
	const secret = `s3"cret`
	reply := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		}
	}
	padding := strings.Repeat("x", maxExcerpt-4)
	for want, handler := range map[string]http.HandlerFunc{
		"<nil>":                                      reply(201, `{"code":0}`),
		"HTTP 302":                                   reply(302, ""),
		`HTTP 401: bad "***" ***`:                    reply(401, "bad\n \"s3\\\"cret\" s3%22cret"),
		"HTTP 500: " + padding + "***y…":             reply(500, padding+secret+"yyyy"),
		`body:code is "7", not "0": {"code":7}`:      reply(200, `{"code":7}`),
		"the connection was closed before the reply": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		step := post
		step.OK, step.Secrets = map[scenario.Selector]string{{From: scenario.Body, Path: "code"}: "0"}, []string{secret}
		if got := failure(serve(t, handler, step).Do(t.Context(), Operation{ID: "1"}, everyStep)); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestTimeoutAndRefusal(t *testing.T) {
	release := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-release }))
	d := New([]scenario.Step{post, post}, []string{server.URL}, 1)
	d.timeout = 20 * time.Millisecond
	if got := failure(d.Do(t.Context(), Operation{ID: "1"}, everyStep)); got != "step 1: no reply within 20ms" {
		t.Error(got)
	}
	close(release)
	server.Close()
	if got := failure(New([]scenario.Step{post}, *d.bases.Load(), 1).Do(t.Context(), Operation{ID: "1"}, everyStep)); got != "connection refused" {
		t.Error(got)
	}
}

// net/http would send these again when a connection that it has used before is cut.
func TestNothingIsSentTwice(t *testing.T) {
	keyed := post
	keyed.Headers = map[string]string{"Idempotency-Key": "{id}"}
	for _, step := range []scenario.Step{post, keyed, {Method: "GET", Path: "/orders/{id}", Share: 1}} {
		var seen atomic.Int32
		d := serve(t, func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/orders/cut" {
				seen.Add(1)
				panic(http.ErrAbortHandler)
			}
		}, step)
		if _, err := d.Do(t.Context(), Operation{ID: "first"}, everyStep); err != nil {
			t.Fatal(err)
		}
		if _, err := d.Do(t.Context(), Operation{ID: "cut"}, everyStep); err == nil || seen.Load() != 1 {
			t.Errorf("%+v was sent %d times, error %v", step, seen.Load(), err)
		}
	}
}

func TestSeedChoosesStepsAndPauses(t *testing.T) {
	pay := scenario.Step{Share: 0.3, After: [2]time.Duration{4 * time.Second, 6 * time.Second}}
	pauses := func(seed uint64) (all []time.Duration) {
		d := New([]scenario.Step{pay}, []string{"a", "b"}, seed)
		for i := range 10_000 {
			op := d.newOperation(i, Operation{})
			if op.base != (*d.bases.Load())[i%2] {
				t.Fatalf("operation %d goes to %s", i, op.base)
			}
			if op.advance() {
				all = append(all, op.pause)
			}
		}
		return all
	}
	got := pauses(1)
	if len(got) < 2800 || len(got) > 3200 || slices.Min(got).Round(100*time.Millisecond) != 4*time.Second || slices.Max(got).Round(100*time.Millisecond) != 6*time.Second {
		t.Errorf("%d took the step, after %v to %v", len(got), slices.Min(got), slices.Max(got))
	}
	if !slices.Equal(got, pauses(1)) || slices.Equal(got, pauses(2)) {
		t.Error("the seed, and nothing else, should decide")
	}
}

// record notes what a load reports.
type record struct {
	mu      sync.Mutex
	planned []time.Time
	ended   map[string]time.Time
}

func (r *record) load(rate float64, count int) Load {
	r.ended = map[string]time.Time{}
	return Load{
		Start: time.Now(), Rate: rate, Count: count,
		Begin: func(i int, planned time.Time) Operation {
			r.planned = append(r.planned, planned)
			return Operation{ID: strconv.Itoa(i)}
		},
		Replied: func(id string, _ int, _ error) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.ended[id] = time.Now()
		},
	}
}

func TestStallShowsInEveryOperationPlannedDuringIt(t *testing.T) {
	const workers, count = 4, 200
	var connections, arrived atomic.Int32
	release := make(chan struct{})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		arrived.Add(1)
		<-release
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	d := New([]scenario.Step{post}, []string{server.URL}, 1)
	defer d.Close()
	d.inFlight = workers

	var r record
	load := r.load(500, count)
	stallEnd := load.Start.Add(time.Second)
	var during int32
	time.AfterFunc(time.Until(stallEnd), func() {
		during = arrived.Load()
		close(release)
	})
	stats := d.Run(t.Context(), load)
	<-release
	if stats.Begun != count || stats.Failed != 0 || during > workers || connections.Load() > count/4 {
		t.Errorf("%+v; %d requests during the stall, %d connections", stats, during, connections.Load())
	}
	for i, planned := range r.planned {
		if off := planned.Sub(load.Start) - time.Duration(i)*2*time.Millisecond; off.Abs() > time.Microsecond || r.ended[strconv.Itoa(i)].Before(stallEnd) {
			t.Fatalf("operation %d was planned %v off, or ended within the stall", i, off)
		}
	}
}

func TestOverdueOperationsAreGivenUp(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	d := serve(t, func(http.ResponseWriter, *http.Request) { <-release }, post)
	d.inFlight, d.timeout = 1, 100*time.Millisecond
	var r record
	load := r.load(1000, 100)
	load.Start = load.Start.Add(-time.Minute)
	// Only the first two are late with no stall to excuse them.
	if stats := d.Run(t.Context(), load); stats.Failed != 100 || stats.Overdue < 50 || stats.Late > 50 || len(r.ended) != 100 {
		t.Errorf("%+v, %d ended", stats, len(r.ended))
	}
}

func TestPausesHoldNoWorkerAndEndOnInterrupt(t *testing.T) {
	const count = 50
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var arrived atomic.Int32
	later := post
	later.After = [2]time.Duration{time.Hour, time.Hour}
	d := serve(t, func(http.ResponseWriter, *http.Request) {
		if arrived.Add(1) == count {
			cancel()
		}
	}, post, later)
	d.inFlight = 2
	var r record
	stats := d.Run(ctx, r.load(1000, 1_000_000))
	if arrived.Load() < count || stats.Begun > 2*count || stats.Failed != stats.Begun || len(r.ended) != stats.Begun {
		t.Errorf("%+v; %d arrived, %d ended", stats, arrived.Load(), len(r.ended))
	}
}

func TestStepsFollowTheirPauses(t *testing.T) {
	var arrived atomic.Int32
	later := post
	later.After = [2]time.Duration{30 * time.Millisecond, 30 * time.Millisecond}
	var r record
	stats := serve(t, func(http.ResponseWriter, *http.Request) { arrived.Add(1) }, post, later, post).Run(t.Context(), r.load(500, 20))
	if stats.Failed != 0 || arrived.Load() != 60 {
		t.Errorf("%+v; %d arrived", stats, arrived.Load())
	}
	for i, planned := range r.planned {
		if took := r.ended[strconv.Itoa(i)].Sub(planned); took < 30*time.Millisecond {
			t.Errorf("operation %d ended %v after its planned start", i, took)
		}
	}
}

func TestSlowHarnessIsBehind(t *testing.T) {
	var r record
	load := r.load(1000, 20)
	load.Start = load.Start.Add(-time.Second)
	stats := serve(t, func(http.ResponseWriter, *http.Request) {}, post).Run(t.Context(), load)
	if !strings.Contains(stats.Behind(), "20 of 20 operations") {
		t.Errorf("%+v: %q", stats, stats.Behind())
	}
	if got := (Stats{Begun: 100, Late: 1}).Behind(); got != "" {
		t.Error(got)
	}
}

func TestStallExcusesOnlyItsOwnDelay(t *testing.T) {
	l := lateness{excused: 5 * time.Second}
	for _, c := range []struct{ late, own time.Duration }{{5, 0}, {3, 0}, {4, 1}, {0, 0}, {2, 2}} {
		if got := l.own(c.late * time.Second); got != c.own*time.Second {
			t.Errorf("%d s late: the harness's part is %v, want %d s", c.late, got, c.own)
		}
	}
}

func BenchmarkRun(b *testing.B) {
	d := serve(b, func(http.ResponseWriter, *http.Request) {}, post)
	d.inFlight = 16
	b.ReportAllocs()
	stats := d.Run(b.Context(), Load{
		Start: time.Now(), Rate: 1e9, Count: b.N,
		Begin: func(int, time.Time) Operation { return Operation{ID: "order"} }, Replied: func(string, int, error) {},
	})
	if stats.Failed > 0 {
		b.Fatalf("%+v", stats)
	}
}

func failure(_ string, err error) string { return fmt.Sprint(err) }

func everyStep(int) bool { return true }
