package wire

import (
	"context"
	"errors"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/errs/errclass"
)

// ErrLost marks a call that the plugin did not live to answer.
var ErrLost = errors.New("the plugin is gone")

// classes is in order of precedence, for an error that has several.
var classes = []struct {
	class error
	code  codes.Code
}{
	{request.ErrNotApproved, codes.PermissionDenied},
	{request.ErrInvalid, codes.InvalidArgument},
	{request.ErrNotFound, codes.NotFound},
	{request.ErrActive, codes.FailedPrecondition},
	{request.ErrSandbox, codes.Aborted},
	{context.Canceled, codes.Canceled},
	{context.DeadlineExceeded, codes.DeadlineExceeded},
	{ErrLost, codes.Unavailable},
}

// ToStatus is an error as the server returns it.
func ToStatus(err error) error {
	if err == nil {
		return nil
	}
	message := strings.ToValidUTF8(err.Error(), "\uFFFD")
	for _, each := range classes {
		if errors.Is(err, each.class) {
			return status.Error(each.code, message)
		}
	}
	return status.Error(codes.Unknown, message)
}

// FromStatus undoes ToStatus. An error that did not come from gRPC is returned as it is.
func FromStatus(err error) error {
	s, fromGRPC := status.FromError(err)
	if err == nil || !fromGRPC {
		return err
	}
	plain := errors.New(s.Message())
	for _, each := range classes {
		if s.Code() == each.code {
			return errclass.Mark(each.class, plain)
		}
	}
	return plain
}
