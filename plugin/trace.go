package plugin

import "context"

func fillTrace(context.Context, *Request) {}
