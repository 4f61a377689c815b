package artifacts

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"
)

// namesAtOnce bounds the memory that a folder of millions of entries takes. A smaller folder is saved in order.
const namesAtOnce = 10_000

// source is the file or folder that is to be saved. It may belong to another mount namespace, where a link's target
// means something else than here: so its own path is only ever opened, and no link leads out of it.
type source struct {
	// name is the top entry of an archive, which a load replaces with the destination's name.
	name string
	info fs.FileInfo
	// One of these is set.
	file   *os.File
	folder *os.Root
}

// openSource follows location if it is a link. The step knows the same thing as stepPath.
func openSource(location, stepPath string) (*source, error) {
	s := &source{name: path.Base(path.Join("/", stepPath))}
	if s.name == "/" {
		s.name = "artifact"
	}
	var err error
	s.info, err = os.Stat(location)
	switch {
	case isAbsent(err):
		return nil, fmt.Errorf("%s: %w", stepPath, ErrNotFound)
	case err != nil:
	case s.info.IsDir():
		s.folder, err = os.OpenRoot(location)
	case s.info.Mode().IsRegular():
		s.file, err = os.Open(location)
	default:
		return nil, fmt.Errorf("%s is neither a file nor a folder", stepPath)
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		cause.Path = stepPath
	}
	return s, err
}

func (s *source) Close() error {
	if s.folder != nil {
		return s.folder.Close()
	}
	return s.file.Close()
}

// sourceEntry is a file, a folder or a link that is to be saved.
type sourceEntry struct {
	fs.FileInfo
	source   *source
	relative string
	link     string
}

// walk visits each folder before its contents. It leaves out sockets, pipes and devices.
func (s *source) walk(visit func(sourceEntry) error) error {
	top := sourceEntry{FileInfo: s.info, source: s, relative: "."}
	if s.folder == nil {
		return visit(top)
	}
	return top.walkFolder(visit)
}

func (s *source) walkEntry(relative string, visit func(sourceEntry) error) error {
	info, err := s.folder.Lstat(relative)
	if err != nil {
		return err
	}
	entry := sourceEntry{FileInfo: info, source: s, relative: relative}
	switch info.Mode().Type() {
	case fs.ModeDir:
		return entry.walkFolder(visit)
	case fs.ModeSymlink:
		entry.link, err = s.folder.Readlink(relative)
		if err != nil {
			return err
		}
		return visit(entry)
	case 0:
		return visit(entry)
	}
	return nil
}

func (e sourceEntry) walkFolder(visit func(sourceEntry) error) error {
	folder, err := e.open()
	// A fresh ext4 volume has this folder, which only root may read.
	if errors.Is(err, fs.ErrPermission) && path.Base(e.relative) == "lost+found" {
		return nil
	}
	if err != nil {
		return err
	}
	defer discard(folder)
	if err := visit(e); err != nil {
		return err
	}
	for {
		names, err := folder.Readdirnames(namesAtOnce)
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return err
		}
		slices.Sort(names)
		for _, name := range names {
			if err := e.source.walkEntry(path.Join(e.relative, name), visit); err != nil {
				return err
			}
		}
	}
}

// open is for what is in a folder. It does not wait for a pipe that has taken the entry's place.
func (e sourceEntry) open() (*os.File, error) {
	return e.source.folder.OpenFile(e.relative, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// read gives a file at the size that it had when it was found.
func (e sourceEntry) read(consume func(*io.SectionReader) error) error {
	if e.source.file != nil {
		return consume(io.NewSectionReader(e.source.file, 0, e.Size()))
	}
	file, err := e.open()
	if err != nil {
		return err
	}
	defer discard(file)
	return consume(io.NewSectionReader(file, 0, e.Size()))
}
