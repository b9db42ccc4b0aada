package manifest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxFileBytes is the limit for one file.
const maxFileBytes = 2 << 30

// Input names what to read.
type Input struct {
	// Paths are files, folders, or "-" for Stdin. A folder gives its .json,
	// .yaml and .yml files at any depth, in lexical order, but no hidden ones.
	Paths []string
	Stdin io.Reader
}

// String names the input in messages.
func (in Input) String() string {
	names := slices.Clone(in.Paths)
	if i := slices.Index(names, "-"); i >= 0 {
		names[i] = stdinName
	}
	return strings.Join(names, ", ")
}

const stdinName = "stdin"

type visitor func(*Object) error

// Walk calls visit for each object in order, with lists opened up. It stops at the first error.
func Walk(in Input, visit func(*Object) error) error {
	typed := func(o *Object) error {
		if err := o.checkType(); err != nil {
			return err
		}
		return visit(o)
	}
	for _, path := range in.Paths {
		if err := walkPath(path, in.Stdin, typed); err != nil {
			return err
		}
	}
	return nil
}

func walkPath(path string, stdin io.Reader, visit visitor) error {
	switch {
	case path == "-":
		return walkStream(stdinName, stdin, visit)
	case strings.HasPrefix(path, "https://") || strings.HasPrefix(path, "http://"):
		return &Error{Place: Place{File: path}, Cause: "URLs are not fetched", Fix: "download the file, or pipe it in and pass -"}
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return walkFile(path, visit)
	}
	return walkFolder(path, visit)
}

func walkFolder(path string, visit visitor) error {
	empty := true
	err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		hidden := name != "." && strings.HasPrefix(filepath.Base(name), ".")
		switch {
		case err != nil:
			return unreadable(filepath.Join(path, name), err)
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && !entry.IsDir() && slices.Contains([]string{".json", ".yaml", ".yml"}, strings.ToLower(filepath.Ext(name))):
			empty = false
			return walkFile(filepath.Join(path, name), visit)
		}
		return nil
	})
	if err == nil && empty {
		err = &Error{Place: Place{File: path}, Cause: "the folder has no .json, .yaml or .yml file", Fix: "name files with other endings one by one"}
	}
	return err
}

func walkFile(path string, visit visitor) error {
	file, err := os.Open(path)
	if err != nil {
		return unreadable(path, err)
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err == nil && info.Size() > maxFileBytes {
		return tooLarge(path)
	}
	return walkStream(path, file, visit)
}

func tooLarge(name string) error {
	return &Error{
		Place: Place{File: name},
		Cause: fmt.Sprintf("larger than the limit of %d GiB for one file", maxFileBytes>>30),
		Fix:   "dump each namespace into a file of its own, and pass the folder",
	}
}

func unreadable(path string, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return &Error{Place: Place{File: path}, Cause: "cannot read: " + err.Error(), Err: err}
}
