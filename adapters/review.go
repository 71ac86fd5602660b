package adapters

import (
	"crypto/sha256"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
)

// BuildInputs is what building the adapter's image reads.
type BuildInputs struct {
	Dockerfile string            // its content
	Files      map[string]string // digests, by path in the context
}

// Review is what a person is asked to approve.
type Review struct {
	// Fingerprint covers the spec but for its event maps and tables, the build
	// inputs, and where the mounts lead. Comments and formatting do not count.
	Fingerprint string
	// Text shows all that Fingerprint covers, and is safe to print on a terminal.
	Text string
}

// Review describes what running the adapter would do.
func (a *Adapter) Review(build BuildInputs) Review {
	spec := a.Spec
	spec.EventMap, spec.Tables = nil, nil
	if spec.Report != nil {
		spec.Report = &Report{Format: spec.Report.Format}
	}
	hash := sha256.New()
	writeCanonical(hash, "spec", reflect.ValueOf(spec))
	writeCanonical(hash, "mounts", reflect.ValueOf(a.Mounts()))
	writeCanonical(hash, "build", reflect.ValueOf(build))
	return Review{Fingerprint: fmt.Sprintf("sha256:%x", hash.Sum(nil)), Text: a.reviewText(build)}
}

// writeCanonical writes a line for each value in v. Walking the types means
// that no field can be forgotten. Unset fields are skipped, so that adding one
// to the format voids no approval.
func writeCanonical(w io.Writer, name string, v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		writeCanonical(w, name, v.Elem())
	case reflect.Struct:
		_, _ = fmt.Fprintf(w, "%s {}\n", name)
		fields := reflect.VisibleFields(v.Type())
		slices.SortFunc(fields, func(a, b reflect.StructField) int { return strings.Compare(a.Name, b.Name) })
		for _, f := range fields {
			if value := v.FieldByIndex(f.Index); !value.IsZero() {
				writeCanonical(w, name+"."+f.Name, value)
			}
		}
	case reflect.Map:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			writeCanonical(w, fmt.Sprintf("%s[%+q]", name, key), v.MapIndex(key))
		}
	case reflect.Slice:
		for i := range v.Len() {
			writeCanonical(w, fmt.Sprintf("%s[%d]", name, i), v.Index(i))
		}
	default:
		_, _ = fmt.Fprintf(w, "%s %+q\n", name, fmt.Sprint(v))
	}
}
