package remote

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/paths"
	"github.com/agentrunner/agentrunner/internal/sent"
)

const (
	filePartSize = 256 << 10
	// partsInFlight hides the time of a round trip, and bounds what waits to be written.
	partsInFlight = 16
	skillFile     = "SKILL.md"
)

// An upload sends files to a new folder on the far side.
type upload struct {
	agent  *agent
	folder string
	parts  *errgroup.Group
	ctx    context.Context // ends when a part has failed
}

// upload runs send, and waits for the far side to have written what it sent.
func (a *agent) upload(ctx context.Context, send func(*upload) error) (folder string, err error) {
	u := &upload{agent: a, folder: strconv.FormatInt(a.uploads.Add(1), 10)}
	u.parts, u.ctx = errgroup.WithContext(ctx)
	u.parts.SetLimit(partsInFlight)
	if err = send(u); err != nil {
		err = agentrunner.Errorf(agentrunner.ErrInvalidOptions, "cannot send a file to the far side: %w", err)
	}
	return u.folder, cmp.Or(u.parts.Wait(), ctx.Err(), err)
}

func (a *agent) sendAttachment(ctx context.Context, file agentrunner.File) (attachment, error) {
	name := filepath.Base(file.Path)
	folder, err := a.upload(ctx, func(u *upload) error {
		if file.Data != nil {
			return u.send(name, bytes.NewReader(file.Data), false)
		}
		return u.sendFile(name, file.Path, os.Open)
	})
	return attachment{SentAs: path.Join(folder, name), Name: sent.Name(file.Path)}, err
}

// sendAgain sends files that were attached on earlier connections. It leaves out what a
// local agent could no longer read either: one that is gone, or has become a link.
func (a *agent) sendAgain(ctx context.Context, files []string) (attachments []attachment) {
	for _, file := range files {
		if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || paths.Real(file) != file {
			continue
		}
		attached, err := a.sendAttachment(ctx, agentrunner.File{Path: file})
		if err == nil {
			attachments = append(attachments, attached)
		} else if isAboutTheFile(err) { // to fail the turn would fail every later one too
			a.host.Notify(agentrunner.NoticeWarning, fmt.Sprintf("the agent can no longer read the attached file %s: %v", file, err))
		}
	}
	return attachments
}

// isAboutTheFile reports whether an upload failed while its turn and its connection go on.
func isAboutTheFile(err error) bool {
	return errors.Is(err, agentrunner.ErrInvalidOptions) || errors.Is(err, agentrunner.ErrProvider)
}

// sendSkill sends the folder of a SKILL.md, and returns that file's name on the far side.
// It leaves out what a local agent could not read either, a link that leads out of the
// folder, and also links to folders and Git's own data.
func (a *agent) sendSkill(ctx context.Context, file string) (string, error) {
	dir := filepath.Dir(file)
	base := path.Join(skillsFolder, filepath.Base(dir))
	folder, err := a.upload(ctx, func(u *upload) error {
		root, err := os.OpenRoot(dir)
		if err != nil {
			return err
		}
		defer root.Close()
		return fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case name == skillFile: // it may be a link to anywhere
				return u.sendFile(path.Join(base, name), file, os.Open)
			case entry.IsDir() && entry.Name() == ".git":
				return fs.SkipDir
			}
			if info, err := root.Stat(name); err == nil && info.Mode().IsRegular() {
				return u.sendFile(path.Join(base, name), name, root.Open)
			}
			return nil
		})
	})
	return path.Join(folder, base, skillFile), err
}

func (u *upload) sendFile(name, source string, open func(string) (*os.File, error)) error {
	file, err := open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return u.send(name, file, isExecutable(info))
}

// send starts to send the parts of one file.
func (u *upload) send(name string, content io.Reader, executable bool) error {
	for offset := int64(0); u.ctx.Err() == nil; offset += filePartSize {
		var data bytes.Buffer
		_, err := io.CopyN(&data, content, filePartSize)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		part := filePart{Name: path.Join(u.folder, name), Offset: offset, Data: data.Bytes(), Executable: executable}
		u.parts.Go(func() error { return u.agent.call(u.ctx, methodWriteFile, part, nil) })
		if err != nil {
			return nil
		}
	}
	return u.ctx.Err()
}
