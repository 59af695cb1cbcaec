package props

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func linkedModules(t *testing.T, dir string) []string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", dir).Output()
	if err != nil {
		t.Fatalf("go list %s: %v", dir, err)
	}
	return slices.Compact(slices.Sorted(strings.FieldsSeq(string(out))))
}

func TestPropsLinksNoStackCode(t *testing.T) {
	stack := regexp.MustCompile(`docker|moby|container|rocketmq|mysql`)
	modules := linkedModules(t, ".")
	if !slices.Contains(modules, "pgregory.net/rapid") || slices.ContainsFunc(modules, stack.MatchString) {
		t.Errorf("props links %v; want rapid, and nothing that matches %s", modules, stack)
	}
}

func TestTargetsNeedsOnlyTheStandardLibrary(t *testing.T) {
	if modules := linkedModules(t, "../targets"); len(modules) != 1 {
		t.Errorf("targets links %v; want its own module alone", modules)
	}
}
