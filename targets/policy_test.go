package targets_test

import (
	"context"
	"errors"
	"testing"

	"github.com/checkback/checkback/targets"
)

// cannedLog gives fixed results.
type cannedLog struct {
	read, fence       targets.Record
	readErr, fenceErr error
}

func (l cannedLog) Read(context.Context, string) (targets.Record, error)  { return l.read, l.readErr }
func (l cannedLog) Fence(context.Context, string) (targets.Record, error) { return l.fence, l.fenceErr }

func TestDecide(t *testing.T) {
	down := errors.New("down")
	for name, c := range map[string]struct {
		log  cannedLog
		want targets.Decision
	}{
		"committed":                {cannedLog{read: targets.Committed, fenceErr: down}, targets.Commit},
		"fenced before":            {cannedLog{read: targets.Fenced, fenceErr: down}, targets.Rollback},
		"fenced now":               {cannedLog{fence: targets.Fenced}, targets.Rollback},
		"committed after the read": {cannedLog{fence: targets.Committed}, targets.Commit},
		"open":                     {cannedLog{}, targets.Unknown},
		"the read fails":           {cannedLog{read: targets.Committed, readErr: down, fence: targets.Fenced}, targets.Unknown},
		"the fence fails":          {cannedLog{fence: targets.Fenced, fenceErr: down}, targets.Unknown},
	} {
		if got := targets.Decide(t.Context(), c.log, "a"); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
