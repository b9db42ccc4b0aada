package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"

	"github.com/klauspost/compress/s2"
)

// A JSON dump of the largest cluster that Kubernetes supports, with 150,000 pods, has about 1.8 GiB.
const (
	// maxFileBytes is the limit for one file or pipe.
	maxFileBytes = 2 << 30
	// maxTotalBytes is the limit for all files together.
	maxTotalBytes = 4 << 30
	// maxValueBytes is the limit for text that must be in memory at once: one JSON object, or one line.
	maxValueBytes = 32 << 20
	// maxWaitingBytes is the limit for the items that wait for their list's kind.
	maxWaitingBytes = 256 << 20
	// maxAliasBytes is the limit for what aliases add to one file.
	maxAliasBytes = 64 << 20
	// maxSpoolBytes is how much memory spoolPipe may use.
	maxSpoolBytes = 128 << 20
	// maxDocuments is the limit for each kind that Load keeps.
	maxDocuments = 5000
)

func checkSizes(in Input, sources []*source) error {
	var total int64
	for _, s := range sources {
		for _, f := range s.files {
			if total += f.size; f.size > maxFileBytes {
				return tooLarge(f.name)
			}
		}
	}
	if total > maxTotalBytes {
		return &Error{
			Place: Place{File: in.String()},
			Cause: fmt.Sprintf("larger than the limit of %d GiB for all files together", maxTotalBytes>>30),
			Fix:   "pass only the files or folders of one cluster's objects",
		}
	}
	return nil
}

func tooLarge(name string) error {
	return &Error{
		Place: Place{File: name},
		Cause: fmt.Sprintf("larger than the limit of %d GiB for one file", maxFileBytes>>30),
		Fix:   "check that this is the right input; if it is a dump, put each namespace into a file of its own, and pass the folder",
	}
}

// sizeOf returns the size of a file that was opened, and 0 for any other reader.
func sizeOf(r io.Reader) int64 {
	if opened, ok := r.(*os.File); ok {
		if info, err := opened.Stat(); err == nil && info.Mode().IsRegular() {
			return info.Size()
		}
	}
	return 0
}

// spoolPipe reads a pipe ahead into memory, compressed, and returns a reader of the same text. A pipe shows its size only at
// its end, and parsing up to the limit would take minutes. What does not fit in maxSpoolBytes stays in the pipe.
func spoolPipe(name string, r io.Reader) (io.Reader, error) {
	if _, isFile := r.(*os.File); !isFile || sizeOf(r) > 0 {
		return r, nil
	}
	var held spool
	packer, buffer := s2.NewWriter(&held, s2.WriterConcurrency(1)), make([]byte, 1<<20)
	for total := int64(0); held.size < maxSpoolBytes; {
		n, err := io.ReadFull(r, buffer)
		_, _ = packer.Write(buffer[:n]) // A spool takes everything.
		if total += int64(n); total > maxFileBytes {
			return nil, tooLarge(name)
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			r = bytes.NewReader(nil) // A terminal would wait for a second end.
			break
		} else if err != nil {
			return nil, unreadable(name, err)
		}
	}
	_ = packer.Close()
	return io.MultiReader(s2.NewReader(&held.blocks), r), nil
}

// spool holds what is written to it. Unlike a bytes.Buffer, it grows without copying, and frees what has been read.
type spool struct {
	blocks net.Buffers
	size   int
}

func (s *spool) Write(p []byte) (int, error) {
	s.blocks, s.size = append(s.blocks, bytes.Clone(p)), s.size+len(p)
	return len(p), nil
}
