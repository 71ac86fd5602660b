package mirror

import (
	"archive/zip"
	"bytes"
	"encoding/csv"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"regexp"
	"strings"
)

// python serves a simple index at /simple/, of the wheels in a site-packages directory and of the packages installed there.
func python(files fs.FS) (http.Handler, error) {
	site := pages{}
	add := func(file string, wheel []byte) {
		name, _, _ := strings.Cut(file, "-")
		page := "/simple/" + strings.ToLower(regexp.MustCompile(`[_.]+`).ReplaceAllString(name, "-")) + "/"
		site["/"+file] = wheel
		site[page] = fmt.Appendf(site[page], "<!DOCTYPE html><a href=\"/%s\">%[1]s</a>\n", file)
	}
	wheels, _ := fs.Glob(files, "*.whl")
	for _, file := range wheels {
		wheel, err := fs.ReadFile(files, file)
		if err != nil {
			return nil, err
		}
		add(file, wheel)
	}
	records, _ := fs.Glob(files, "*.dist-info/RECORD")
	for _, record := range records {
		wheel, err := makeWheel(files, record)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", record, err)
		}
		add(strings.TrimSuffix(path.Dir(record), ".dist-info")+"-py3-none-any.whl", wheel)
	}
	return site, nil
}

// makeWheel packs the files that an installed package's RECORD lists, but for those that its installer made.
func makeWheel(files fs.FS, record string) ([]byte, error) {
	listing, err := fs.ReadFile(files, record)
	if err != nil {
		return nil, err
	}
	rows, err := csv.NewReader(bytes.NewReader(listing)).ReadAll()
	if err != nil {
		return nil, err
	}
	made := regexp.MustCompile(`^\.\./|\.pyc$|\.dist-info/(INSTALLER|REQUESTED|RECORD|direct_url\.json)$`)
	var wheel, kept bytes.Buffer
	archive, keptRows := zip.NewWriter(&wheel), csv.NewWriter(&kept)
	add := func(name string, content []byte) {
		file, _ := archive.Create(name) // it writes to memory
		_, _ = file.Write(content)
	}
	for _, row := range rows {
		if made.MatchString(row[0]) {
			continue
		}
		content, err := fs.ReadFile(files, row[0])
		if err != nil {
			return nil, err
		}
		add(row[0], content)
		_ = keptRows.Write(row)
	}
	_ = keptRows.WriteAll([][]string{{record, "", ""}})
	add(record, kept.Bytes())
	err = archive.Close()
	return wheel.Bytes(), err
}
