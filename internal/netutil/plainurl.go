package netutil

import (
	"errors"
	"net/url"
	"regexp"
)

var plainURL = regexp.MustCompile(`^https?://[\w.:\[\]-]+(/[\w./%~@+-]*)?$`)

// CheckPlainURL accepts an HTTP or HTTPS URL that is safe to store and show, since it has no login or query.
// Its error repeats nothing of text.
func CheckPlainURL(text string) error {
	if _, err := url.Parse(text); err != nil || !plainURL.MatchString(text) {
		return errors.New("give an http:// or https:// URL with no login or query, such as https://mirror.example.com/npm/")
	}
	return nil
}
