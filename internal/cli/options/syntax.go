package options

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"

	"github.com/paddock-run/paddock/adapters"
	"github.com/paddock-run/paddock/engine/request"
)

// A syntax is how a flag and a settings file both spell a value. Those of numbers refuse zero, which a request would
// read as no limit. The approval of a repository's file covers what format returns, so that must never change.
type syntax[T any] struct {
	parse  func(string) (T, error)
	format func(T) string
}

var (
	anyText     = checked(func(text string) (string, error) { return text, nil })
	boolean     = syntax[bool]{parseBool, strconv.FormatBool}
	amount      = syntax[float64]{parseAmount, func(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }}
	duration    = syntax[request.Duration]{parseDuration, func(d request.Duration) string { return time.Duration(d).String() }}
	roundedSize = syntax[int64]{parseSize, func(n int64) string { return units.BytesSize(float64(n)) }}
	exactSize   = syntax[int64]{parseSizeWithUnit, formatExactSize}
)

func asIs(text string) string { return text }

func checked(parse func(string) (string, error)) syntax[string] { return syntax[string]{parse, asIs} }

func count[N int | int64]() syntax[N] {
	return syntax[N]{ParseCount[N], func(n N) string { return fmt.Sprint(n) }}
}

func oneOf(values ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		if !slices.Contains(values, text) {
			return "", errors.New(adapters.Choices(text, values))
		}
		return text, nil
	}
}

func parseBool(text string) (bool, error) {
	value, err := strconv.ParseBool(text)
	if err != nil {
		return false, errors.New("write true or false")
	}
	return value, nil
}

func parseAmount(text string) (float64, error) {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || !(n > 0) || math.IsInf(n, 0) {
		return 0, errors.New("give a number above zero, such as 2 or 0.5")
	}
	return n, nil
}

// ParseCount reads a whole number above zero.
func ParseCount[N int | int64](text string) (N, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n <= 0 {
		return 0, errors.New("give a whole number above zero")
	}
	return N(n), nil
}

func parseDuration(text string) (request.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		return 0, errors.New("give a duration above zero, such as 90s, 20m or 1h")
	}
	return request.Duration(d), nil
}

var errSize = errors.New("give a size such as 512m or 2g")

func parseSize(text string) (int64, error) {
	if strings.HasSuffix(text, "i") { // 20Gi, as Kubernetes writes it
		text += "B"
	}
	n, err := units.RAMInBytes(text)
	if err != nil || n <= 0 {
		return 0, errSize
	}
	return n, nil
}

func parseSizeWithUnit(text string) (int64, error) {
	n, err := parseSize(text)
	if err == nil && n < units.MiB {
		return 0, fmt.Errorf("that is %d bytes: %w", n, errSize)
	}
	return n, err
}

// formatExactSize uses a unit only where that loses nothing.
func formatExactSize(bytes int64) string {
	short := roundedSize.format(bytes)
	if back, _ := parseSize(short); back == bytes {
		return short
	}
	return fmt.Sprint(bytes)
}

func parseCommand(text string) (string, error) {
	if strings.TrimSpace(text) == "" {
		return "", errors.New("the command is empty: remove it")
	}
	return text, nil
}
