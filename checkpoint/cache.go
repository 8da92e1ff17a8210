package checkpoint

import (
	"bytes"
	"context"
	"encoding/gob"
	"os"
	"path/filepath"
	"time"
)

// timeGrain is the coarsest step in which a file system counts time.
const timeGrain = 2 * time.Second

// A cache is the scan behind the latest checkpoint. It only saves time, so it is
// no part of the stored format: without it, a Save reads every file.
type cache struct {
	ID    ID
	Began time.Time
	Found []sighting

	tree string // the checkpoint's Git tree
}

// canTrust reports whether a file with the same stamp has the same contents. One
// that changed just before the scan may have changed again within that step of time.
func (c cache) canTrust(s stamp) bool {
	return max(s.Modified, s.Changed) < c.Began.Add(-timeGrain).UnixNano()
}

func (s *Store) cachePath() string { return filepath.Join(s.home, "cache-1") }

// readCache returns an empty cache if the file is missing or damaged, or its checkpoint is gone.
func (s *Store) readCache(ctx context.Context) (c cache) {
	data, err := os.ReadFile(s.cachePath())
	if err != nil || gob.NewDecoder(bytes.NewReader(data)).Decode(&c) != nil {
		return cache{}
	}
	if c.tree, err = s.treeOf(ctx, c.ID); err != nil {
		return cache{}
	}
	return c
}

// writeCache may fail: the file is then cut short, or still true of an earlier checkpoint.
func (s *Store) writeCache(c cache) {
	var data bytes.Buffer
	if gob.NewEncoder(&data).Encode(c) == nil {
		_ = os.WriteFile(s.cachePath(), data.Bytes(), 0o600)
	}
}
