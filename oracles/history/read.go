package history

import (
	"errors"
	"io"
)

// Read calls each for every event in r. The event is reused between calls.
func Read(name string, r io.Reader, each func(*Event)) error { return errors.ErrUnsupported }

// ReadFile is Read on the named file.
func ReadFile(path string, each func(*Event)) error { return errors.ErrUnsupported }
