package results

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
)

// output is a file to write.
type output struct {
	// signature is near the start of every such file. A file without it is someone else's.
	signature string
	// content is nil if there is to be no such file.
	content func(io.Writer) error
}

// writeAll replaces earlier outputs, by path. If a foreign file is in the way,
// it changes nothing.
func writeAll(outputs map[string]output) error {
	var paths []string
	for _, path := range slices.Sorted(maps.Keys(outputs)) {
		if err := checkOurs(path, outputs[path].signature); err == nil {
			paths = append(paths, path)
		} else if outputs[path].content != nil {
			return err
		}
	}
	var errs []error
	for _, path := range paths {
		if content := outputs[path].content; content == nil {
			if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
				errs = append(errs, err)
			}
		} else if err := replaceFile(path, content); err != nil {
			errs = append(errs, fmt.Errorf("writing %s: %w", path, err))
		}
	}
	return errors.Join(errs...)
}

func checkOurs(path, signature string) error {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if info.Mode().IsRegular() {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		start, err := io.ReadAll(io.LimitReader(file, 1024))
		if err != nil || len(start) == 0 || bytes.Contains(start, []byte(signature)) {
			return err
		}
	}
	return fmt.Errorf("%s is not such a report of checkback's, and is never overwritten; move it away, or give another --out", path)
}

// replaceFile leaves either the old file or the whole new one.
func replaceFile(path string, content func(io.Writer) error) error {
	var text bytes.Buffer
	if err := content(&text); err != nil {
		return err
	}
	partial := fmt.Sprintf("%s.%d.partial", path, os.Getpid())
	err := os.WriteFile(partial, text.Bytes(), 0o644)
	if err == nil {
		err = os.Rename(partial, path)
	}
	if err != nil {
		_ = os.Remove(partial) // it may never have been made
	}
	return err
}
