//go:build !linux

package guest

// shield has nothing to do off Linux, where there is no container to outlive a harness in.
type shield struct{}

func raiseShield() (*shield, error) { return &shield{}, nil }

func (*shield) withoutShield(fork func() error) error { return fork() }
