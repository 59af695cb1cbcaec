package scenario

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// Outline is the part of a target file that only its author can know: how to
// start the service, and one request. Values are as they would be typed in the file.
type Outline struct {
	Command      []string
	Env          map[string]string
	Schema       string // a path
	Method, Path string
	Headers      map[string]string
	Body         string
	Capture      string
}

// Quote spells text as a TOML string.
func Quote(text string) string {
	document, _ := toml.Marshal(map[string]string{"v": text}) // any string can be spelled
	return strings.TrimSpace(strings.TrimPrefix(string(document), "v = "))
}

// String is the start of a target file.
func (o Outline) String() string {
	var file strings.Builder
	set := func(key, value string) {
		if value != "" {
			fmt.Fprintf(&file, "%s = %s\n", key, Quote(value))
		}
	}
	table := func(name string, values map[string]string) {
		if len(values) > 0 {
			fmt.Fprintf(&file, "[%s]\n", name)
		}
		for _, key := range slices.Sorted(maps.Keys(values)) {
			fmt.Fprintf(&file, "%s = %s\n", Quote(key), Quote(values[key]))
		}
	}
	words := make([]string, len(o.Command))
	for i, word := range o.Command {
		words[i] = Quote(word)
	}
	file.WriteString("# Drafted by checkback init from one request. The command runs in this file's folder.\n\n[[service]]\n")
	fmt.Fprintf(&file, "command = [%s]\n", strings.Join(words, ", "))
	set("schema", o.Schema)
	file.WriteString("# The size of its database pool. A larger one lets more transactions be held open.\npool = 10\n")
	file.WriteString("# {mysql} and {namesrv} are host:port of the taps.\n")
	table("service.env", o.Env)
	file.WriteString("\n[[step]]\n")
	set(o.Method, o.Path)
	set("body", o.Body)
	set("capture", o.Capture)
	file.WriteString("# If a refusal also has status 200, say what success looks like: ok = { \"body:code\" = 0 }\n")
	table("step.headers", o.Headers)
	return file.String()
}

// Target checks the outline, and returns it as a target that has no messages.
func (o Outline) Target(name, dir string) (*Target, error) {
	return parseTarget(name, dir, []byte(o.String()), false)
}
