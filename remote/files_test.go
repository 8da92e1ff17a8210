package remote

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

func write(t *testing.T, path string, data []byte, mode os.FileMode) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, data, mode))
	return path
}

func TestASkillIsSentWithoutWhatLiesOutsideIt(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it needs links and modes")
	}
	host := t.TempDir()
	skill := filepath.Join(host, "deploy")
	write(t, filepath.Join(skill, "bin", "go.sh"), []byte("true\n"), 0o755)
	write(t, filepath.Join(skill, "empty"), nil, 0o644)
	write(t, filepath.Join(skill, ".git", "config"), []byte("token"), 0o644)
	for name, target := range map[string]string{
		"SKILL.md": write(t, filepath.Join(host, "shared.md"), []byte("Deploy.\n"), 0o644),
		"key":      write(t, filepath.Join(host, "key"), []byte("secret"), 0o600),
		"near-key": "../key", "up": "..", "alias.sh": "bin/go.sh",
	} {
		must(t, os.Symlink(target, filepath.Join(skill, name)))
	}

	agent := at.NewAgent(at.Say("Ready."))
	_, opts := startFar(t, ar.Options{Provider: agent})
	opts.Skills = []ar.Skill{{Path: skill}}
	r := newRunner(t, opts)
	run(t, r, "go")
	got := agent.Received()[0].Options.Skills[0]
	copied := filepath.Dir(got.Path)
	var files []string
	must(t, fs.WalkDir(os.DirFS(copied), ".", func(name string, entry fs.DirEntry, err error) error {
		if info, _ := entry.Info(); err == nil && !entry.IsDir() {
			files = append(files, name+" "+strconv.FormatBool(isExecutable(info))+" "+strconv.FormatInt(info.Size(), 10))
		}
		return err
	}))
	want := []string{"SKILL.md false 8", "alias.sh true 5", "bin/go.sh true 5", "empty false 0"}
	if got.Name != "deploy" || filepath.Base(copied) != "deploy" || copied == skill || !slices.Equal(files, want) {
		t.Errorf("the skill %+v has the files %q", got, files)
	}

	agent.Queue(at.ReadFile(filepath.Join(copied, "bin", "go.sh")), at.Say("Read."))
	if denials := run(t, r, "read").Denials; denials != nil {
		t.Errorf("the copy cannot be read: %+v", denials)
	}
	must(t, r.Close())
	if _, err := os.Stat(copied); err == nil {
		t.Error("the copy has outlasted the connection")
	}
}

func TestASkillHasTheSamePathOnEachConnection(t *testing.T) {
	skill := write(t, filepath.Join(t.TempDir(), "deploy", "SKILL.md"), []byte("Deploy.\n"), 0o644)
	temp := ownTempDir(t)
	agent := at.NewAgent()
	_, opts := startFar(t, ar.Options{Provider: agent})
	opts.Skills = []ar.Skill{{Path: skill}}
	connect := func() (*ar.Runner, string) {
		agent.Queue(at.Say("Ready."))
		r := newRunner(t, opts)
		run(t, r, "go")
		received := agent.Received()
		path := received[len(received)-1].Options.Skills[0].Path
		if text, err := os.ReadFile(path); string(text) != "Deploy.\n" {
			t.Fatalf("%s holds %q: %v", path, text, err)
		}
		return r, path
	}

	first, path := connect()
	second, secondPath := connect()
	must(t, first.Close())
	if _, err := os.Stat(path); err != nil || secondPath != path {
		t.Errorf("the second connection has %s, and of the first's there is %v", secondPath, err)
	}
	write(t, path, []byte("Changed.\n"), 0o600)
	third, _ := connect()
	must(t, errors.Join(second.Close(), third.Close()))
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("%v is left", left)
	}

	write(t, path, []byte("Left by a server that was killed.\n"), 0o600)
	if fourth, again := connect(); again != path {
		t.Errorf("after a killed server the path is %s, not %s", again, path)
	} else {
		must(t, fourth.Close())
	}

	write(t, path, []byte("Deploy.\n"), 0o600)
	must(t, os.Chmod(filepath.Dir(filepath.Dir(filepath.Dir(path))), 0o777))
	if _, other := connect(); other == path && runtime.GOOS != "windows" {
		t.Error("a folder that others can write to was used")
	}
}

func TestAttachmentsAreSent(t *testing.T) {
	picture := []byte("\x89PNG\r\n\x1a\npicture")
	large := make([]byte, 15<<20+1) // too large to be in a prompt
	_, _ = rand.Read(large)
	host := t.TempDir()
	agent := at.NewAgent(at.Say("Seen."))
	r := newRunner(t, ar.Options{Provider: pipeTo(t, agent)})
	run(t, r, "", ar.WithImage(picture), ar.WithFile(write(t, filepath.Join(host, "a.png"), picture, 0o600)),
		ar.WithFile(write(t, filepath.Join(host, "dump.bin"), large, 0o600)))

	got, path := agent.Received()[0], referredPath(t, agent)
	data, err := os.ReadFile(path)
	must(t, err)
	if filepath.Base(path) != "dump.bin" || strings.Contains(path, host) || !bytes.Equal(data, large) {
		t.Errorf("%s has %d bytes", path, len(data))
	}
	if len(got.Images) != 2 || !bytes.Equal(got.Images[0].Data, picture) || !bytes.Equal(got.Images[1].Data, picture) {
		t.Errorf("the pictures are %+v", got.Images)
	}
	agent.Queue(at.ReadFile(path), at.Say("Read."))
	if denials := run(t, r, "read").Denials; denials != nil {
		t.Errorf("the copy cannot be read: %+v", denials)
	}
}

func TestAPromptThatIsTooLongIsRefused(t *testing.T) {
	r := newRunner(t, ar.Options{Provider: pipeTo(t, at.NewAgent(at.Say("Here.")))})
	_, err := r.Run(t.Context(), strings.Repeat("x", maxParams))
	wantKind(t, err, ar.ErrInvalidOptions)
	run(t, r, "Still there?")
}

func TestNamesStayInTheFolder(t *testing.T) {
	var files receivedFiles
	defer files.remove()
	outside := filepath.Join(t.TempDir(), "outside")
	for _, name := range []string{"", "../outside", "1/../../outside", filepath.ToSlash(outside), "a\x00b"} {
		wantKind(t, files.write(filePart{Name: name, Data: []byte("x")}), ar.ErrInvalidOptions)
		_, err := files.path(name)
		wantKind(t, err, ar.ErrInvalidOptions)
		_, err = (&farAttachments{files: &files}).place(attachment{SentAs: "1/a", Name: name})
		wantKind(t, err, ar.ErrInvalidOptions)
	}
}
