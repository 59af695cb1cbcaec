//go:build !unix

package containers

import "os/exec"

// cancelWithChildren has nothing to do where the recipes' tools do not run.
func cancelWithChildren(*exec.Cmd) {}
