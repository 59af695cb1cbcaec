package orders

import (
	"bytes"
	_ "embed"
	"text/template"
	"time"
)

//go:embed target.toml
var targetText string

// Workload is what the service does with an order. The zero value announces it,
// and no more. The others are named for the kind of message that they bring.
type Workload string

// The further workloads.
const (
	// Delayed also closes the order unless it is paid in time.
	Delayed Workload = "delayed"
	// Ordered sends each version of the order, as it is created, paid and refunded.
	Ordered Workload = "ordered"
)

// TargetFile returns the target file that runs the named mode.
func TargetFile(name string) ([]byte, bool) { return Workload("").TargetFile(name) }

// TargetFile returns the target file that runs the named mode with this workload.
func (w Workload) TargetFile(name string) ([]byte, bool) {
	m, ok := findMode(name)
	if !ok {
		return nil, false
	}
	kind := "transactional"
	if m.design.plain != nil {
		kind = "plain"
	}
	var file bytes.Buffer
	err := template.Must(template.New("target").Parse(targetText)).Execute(&file, struct {
		Mode
		Workload                   Workload
		Kind, Topic, Group         string
		TimeoutTopic, CloserGroup  string
		ChangesTopic, HistoryGroup string
		Timeout                    time.Duration
		Pool                       int
		FencesOrders, TrustsQueue  bool
	}{
		m, w, kind, eventsTopic, pointsGroup, timeoutTopic, closerGroup, changesTopic, historyGroup,
		payWithin, poolSize, m.design.fencesOrders, m.design.trustsQueue,
	})
	if err != nil {
		panic(err) // the template and its data are constants
	}
	return file.Bytes(), true
}
