package locate

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/agentrunner/agentrunner/internal/environ"
)

const agent = "agentrunner-test-agent"

// install creates programs in a new folder, and returns the folder. It is not
// t.TempDir, whose clean-up fails under Wine.
func install(t *testing.T, programs ...string) string {
	t.Helper()
	root, err := os.MkdirTemp("", "locate [x]")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(root) })
	for _, name := range programs {
		path := program(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o700)); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func program(root, name string) string {
	if runtime.GOOS == "windows" {
		name += ".cmd"
	}
	return filepath.Join(root, name)
}

func pathOf(env []string) []string {
	list, _ := environ.Get(env, "PATH")
	return filepath.SplitList(list)
}

func TestPATHComesFirstAndSearchIsOptional(t *testing.T) {
	root := install(t, "bin/"+agent, ".local/bin/"+agent, ".local/bin/sibling")
	bin, local := filepath.Join(root, "bin"), filepath.Join(root, ".local", "bin")
	env := []string{"HOME=" + root, "USERPROFILE=" + root, "PATH=" + bin}

	path, launch, err := Command(agent, env, true)
	if dirs := pathOf(launch); path != program(bin, agent) || err != nil || dirs[0] != bin || !slices.Contains(dirs, local) {
		t.Errorf("got %s, %v with PATH %q", path, err, dirs)
	}
	if _, again, _ := Command(agent, launch, true); !slices.Equal(pathOf(again), pathOf(launch)) {
		t.Errorf("a second search changed PATH to %q", pathOf(again))
	}
	if path, _, err := Command("sibling", env, true); path != program(local, "sibling") {
		t.Errorf("got %s, %v", path, err)
	}
	if _, _, err := Command("sibling", env, false); !errors.Is(err, exec.ErrNotFound) {
		t.Errorf("without a search: %v", err)
	}
	if _, _, err := Command("sibling", append(env, "AGENTRUNNER_SEARCH_PATH="), true); !errors.Is(err, exec.ErrNotFound) {
		t.Errorf("with an empty search path: %v", err)
	}
	if _, launch, _ := Command(agent, env, false); !slices.Equal(launch, env) {
		t.Errorf("without a search the environment became %q", launch)
	}
}

func TestLauncherGetsTheNodeItWasInstalledFor(t *testing.T) {
	version := func(v string) string { return "fnm/node-versions/" + v + "/installation/bin/" }
	if runtime.GOOS == "windows" {
		version = func(v string) string { return "fnm/node-versions/" + v + "/installation/" }
	}
	root := install(t, "system/node", version("v24.0.0")+"node",
		version("v22.19.0")+"node", version("v22.19.0")+agent,
		version("v22.3.0")+"node", version("v22.3.0")+agent)
	env := []string{"FNM_DIR=" + filepath.Join(root, "fnm"), "APPDATA=" + root, "PATH=" + filepath.Join(root, "system")}
	path, launch, err := Command(agent, env, true)
	node, _, _ := Command("node", launch, false)
	if want := version("v22.19.0"); path != program(root, want+agent) || node != program(root, want+"node") {
		t.Errorf("got %s and %s, %v", path, node, err)
	}
}

func TestNewerPnpmComesFirst(t *testing.T) {
	root := install(t, agent, "bin/"+agent, "older")
	for name, want := range map[string]string{agent: "bin/" + agent, "older": "older"} {
		if path, _, err := Command(name, []string{"PNPM_HOME=" + root}, true); path != program(root, want) {
			t.Errorf("got %s, %v, want %s", path, err, want)
		}
	}
}

func TestInstallersDefaultFolders(t *testing.T) {
	root := install(t)
	dirs := slices.Concat(expand(unixFolders, "Codex", []string{"HOME=" + root}), expand(windowsFolders, "Codex", []string{"LOCALAPPDATA=" + root}))
	for _, want := range []string{".local/share/pnpm/bin", "Library/pnpm/bin", "pnpm/bin", "Programs/OpenAI/Codex/bin", ".Codex/bin", ".Codex/local", "Codex"} {
		if !slices.Contains(dirs, filepath.Join(root, want)) {
			t.Errorf("%s is not searched", want)
		}
	}
}

func TestRelativeNames(t *testing.T) {
	root := install(t, agent, "bin/"+agent)
	t.Chdir(root)
	sep := string(os.PathListSeparator)
	env := []string{"PATH=." + sep + sep + "bin", "AGENTRUNNER_SEARCH_PATH=bin"}
	for _, name := range []string{agent, "", "./missing", "./bin"} {
		if path, _, err := Command(name, env, true); !errors.Is(err, exec.ErrNotFound) {
			t.Errorf("%q: got %s, %v", name, path, err)
		}
	}
	if path, _, err := Command("bin/"+agent, env, true); path != program(root, "bin/"+agent) {
		t.Errorf("got %s, %v", path, err)
	}
}

func TestWhatCannotStartIsPassedOver(t *testing.T) {
	first, second := install(t), install(t, agent)
	text := filepath.Join(first, agent)
	if err := os.WriteFile(text, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if path, _, err := Command(agent, []string{"PATH=" + first + string(os.PathListSeparator) + second}, false); path != program(second, agent) {
		t.Errorf("got %s, %v", path, err)
	}
	if _, _, err := Command(text, nil, false); runtime.GOOS != "windows" && !errors.Is(err, os.ErrPermission) {
		t.Errorf("got %v, want a lack of permission", err)
	}
}
