package worktree

// Outline is the workspace that Create would make in dir, as far as that is known with nothing
// read or written: its Root, and the first of its Mounts.
func Outline(source Source, dir string) *Workspace {
	w := &Workspace{dir: dir}
	w.Source = source
	return w
}
