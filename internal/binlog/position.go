package binlog

import (
	"cmp"
	"fmt"
)

// position is a place between two events.
type position struct {
	file   string
	offset uint32
}

// before compares file names as numbers: binlog.999999 is followed by
// binlog.1000000.
func (p position) before(q position) bool {
	return cmp.Or(cmp.Compare(len(p.file), len(q.file)), cmp.Compare(p.file, q.file), cmp.Compare(p.offset, q.offset)) < 0
}

func (p position) String() string { return fmt.Sprintf("%s:%d", p.file, p.offset) }
