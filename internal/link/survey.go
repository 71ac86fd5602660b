package link

// The streams that the host opens to learn what an image makes writable, before any program has run.
const (
	KindSurvey Kind = "survey" // a Survey, answered by Findings as one JSON value of any length
	KindFetch  Kind = "fetch"  // a Fetch, answered by the directory in the format of package mirror
)

// MaxImageDirs is how many directories [Findings] list.
const MaxImageDirs = 64

// Survey asks which directories the image makes writable for its users.
type Survey struct {
	// Reserved are paths that the sandbox mounts. Nothing in one is found.
	Reserved []string `json:"reserved"`
	// Volumes and User are the image's, where the engine tells them.
	Volumes []string `json:"volumes,omitempty"`
	User    string   `json:"user,omitempty"`
	// InPod says that a directory which is mounted and not reserved is a volume too.
	InPod bool `json:"in_pod,omitempty"`
}

// Findings answer a [Survey].
type Findings struct {
	Dirs []ImageDir `json:"dirs"`
	More int        `json:"more,omitempty"` // how many did not fit
	// Linked are the reserved paths that lead elsewhere.
	Linked []string `json:"linked,omitempty"`
	Passwd string   `json:"passwd,omitempty"`
	Group  string   `json:"group,omitempty"`
}

// ImageDir is a volume, or a writable directory that lies in no other.
type ImageDir struct {
	Path   string `json:"path"`   // with no link in it
	Target string `json:"target"` // as the image spells it
	Mode   uint32 `json:"mode"`
	UID    int    `json:"uid"`
	GID    int    `json:"gid"`
	// Bytes is the size of what init can read, with 4 KiB at least for each entry. Private says that there is more.
	Bytes   int64 `json:"bytes"`
	Private bool  `json:"private,omitempty"`
}

// Fetch asks for a directory of the image.
type Fetch struct {
	Dir      string   `json:"dir"`
	Skip     []string `json:"skip,omitempty"` // relative to Dir
	Caseless bool     `json:"caseless,omitempty"`
}
