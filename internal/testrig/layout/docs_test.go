package layout

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	codeBlock = regexp.MustCompile("(?ms)^```.*?^```$")
	codeSpan  = regexp.MustCompile("`[^`\n]*`")
	link      = regexp.MustCompile(`\]\(([^)#]*)(?:#([^)]*))?\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlug = regexp.MustCompile(`[^\pL\pN _-]`)
	// A command ends where another program, its own "--" or a comment begins.
	command = regexp.MustCompile(`(?m)(?:^|\s)paddock (.*?)(?: -- | \| | # |$)`)
	quoted  = regexp.MustCompile(`'[^']*'|"[^"]*"`)
	flag    = regexp.MustCompile(`--[a-z][a-z-]*`)
)

func readPage(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func manualPages(t *testing.T) (pages []string) {
	for _, pattern := range []string{"README.md", "docs/*.md", "docs/*/*.md"} {
		found, err := filepath.Glob(filepath.Join(root, pattern))
		if err != nil || len(found) == 0 {
			t.Fatalf("no page matches %s: %v", pattern, err)
		}
		pages = append(pages, found...)
	}
	return pages
}

// anchors lists a page's headings as GitHub spells them in a link.
func anchors(page string) (slugs []string) {
	for _, match := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		slugs = append(slugs, strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return slugs
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	for _, page := range manualPages(t) {
		prose := codeSpan.ReplaceAllString(codeBlock.ReplaceAllString(readPage(t, page), ""), "")
		for _, match := range link.FindAllStringSubmatch(prose, -1) {
			file, anchor, target := match[1], match[2], page
			if strings.Contains(file, "://") {
				continue
			} else if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, file)
			} else if anchor != "" && !slices.Contains(anchors(readPage(t, target)), anchor) {
				t.Errorf("%s links to %s#%s, which is not a heading there", page, file, anchor)
			}
		}
	}
}

func TestTheManualsExamplesUseRealFlags(t *testing.T) {
	known := flag.FindAllString(readPage(t, filepath.Join(root, "docs/reference/commands.md")), -1)
	checked := 0
	for _, page := range manualPages(t) {
		for _, block := range codeBlock.FindAllString(readPage(t, page), -1) {
			for _, match := range command.FindAllStringSubmatch(strings.ReplaceAll(block, "\\\n", ""), -1) {
				for _, name := range flag.FindAllString(quoted.ReplaceAllString(match[1], ""), -1) {
					checked++
					if !slices.Contains(known, name) {
						t.Errorf("%s shows `paddock %s`, but docs/reference/commands.md has no %s", page, match[1], name)
					}
				}
			}
		}
	}
	if checked == 0 {
		t.Error("no example has a flag, so the manual is no longer being read")
	}
}
