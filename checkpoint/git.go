package checkpoint

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// command returns Git without the variables that would point it at a repository,
// as they are set when the host runs in a hook.
func (s *Store) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, s.git, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		namesUsersConfig := name == "GIT_CONFIG_GLOBAL" || name == "GIT_CONFIG_SYSTEM" || name == "GIT_CONFIG_NOSYSTEM"
		return strings.HasPrefix(name, "GIT_") && !namesUsersConfig && name != "GIT_EXEC_PATH"
	})
	cmd.Stderr = new(bytes.Buffer)
	return cmd
}

func (s *Store) gitDir() string { return filepath.Join(s.home, "git") }

// inStore returns Git for the private store, with none of the user's settings.
func (s *Store) inStore(ctx context.Context, args ...string) *exec.Cmd {
	cmd := s.command(ctx, append([]string{"-c", "core.compression=1"}, args...)...)
	cmd.Dir = s.home
	cmd.Env = append(cmd.Env, "GIT_DIR="+s.gitDir(), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_DEFAULT_HASH=sha1")
	return cmd
}

func output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.Output()
	return string(out), explain(cmd, err)
}

// explain adds to a failure of Git what it said.
func explain(cmd *exec.Cmd, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("git failed (%w): %s", err, strings.TrimSpace(fmt.Sprint(cmd.Stderr)))
}

// foundNothing reports whether Git has ended with its code for "no match".
func foundNothing(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.ExitCode() == 1
}

// fields splits what Git prints under -z.
func fields(out string) []string {
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 })
}

// A blobReader reads saved contents through one Git process.
type blobReader struct {
	requests io.WriteCloser
	replies  *bufio.Reader
}

// withBlobs calls use with a reader that is valid until it returns.
func (s *Store) withBlobs(ctx context.Context, use func(blobReader) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	cmd := s.inStore(ctx, "cat-file", "--batch")
	requests, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	replies, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return explain(cmd, err)
	}
	err = use(blobReader{requests, bufio.NewReader(replies)})
	stop()
	_ = cmd.Wait() // it only reads
	return err
}

// read returns what is saved of a file or a link, and nothing for any other entry.
func (r blobReader) read(e entry) ([]byte, error) {
	if !e.hasContents() {
		return nil, nil
	}
	var size int
	_, err := fmt.Fprintln(r.requests, e.blob)
	if err == nil {
		_, err = fmt.Fscanf(r.replies, e.blob+" blob %d\n", &size)
	}
	data := make([]byte, size+1) // a newline follows
	if err == nil {
		_, err = io.ReadFull(r.replies, data)
	}
	if err != nil {
		return nil, fmt.Errorf("the checkpoint store is damaged: cannot read the object %s: %w", e.blob, err)
	}
	return data[:size], nil
}
