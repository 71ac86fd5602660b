package render

import "flag"

// go test passes a flag to every package that it runs, and fails in one that does not know it.
var _ = flag.Bool("update", false, "rewrite docs/reference, which package cli does")
