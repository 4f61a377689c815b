package artifacts

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
)

// longestLink is Linux's PATH_MAX.
const longestLink = 4096

func isTarball(start []byte) bool {
	plain, err := gzip.NewReader(bytes.NewReader(start))
	if err != nil {
		return false
	}
	_, err = tar.NewReader(plain).Next()
	return err == nil
}

func unpackTar(into tree, from io.Reader) error {
	plain, err := gzip.NewReader(from)
	if err != nil {
		return fmt.Errorf("it is not a gzipped tar: %w", err)
	}
	archive := tar.NewReader(plain)
	for {
		header, err := archive.Next()
		if err == io.EOF {
			break
		}
		if err != nil {
			return fmt.Errorf("read the tar: %w", err)
		}
		if err := unpackTarEntry(into, header, archive); err != nil {
			return fmt.Errorf("unpack %q: %w", header.Name, err)
		}
	}
	// The checksum comes after the tar's end. What follows the checksum is padding, which some tars add.
	if _, err := io.Copy(io.Discard, struct{ io.Reader }{plain}); err != nil && !errors.Is(err, gzip.ErrHeader) {
		return fmt.Errorf("read the tar: %w", err)
	}
	return nil
}

// unpackTarEntry passes over pipes, devices and comments.
func unpackTarEntry(into tree, header *tar.Header, body io.Reader) error {
	name, err := entryName(header.Name)
	if err != nil {
		return err
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return into.MkdirAll(name, folderMode)
	case tar.TypeSymlink:
		return into.create(name, func() error { return into.Symlink(header.Linkname, name) })
	case tar.TypeLink:
		original, err := entryName(header.Linkname)
		if err != nil {
			return err
		}
		return into.create(name, func() error { return into.Link(original, name) })
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeCont:
		if err := into.write(name, header.FileInfo().Mode(), body); err != nil {
			return err
		}
		return into.Chtimes(name, time.Time{}, header.ModTime)
	}
	return nil
}

// unpackZip needs a copy on disk, since a zip's index is at its end.
func unpackZip(into tree, from io.Reader, scratch string) error {
	file, size, err := spool(scratch, from)
	if err != nil {
		return err
	}
	defer discard(file)
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return err
	}
	archive.RegisterDecompressor(zip.Deflate, flate.NewReader)
	for _, entry := range archive.File {
		if err := unpackZipEntry(into, entry); err != nil {
			return fmt.Errorf("unpack %q: %w", entry.Name, err)
		}
	}
	return nil
}

func unpackZipEntry(into tree, entry *zip.File) error {
	name, err := entryName(entry.Name)
	if err != nil {
		return err
	}
	if entry.Mode().IsDir() {
		return into.MkdirAll(name, folderMode)
	}
	body, err := entry.Open()
	if err != nil {
		return err
	}
	defer discard(body)
	if entry.Mode()&fs.ModeSymlink != 0 {
		target, err := io.ReadAll(io.LimitReader(body, longestLink))
		if err != nil {
			return err
		}
		return into.create(name, func() error { return into.Symlink(string(target), name) })
	}
	if entry.Mode().Perm() == 0 { // Some programs record none.
		return into.write(name, fileMode, body)
	}
	return into.write(name, entry.Mode(), body)
}
