package manifest

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Input names what to read.
type Input struct {
	// Paths are files, folders, or "-" for Stdin. A folder gives its .json,
	// .yaml and .yml files at any depth, in lexical order, but no hidden ones.
	Paths []string
	Stdin io.Reader
	// Built are read after the paths.
	Built []Built
	// Warn, if set, is told of what is left out without being refused.
	Warn func(message string)
}

// Built is the output of a tool such as kustomize.
type Built struct {
	Name string
	Text []byte
}

// String names the input in messages.
func (in Input) String() string {
	names := slices.Clone(in.Paths)
	if i := slices.Index(names, "-"); i >= 0 {
		names[i] = stdinName
	}
	for _, built := range in.Built {
		names = append(names, built.Name)
	}
	return strings.Join(names, ", ")
}

func (in Input) warn(message string) {
	if in.Warn != nil {
		in.Warn(message)
	}
}

const stdinName = "stdin"

type visitor func(*Object) error

// source is one path of the input, or one built text.
type source struct {
	name   string
	folder bool
	files  []file
	// others are the paths of a folder's files that are not read.
	others []string
}

// file is a file on disk, unless it has a reader.
type file struct {
	name   string
	reader io.Reader
	// size is 0 for a pipe.
	size int64
}

// Walk calls visit for each object in order, with lists opened up. It stops at the first error.
func Walk(in Input, visit func(*Object) error) error {
	return in.eachFile(func(_ *source, f file) error { return f.walk(typed(visit)) })
}

// typed refuses what has no kind or version, and passes the rest on.
func typed(visit visitor) visitor {
	return func(o *Object) error {
		if err := o.checkType(); err != nil {
			return err
		}
		return visit(o)
	}
}

func (in Input) eachFile(read func(*source, file) error) error {
	sources, err := in.sources()
	if err != nil {
		return err
	}
	for _, s := range sources {
		for _, f := range s.files {
			if err := read(s, f); err != nil {
				return err
			}
		}
	}
	return nil
}

// sources finds all files before any is read, so that input that is too large is refused at once.
func (in Input) sources() (sources []*source, err error) {
	for _, path := range in.Paths {
		s, err := in.sourceAt(path)
		if err != nil {
			return nil, err
		}
		sources = append(sources, s)
	}
	for _, built := range in.Built {
		sources = append(sources, single(file{built.Name, bytes.NewReader(built.Text), int64(len(built.Text))}))
	}
	return sources, checkSizes(in, sources)
}

func single(f file) *source { return &source{name: f.name, files: []file{f}} }

func (in Input) sourceAt(path string) (*source, error) {
	switch {
	case path == "-":
		return single(file{stdinName, in.Stdin, sizeOf(in.Stdin)}), nil
	case strings.HasPrefix(path, "https://") || strings.HasPrefix(path, "http://"):
		return nil, &Error{Place: Place{File: path}, Cause: "URLs are not fetched", Fix: "download the file, or pipe it in and pass -"}
	}
	switch info, err := os.Stat(path); {
	case err != nil:
		return nil, unreadable(path, err)
	case info.IsDir():
		return listFolder(path)
	default:
		return single(file{name: path, size: info.Size()}), nil
	}
}

func listFolder(folder string) (*source, error) {
	s := &source{name: folder, folder: true}
	err := fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		path, hidden := filepath.Join(folder, name), name != "." && strings.HasPrefix(filepath.Base(name), ".")
		switch {
		case err != nil:
			return unreadable(path, err)
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden || entry.IsDir():
		case isManifestName(name):
			info, err := os.Stat(path)
			if err != nil {
				return unreadable(path, err)
			}
			s.files = append(s.files, file{name: path, size: info.Size()})
		default:
			s.others = append(s.others, path)
		}
		return nil
	})
	if err == nil && len(s.files) == 0 && !slices.ContainsFunc(s.others, isKustomizationName) {
		err = &Error{Place: Place{File: folder}, Cause: "the folder has no .json, .yaml or .yml file", Fix: "name files with other endings one by one, and unpack compressed ones"}
	}
	return s, err
}

func hasEnding(name string, endings ...string) bool {
	return slices.Contains(endings, strings.ToLower(filepath.Ext(name)))
}

func isManifestName(name string) bool { return hasEnding(name, ".json", ".yaml", ".yml") }

// isCompressedName reports whether a name is like pods.json.gz.
func isCompressedName(name string) bool {
	return hasEnding(name, ".gz", ".bz2", ".xz", ".zst", ".zip") && isManifestName(strings.TrimSuffix(name, filepath.Ext(name)))
}

// walk visits the file's values that are JSON objects, whether or not they have a kind.
func (f file) walk(visit visitor) error {
	r := f.reader
	if r == nil {
		opened, err := os.Open(f.name)
		if err != nil {
			return unreadable(f.name, err)
		}
		defer func() { _ = opened.Close() }()
		r = opened
	}
	r, err := spoolPipe(f.name, r)
	if err != nil {
		return err
	}
	return walkStream(f.name, r, visit)
}

// start returns the first MiB of a file on disk, as UTF-8. It is empty if that cannot be read.
func (f file) start() []byte {
	opened, err := os.Open(f.name)
	if err != nil {
		return nil
	}
	defer func() { _ = opened.Close() }()
	text, _ := io.ReadAll(io.LimitReader(asUTF8(opened), 1<<20))
	return text
}

func unreadable(path string, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return &Error{Place: Place{File: path}, Cause: "cannot read: " + err.Error(), Err: err}
}
