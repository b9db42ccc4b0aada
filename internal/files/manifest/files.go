package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on input; docs/files.md states them.
const (
	maxFileBytes = 2 << 30
	// maxYAMLBytes bounds one YAML object, with its aliases expanded. Parsing
	// takes some 30 times that in memory; the API server accepts 3 MiB.
	maxYAMLBytes = 16 << 20
	// maxDepth is the bound that the JSON and YAML parsers enforce.
	maxDepth     = 10000
	maxListDepth = 10
)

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

// Walk calls visit for each object in order, with lists opened up. It stops at
// the first error. An Object is valid only during the call.
func Walk(in Input, visit func(*Object) error) error {
	return eachFile(in, func(f *file) error { return f.walk(visit) })
}

func eachFile(in Input, use func(*file) error) error {
	for _, path := range in.Paths {
		if err := eachFileAt(path, in.Stdin, use); err != nil {
			return err
		}
	}
	return nil
}

func eachFileAt(path string, stdin io.Reader, use func(*file) error) error {
	if path == "-" {
		if stdin == nil {
			return &Error{Place: Place{File: stdinName}, Cause: "standard input is not available here", Fix: "name a file"}
		}
		return useReader(stdinName, stdin, 0, use)
	}
	if strings.HasPrefix(path, "https://") || strings.HasPrefix(path, "http://") {
		return &Error{Place: Place{File: path}, Cause: "URLs are not fetched", Fix: "download the file, or pipe it in and pass -"}
	}
	names, err := filesAt(path)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := useFile(name, use); err != nil {
			return err
		}
	}
	return nil
}

func filesAt(path string) ([]string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	if !info.IsDir() {
		return []string{path}, nil
	}
	var files []string
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		hidden := name != "." && strings.HasPrefix(filepath.Base(name), ".")
		switch {
		case err != nil:
			return unreadable(filepath.Join(path, name), err)
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && !entry.IsDir() && slices.Contains([]string{".json", ".yaml", ".yml"}, strings.ToLower(filepath.Ext(name))):
			files = append(files, filepath.Join(path, name))
		}
		return nil
	})
	if err == nil && len(files) == 0 {
		err = &Error{Place: Place{File: path}, Cause: "the folder has no .json, .yaml or .yml file", Fix: "name files with other endings one by one"}
	}
	return files, err
}

func useFile(path string, use func(*file) error) error {
	handle, err := os.Open(path)
	if err != nil {
		return unreadable(path, err)
	}
	defer func() { _ = handle.Close() }()
	info, err := handle.Stat()
	if err != nil {
		return unreadable(path, err)
	}
	return useReader(path, handle, info.Size(), use)
}

// file is an open file, as UTF-8: the span is read, the rest is not.
type file struct {
	span
	rest *io.LimitedReader
	size int64 // about how much the rest is; 0 or less if unknown
}

func useReader(name string, r io.Reader, size int64, use func(*file) error) error {
	if size > maxFileBytes {
		return tooLarge(name)
	}
	r = transform.NewReader(bufio.NewReaderSize(r, 64<<10), unicode.BOMOverride(transform.Nop))
	rest := &io.LimitedReader{R: r, N: maxFileBytes + 1}
	start, err := io.ReadAll(io.LimitReader(rest, 1024))
	if err != nil {
		return unreadable(name, err)
	}
	if bytes.IndexByte(start, 0) >= 0 {
		return &Error{Place: Place{File: name}, Cause: "binary data, not YAML or JSON", Fix: "unpack it if it is an archive, or save it as UTF-8"}
	}
	return use(&file{span{name, start, 1}, rest, size})
}

func (f *file) walk(visit func(*Object) error) error {
	text := bytes.NewBuffer(f.text)
	text.Grow(int(max(f.size, 0)) + bytes.MinRead)
	if _, err := text.ReadFrom(f.rest); err != nil {
		return unreadable(f.file, err)
	}
	if f.rest.N == 0 {
		return tooLarge(f.file)
	}
	return walkText(span{f.file, text.Bytes(), f.line}, visit)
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
