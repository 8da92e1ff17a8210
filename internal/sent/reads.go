package sent

import "context"

// Reads are the single files that a runner lets its agent read at every access level.
// Among them is each attachment whose path it has given to the model.
type Reads struct {
	Allow     func(files []string)
	IsAllowed func(file string) bool
}

type readsKey struct{}

// WithReads returns a context under which NewRunner fills in reads.
func WithReads(ctx context.Context, reads *Reads) context.Context {
	return context.WithValue(ctx, readsKey{}, reads)
}

// ReadsFrom returns what was given to [WithReads].
func ReadsFrom(ctx context.Context) (reads *Reads, ok bool) {
	reads, ok = ctx.Value(readsKey{}).(*Reads)
	return reads, ok
}
