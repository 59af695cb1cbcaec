package orders

import (
	"bytes"
	_ "embed"
	"text/template"
)

//go:embed target.toml
var targetText string

// TargetFile returns the target file that runs the named mode.
func TargetFile(name string) ([]byte, bool) {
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
		Kind, Topic, Group string
		Pool               int
		FencesOrders       bool
	}{m, kind, eventsTopic, pointsGroup, poolSize, m.design.fencesOrders})
	if err != nil {
		panic(err) // the template and its data are constants
	}
	return file.Bytes(), true
}
