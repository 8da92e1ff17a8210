//go:build realcli

package realcli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// containerSpec gives a container every namespace, a root that cannot be written,
// and no mount of the host's. Its network is a loopback of its own. The first
// process is a shell, which reaps orphans.
const containerSpec = `{
	"ociVersion": "1.0.2",
	"root": {"path": "rootfs", "readonly": true},
	"process": {
		"args": ["bash", "-c", "sleep infinity; exit"],
		"env": ["PATH=/bin", "HOME=/tmp", "SHELL=/bin/bash", "AGENTRUNNER_SEARCH_PATH="],
		"cwd": "/",
		"noNewPrivileges": true
	},
	"mounts": [
		{"destination": "/proc", "type": "proc", "source": "proc"},
		{"destination": "/dev", "type": "tmpfs", "source": "tmpfs"},
		{"destination": "/tmp", "type": "tmpfs", "source": "tmpfs"}
	],
	"linux": {
		"namespaces": [{"type": "user"}, {"type": "mount"}, {"type": "pid"}, {"type": "network"}, {"type": "ipc"}, {"type": "uts"}],
		"uidMappings": [{"containerID": 0, "hostID": 0, "size": 1}],
		"gidMappings": [{"containerID": 0, "hostID": 0, "size": 1}]
	}
}`

// startContainer starts one that has the agent's CLI, which must be a single
// executable, and returns the words that run a command in it.
func startContainer(f *fixture) (enter []string) {
	rootfs := f.outside("bundle/rootfs")
	addProgram(f, rootfs, f.self(), "tests")
	f.must(os.Symlink("tests", filepath.Join(rootfs, "bin/agentrunner")))
	for _, name := range []string{f.opts.Provider.Info().Command, "sh", "bash", "cat", "env", "readlink", "rm", "setsid", "sleep", "touch"} {
		path, err := exec.LookPath(name)
		f.must(err)
		addProgram(f, rootfs, path, name)
	}
	f.write(f.outside("bundle/config.json"), containerSpec)

	id := "agentrunner-" + filepath.Base(f.root)
	runc := func(args ...string) []string {
		return append([]string{"--rootless=true", "--root", f.outside("runc")}, args...)
	}
	f.startDaemon("runc", runc("run", "--bundle", f.outside("bundle"), id)...)
	f.Cleanup(func() { _ = exec.Command("runc", runc("delete", "--force", id)...).Run() })
	runs := func() bool {
		state, _ := exec.Command("runc", runc("state", id)...).Output()
		return strings.Contains(string(state), `"running"`)
	}
	if !eventually(20*time.Second, runs) {
		f.Fatal("the container does not run")
	}

	ownNetwork, err := os.Readlink("/proc/self/ns/net")
	f.must(err)
	inside := f.execute("runc", runc("exec", id, "sh", "-c", fmt.Sprintf("readlink /proc/self/ns/net; [ -e %s ] || echo apart", f.root))...)
	f.wantNotIn("the container's network", inside, ownNetwork)
	f.wantIn("what the container sees", inside, "net:", "apart")
	return slices.Concat([]string{"runc"}, runc("exec", id))
}

// libraryPath matches a library in the output of ldd.
var libraryPath = regexp.MustCompile(`(/\S+) \(0x`)

// addProgram copies a program to /bin, and its libraries to where it looks for them.
func addProgram(f *fixture, rootfs, path, name string) {
	copies := map[string]string{filepath.Join(rootfs, "bin", name): path}
	libraries, _ := exec.Command("ldd", path).Output() // it fails on a static program
	for _, match := range libraryPath.FindAllStringSubmatch(string(libraries), -1) {
		copies[filepath.Join(rootfs, match[1])] = match[1]
	}
	for to, from := range copies {
		if _, err := os.Stat(to); err != nil {
			f.must(os.MkdirAll(filepath.Dir(to), 0o755))
			f.execute("cp", "--dereference", from, to)
		}
	}
}
