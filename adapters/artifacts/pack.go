package artifacts

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"

	"github.com/wakeline/wakeline/events"
)

const bufferSize = 256 << 10

// sourceEntry is a file, a folder or a link that is to be saved.
type sourceEntry struct {
	fs.FileInfo
	path     string
	relative string
	link     string
}

// walkSource follows source itself if it is a link, and no link inside it. It leaves out sockets, pipes and devices.
func walkSource(source string, visit func(sourceEntry) error) error {
	top, err := filepath.EvalSymlinks(source)
	if err != nil {
		return err
	}
	return filepath.Walk(top, func(name string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		entry := sourceEntry{FileInfo: info, path: name}
		if entry.relative, err = filepath.Rel(top, name); err != nil {
			return err
		}
		switch info.Mode().Type() {
		case fs.ModeSymlink:
			if entry.link, err = os.Readlink(name); err != nil {
				return err
			}
		case fs.ModeDir, 0:
		default:
			return nil
		}
		return visit(entry)
	})
}

// archiveName puts everything under the source's own name, which a load replaces with the destination's.
func (e sourceEntry) archiveName(source string) string {
	name := path.Join(filepath.Base(source), e.relative)
	if e.IsDir() {
		return name + "/"
	}
	return name
}

// copyTo writes a file at the size that it had when it was found.
func (e sourceEntry) copyTo(w io.Writer, buffer []byte) error {
	if !e.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(e.path)
	if err != nil {
		return err
	}
	defer discard(file)
	written, err := io.CopyBuffer(w, io.LimitReader(file, e.Size()), buffer)
	if err == nil && written < e.Size() {
		return fmt.Errorf("%s shrank while it was read", e.path)
	}
	return err
}

func packTar(w io.Writer, source string, options *events.Tar) error {
	level := gzip.DefaultCompression
	if options != nil && options.CompressionLevel != nil {
		level = *options.CompressionLevel
	}
	buffered := bufio.NewWriterSize(w, bufferSize)
	compressor, err := gzip.NewWriterLevel(buffered, level)
	if err != nil {
		return fmt.Errorf("compressionLevel: %w", err)
	}
	archive, buffer := tar.NewWriter(compressor), make([]byte, bufferSize)
	err = walkSource(source, func(entry sourceEntry) error {
		header, err := tar.FileInfoHeader(entry.FileInfo, entry.link)
		if err != nil {
			return err
		}
		header.Name = entry.archiveName(source)
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		return entry.copyTo(archive, buffer)
	})
	if err != nil {
		return err
	}
	return errors.Join(archive.Close(), compressor.Close(), buffered.Flush())
}

func packZip(w io.Writer, source string) error {
	buffered := bufio.NewWriterSize(w, bufferSize)
	compressor, err := flate.NewWriter(nil, flate.DefaultCompression)
	if err != nil {
		return err
	}
	archive, buffer := zip.NewWriter(buffered), make([]byte, bufferSize)
	archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) {
		compressor.Reset(w)
		return compressor, nil
	})
	err = walkSource(source, func(entry sourceEntry) error {
		header, err := zip.FileInfoHeader(entry.FileInfo)
		if err != nil {
			return err
		}
		header.Name, header.Method = entry.archiveName(source), zip.Deflate
		file, err := archive.CreateHeader(header)
		if err != nil {
			return err
		}
		if entry.link != "" {
			_, err := io.WriteString(file, entry.link)
			return err
		}
		return entry.copyTo(file, buffer)
	})
	if err != nil {
		return err
	}
	return errors.Join(archive.Close(), buffered.Flush())
}
