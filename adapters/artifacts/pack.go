package artifacts

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"errors"
	"fmt"
	"io"
	"path"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"

	"github.com/wakeline/wakeline/events"
)

const bufferSize = 256 << 10

func (e sourceEntry) archiveName() string {
	name := path.Join(e.source.name, e.relative)
	if e.IsDir() {
		return name + "/"
	}
	return name
}

func (e sourceEntry) copyTo(w io.Writer, buffer []byte) error {
	if !e.Mode().IsRegular() {
		return nil
	}
	return e.read(func(file *io.SectionReader) error {
		written, err := io.CopyBuffer(w, file, buffer)
		if err == nil && written < e.Size() {
			return fmt.Errorf("%s shrank while it was read", e.archiveName())
		}
		return err
	})
}

func packTar(w io.Writer, from *source, options *events.Tar) error {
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
	err = from.walk(func(entry sourceEntry) error {
		header, err := tar.FileInfoHeader(entry.FileInfo, entry.link)
		if err != nil {
			return err
		}
		header.Name = entry.archiveName()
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

func packZip(w io.Writer, from *source) error {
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
	err = from.walk(func(entry sourceEntry) error {
		header, err := zip.FileInfoHeader(entry.FileInfo)
		if err != nil {
			return err
		}
		header.Name, header.Method = entry.archiveName(), zip.Deflate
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
