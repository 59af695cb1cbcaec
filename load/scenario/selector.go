package scenario

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// Find returns the selected value, or "" if it is not there. property reads a
// message's property or a reply's header, and may be nil.
func (s Selector) Find(property func(name string) string, body []byte) string {
	switch {
	case s.From == Body:
		return gjson.GetBytes(body, s.Path).String()
	case property == nil:
		return ""
	case s.From == Keys:
		// Some clients end every key with the separator, a space.
		return strings.TrimSpace(property("KEYS"))
	default:
		return property(s.Path)
	}
}

// String is the selector as a target file spells it.
func (s Selector) String() string {
	switch s.From {
	case Property:
		return "property:" + s.Path
	case Body:
		return "body:" + s.Path
	default:
		return "keys"
	}
}

func parseSelector(text string) (Selector, error) {
	source, path, _ := strings.Cut(text, ":")
	source, path = strings.ToLower(strings.TrimSpace(source)), strings.TrimSpace(path)
	switch {
	case source == "keys" && path == "":
		return Selector{From: Keys}, nil
	case source == "property" && path != "":
		return Selector{From: Property, Path: path}, nil
	case source == "body" && strings.HasPrefix(path, "$."):
		return Selector{}, fmt.Errorf("write the path with no $., as %q", "body:"+path[2:])
	case source == "body" && path != "":
		return Selector{From: Body, Path: path}, nil
	}
	return Selector{}, fmt.Errorf(`want "keys", "property:NAME" or "body:json.path", found %q`, text)
}
