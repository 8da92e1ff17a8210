//go:build realcli

package realcli

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"time"
)

// startSSHD starts a server on loopback with throwaway keys, and returns the words
// that run a command through it.
//
// The server has a list of users of its own, so a login reads nothing of the real
// home. In its own user namespace it is not root, and so needs nothing installed.
func startSSHD(f *fixture) (enter []string) {
	for _, key := range []string{"host-key", "user-key"} {
		f.execute("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", f.outside(key))
	}
	f.must(os.Mkdir(f.outside("bin"), 0o755))
	f.must(os.Symlink(f.self(), f.outside("bin/agentrunner")))
	f.must(os.Symlink(f.self(), f.outside("bin/tests")))
	address := freeAddress(f)
	port := strconv.Itoa(address.Port)

	users := f.write(f.outside("passwd"), fmt.Sprintf("far:x:1000:1000::%s:/bin/bash\n", f.outside("home")))
	config := f.write(f.outside("sshd_config"), fmt.Sprintf(`ListenAddress %s
HostKey %s
AuthorizedKeysFile %s
PasswordAuthentication no
StrictModes no
PidFile none
SetEnv PATH=%s:%s TMPDIR=%s AGENTRUNNER_SEARCH_PATH=
`, address, f.outside("host-key"), f.outside("user-key.pub"), f.outside("bin"), os.Getenv("PATH"), os.TempDir()))
	sshd, err := exec.LookPath("sshd") // it wants to be started by its whole path
	f.must(err)
	server := f.startDaemon("unshare", "--mount", "sh", "-c",
		`mount --bind "$1" /etc/passwd && exec unshare --map-user=1000 --map-group=1000 "$2" -D -e -f "$3"`, "sh", users, sshd, config)
	f.Cleanup(func() { _ = server.Process.Kill() })
	listens := func() bool {
		conn, err := net.Dial("tcp", address.String())
		return err == nil && conn.Close() == nil
	}
	if !eventually(20*time.Second, listens) {
		f.Fatal("sshd does not listen")
	}

	knownHosts := f.write(f.outside("known_hosts"), "[127.0.0.1]:"+port+" "+f.read(f.outside("host-key.pub")))
	return []string{"ssh", "-F", f.write(f.outside("ssh_config"), fmt.Sprintf(`Port %s
IdentityFile %s
IdentitiesOnly yes
UserKnownHostsFile %s
BatchMode yes
`, port, f.outside("user-key"), knownHosts)), "far@127.0.0.1"}
}

func freeAddress(f *fixture) *net.TCPAddr {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.must(err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr)
}

// execute runs a program that must succeed, and returns its output.
func (f *fixture) execute(name string, args ...string) string {
	f.Helper()
	output, err := exec.CommandContext(f.ctx, name, args...).CombinedOutput()
	if err != nil {
		f.Fatalf("%s %q: %v\n%s", name, args, err, output)
	}
	return string(output)
}

// startDaemon starts a program that the caller ends in a Cleanup. If the test has
// failed, its output is logged.
func (f *fixture) startDaemon(name string, args ...string) *exec.Cmd {
	t := f.T
	output, err := os.CreateTemp(f.root, "log")
	f.must(err)
	defer output.Close()
	daemon := exec.Command(name, args...)
	daemon.Stdout, daemon.Stderr = output, output
	f.must(daemon.Start())
	t.Cleanup(func() {
		_ = daemon.Wait() // it was killed
		if log, _ := os.ReadFile(output.Name()); t.Failed() {
			t.Logf("the output of %q:\n%s", daemon.Args, log)
		}
	})
	return daemon
}
