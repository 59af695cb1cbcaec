package scenario

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
)

var (
	servicePlaceholders = []string{"port", "instance", "namesrv", "mysql", "replica", "database", "user", "password", "checkback"}
	stepPlaceholders    = []string{"id", "group"}

	// marks finds ${…} with any $ before it, {{name}} and {name}. JSON's braces hold quotes, so they never match.
	marks        = regexp.MustCompile(`\$+\{[^}]*\}?|\{\{[A-Za-z_][\w.-]*\}\}|\{[A-Za-z_][\w.-]*\}`)
	variableName = regexp.MustCompile(`^\$\{([A-Za-z_]\w*)\}$`)
)

// Expand fills in the placeholders. values is keyed by name, with no braces.
// env holds the service's own variables as NAME=value, sorted.
func (s Service) Expand(values map[string]string) (command, env []string) {
	for _, arg := range s.Command {
		command = append(command, fill(arg, values))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		env = append(env, name+"="+fill(s.Env[name], values))
	}
	return command, env
}

// Uses reports whether the command or environment holds the named placeholder.
func (s Service) Uses(placeholder string) bool {
	holds := func(text string) bool { return fill(text, map[string]string{placeholder: ""}) != text }
	return slices.ContainsFunc(s.Command, holds) || slices.ContainsFunc(slices.Collect(maps.Values(s.Env)), holds)
}

var placeholder = regexp.MustCompile(`\$?\{[a-z]+\}`)

func fill(text string, values map[string]string) string {
	return placeholder.ReplaceAllStringFunc(text, func(mark string) string {
		if value, ok := values[mark[1:len(mark)-1]]; ok {
			return value
		}
		return mark
	})
}

// environment expands ${VAR}, and remembers the values that it used.
type environment struct {
	secrets []string
}

// template checks the placeholders in a text and expands its variables. No
// message shows a variable's value.
func (e *environment) template(v value, placeholders []string) string {
	return marks.ReplaceAllStringFunc(v.scalar(), func(mark string) string {
		switch name := strings.ToLower(mark[1 : len(mark)-1]); {
		case strings.HasPrefix(mark, "$$"):
			return mark[1:]
		case mark[0] == '$':
			return e.variable(v, mark, placeholders)
		case slices.Contains(placeholders, name):
			return "{" + name + "}"
		case len(placeholders) == 0:
			v.fail("no placeholder works here, found %s", mark)
		default:
			v.fail("unknown placeholder %s; here there is {%s}", mark, strings.Join(placeholders, "}, {"))
		}
		return mark
	})
}

func (e *environment) variable(v value, mark string, placeholders []string) string {
	match := variableName.FindStringSubmatch(mark)
	if match == nil {
		v.fail("only ${NAME} reads the environment; write $${ for a plain ${")
		return mark
	}
	secret, set := os.LookupEnv(match[1])
	switch {
	case !set && slices.Contains(placeholders, strings.ToLower(match[1])):
		v.fail("the environment variable %s is not set; the placeholder is written {%s}, with no $", match[1], strings.ToLower(match[1]))
	case !set:
		v.fail("the environment variable %s is not set", match[1])
	case slices.ContainsFunc(placeholders, func(name string) bool { return strings.Contains(secret, "{"+name+"}") }):
		v.fail("the value of %s holds a placeholder; write placeholders in this file", match[1])
	case secret != "" && !slices.Contains(e.secrets, secret):
		e.secrets = append(e.secrets, secret)
	}
	return secret
}
