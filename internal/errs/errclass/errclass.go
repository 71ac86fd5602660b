// Package errclass gives an error a class that errors.Is can find, and leaves its message alone.
package errclass

type marked struct {
	error
	class error
}

func (m marked) Unwrap() []error { return []error{m.error, m.class} }

// Mark returns nil for a nil err.
func Mark(class, err error) error {
	if err == nil {
		return nil
	}
	return marked{err, class}
}
