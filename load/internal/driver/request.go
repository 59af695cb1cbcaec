package driver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/checkback/checkback/internal/proc"
	"github.com/checkback/checkback/load/scenario"
)

const (
	maxReply   = 1 << 20 // bytes of a reply that are looked at
	maxExcerpt = 120     // characters of it that an error shows
)

var errInterrupted = errors.New("interrupted")

// request is a step, prepared for sending.
type request struct {
	scenario.Step
	headers    map[string]string
	conditions []scenario.Selector // the keys of OK, in a fixed order
	secrets    []string            // with the spellings in which a reply may echo them
}

func newRequest(step scenario.Step) request {
	r := request{Step: step, headers: map[string]string{"User-Agent": "checkback"}}
	if body := strings.TrimSpace(step.Body); strings.HasPrefix(body, "{") || strings.HasPrefix(body, "[") {
		r.headers["Content-Type"] = "application/json"
	}
	for name, value := range step.Headers {
		name = http.CanonicalHeaderKey(name)
		if strings.HasSuffix(name, "Idempotency-Key") {
			name = strings.ToLower(name) // net/http resends a request that has the canonical spelling
		}
		r.headers[name] = value
	}
	r.conditions = slices.SortedFunc(maps.Keys(step.OK), func(a, b scenario.Selector) int {
		return cmp.Compare(a.String(), b.String())
	})
	for _, secret := range step.Secrets {
		r.secrets = append(r.secrets, secret, url.QueryEscape(secret), url.PathEscape(secret))
		if quoted, err := json.Marshal(secret); err == nil {
			r.secrets = append(r.secrets, string(quoted[1:len(quoted)-1]))
		}
	}
	return r
}

func asIs(value string) string { return value }

func inURL(value string) string { return strings.ReplaceAll(url.QueryEscape(value), "+", "%20") }

// timeoutError is a request that the service may still be working on.
type timeoutError time.Duration

func (e timeoutError) Error() string { return fmt.Sprintf("no reply within %v", time.Duration(e)) }
func (timeoutError) Unwrap() error   { return context.DeadlineExceeded }

func (r *request) build(ctx context.Context, op *operation) (*http.Request, error) {
	var body io.Reader = strings.NewReader(op.fill(r.Body, asIs))
	if r.Method == http.MethodGet {
		body = io.NopCloser(body) // net/http resends a GET unless its body cannot be rewound
	}
	req, err := http.NewRequestWithContext(ctx, r.Method, op.base+op.fill(r.Path, inURL), body)
	if err != nil {
		return nil, errors.New("the step's path is not valid")
	}
	for name, value := range r.headers {
		if name == "Host" {
			req.Host = op.fill(value, asIs)
		} else {
			req.Header[name] = []string{op.fill(value, asIs)}
		}
	}
	return req, nil
}

func (r *request) send(ctx context.Context, op *operation) error {
	d := op.driver
	limited, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	req, err := r.build(limited, op)
	if err != nil {
		return err
	}
	answer, err := r.exchange(d.transport, req)
	var errno syscall.Errno
	switch {
	case err == nil:
		return r.judge(answer, op)
	case ctx.Err() != nil:
		return errInterrupted
	case limited.Err() != nil:
		return timeoutError(d.timeout)
	case errors.As(err, &errno):
		return errno // without the addresses around it
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the connection was closed before the reply")
	default:
		return errors.New(r.excerpt(strings.ReplaceAll(err.Error(), req.URL.Host, "the service")))
	}
}

type reply struct {
	status int
	header http.Header
	body   []byte
}

// exchange reads the whole reply, so that the connection can be used again, but
// keeps the body only if it will be looked at. Unlike an http.Client, a
// transport follows no redirect.
func (r *request) exchange(transport *http.Transport, req *http.Request) (reply, error) {
	response, err := transport.RoundTrip(req)
	if err != nil {
		return reply{}, err
	}
	defer func() { _ = response.Body.Close() }()
	answer := reply{status: response.StatusCode, header: response.Header}
	if answer.status/100 != 2 || len(r.conditions) > 0 || r.Capture != nil {
		if answer.body, err = io.ReadAll(io.LimitReader(response.Body, maxReply)); err != nil {
			return reply{}, err
		}
	}
	_, err = io.Copy(io.Discard, response.Body)
	return answer, err
}

func (r *request) judge(answer reply, op *operation) error {
	if answer.status/100 != 2 {
		return errors.New(strings.TrimSuffix(fmt.Sprintf("HTTP %d: %s", answer.status, r.excerpt(string(answer.body))), ": "))
	}
	for _, selector := range r.conditions {
		if found, want := selector.Find(answer.header.Get, answer.body), op.fill(r.OK[selector], asIs); found != want {
			return fmt.Errorf("%s is %q, not %q: %s", selector, r.excerpt(found), r.excerpt(want), r.excerpt(string(answer.body)))
		}
	}
	if r.Capture != nil {
		id := r.Capture.Find(answer.header.Get, answer.body)
		if id == "" {
			return fmt.Errorf("the reply has no %s: %s", r.Capture, r.excerpt(string(answer.body)))
		}
		var err error
		op.ID, err = op.Named(op.ID, id)
		return err
	}
	return nil
}

// excerpt is the start of a text, on one line. Secrets are masked before it is cut.
func (r *request) excerpt(text string) string {
	text = strings.Join(strings.Fields(proc.Mask(text, r.secrets)), " ")
	if short := fmt.Sprintf("%.*s", maxExcerpt, text); short != text {
		return short + "…"
	}
	return text
}
