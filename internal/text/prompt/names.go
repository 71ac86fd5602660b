package prompt

import (
	"cmp"
	"fmt"
	"path"
	"strings"
	"unicode"
)

const (
	maxStemBytes      = 100
	maxExtensionBytes = 16
)

// Places gives each input a path of two safe components that no other has. The zero value is ready.
type Places struct {
	dirs  map[string]string // by key, as it was given
	taken map[string]bool   // in lower case, since a file system may not tell the difference
}

// Next returns <key>/<name>. Inputs with the same key share a directory.
func (p *Places) Next(key, name string) string {
	if p.dirs == nil {
		p.dirs, p.taken = map[string]string{}, map[string]bool{}
	}
	if p.dirs[key] == "" {
		p.dirs[key] = p.claim("", key)
	}
	return p.claim(p.dirs[key], name)
}

func (p *Places) claim(dir, wanted string) string {
	stem, extension := component(wanted)
	place := path.Join(dir, stem+extension)
	for n := 2; p.taken[strings.ToLower(place)]; n++ {
		place = path.Join(dir, fmt.Sprintf("%s-%d%s", stem, n, extension))
	}
	p.taken[strings.ToLower(place)] = true
	return place
}

// component needs no quoting in a shell, and is neither hidden nor an option.
func component(name string) (stem, extension string) {
	name = strings.TrimLeft(strings.Map(func(r rune) rune {
		if strings.ContainsRune(opening+closing, r) || !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '.' && r != '-' {
			return '_'
		}
		return r
	}, name), ".-")
	if extension = path.Ext(name); len(extension) > maxExtensionBytes {
		extension = ""
	}
	stem = strings.TrimSuffix(name, extension)
	return cmp.Or(strings.ToValidUTF8(stem[:min(len(stem), maxStemBytes)], ""), "input"), extension
}
