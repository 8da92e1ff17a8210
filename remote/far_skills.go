package remote

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Agents store the path of a skill in the conversation, so it must be the same on the
// next connection. A skill is therefore moved to a shared folder that is named after its contents.

// skillsFolder is the one in a shared folder that has the skill.
const skillsFolder = "skill"

// shareSkill takes a private folder that holds skillsFolder. It returns nil, and leaves the
// folder as it is, if the shared one is another user's, or has been changed while in use.
func shareSkill(private string) (*sharedFolder, error) {
	digest, err := digestOf(private)
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("agentrunner-skill-%x", digest[:12]))
	isUnchanged := func() bool {
		found, err := digestOf(dir)
		return err == nil && found == digest
	}
	return holdFolder(dir, func() error { return publish(private, dir) }, isUnchanged), nil
}

// publish copies private to dir, which appears whole or not at all.
func publish(private, dir string) error {
	draft, err := os.MkdirTemp("", "agentrunner-draft-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	if err := os.CopyFS(draft, os.DirFS(private)); err != nil {
		return err
	}
	return os.Rename(draft, dir)
}

// digestOf covers the user, and the files in dir's skillsFolder.
func digestOf(dir string) (digest [sha256.Size]byte, err error) {
	hash, files := sha256.New(), os.DirFS(dir)
	fmt.Fprintln(hash, os.Getuid())
	err = fs.WalkDir(files, skillsFolder, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		file, err := files.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		fmt.Fprintf(hash, "%q %t %d\n", name, isExecutable(info), info.Size())
		_, err = io.Copy(hash, file)
		return err
	})
	hash.Sum(digest[:0])
	return digest, err
}

func isExecutable(info fs.FileInfo) bool { return info.Mode()&0o100 != 0 }
