package geminicore

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/project"
)

// sharing says which conversations can be on the process that has these settings. It
// returns nil if no other can.
func (s *survey) sharing(settings processSettings) *agentrunner.Sharing {
	// On Windows, the shim cannot keep a .env file that a turn has made from the neighbours.
	mayLeakEnv := runtime.GOOS == "windows" && s.host.Options.TrustProject
	if !s.host.MayShare() || mayLeakEnv {
		return nil
	}
	ownSettings, ownEnv := s.trustedFiles()
	settingsFiles := slices.Concat([]string{s.cli.UserSettings}, s.cli.SystemSettings, ownSettings)
	if slices.ContainsFunc(settingsFiles, s.cli.needsOwnProcess) {
		return nil
	}
	key := project.Digest(slices.Concat(settingsFiles, s.cli.StartFiles, ownEnv)...)
	for _, r := range s.restrictions {
		if slices.Equal(r.Key, []string{"context", "fileName"}) { // the CLIs have one list for the process
			key += fmt.Sprintf("%q\n", r.Value)
		}
	}
	key += fmt.Sprintf("%q %t", slices.Sorted(slices.Values(settings.HostVariables)), project.Exists(s.cli.Login))
	return &agentrunner.Sharing{Key: key, InFolder: len(ownSettings)+len(ownEnv) > 0}
}

// trustedFiles returns the settings and the .env files of a trusted project. Either can
// change the whole process.
func (s *survey) trustedFiles() (settings, env []string) {
	if !s.host.Options.TrustProject {
		return nil, nil
	}
	for _, dir := range project.Folders(s.host) {
		settings = append(settings, s.settingsFile(dir))
	}
	for _, dir := range project.Lineage(s.host.Options.Dir) {
		if !project.SameFolder(dir, s.cli.Home) {
			env = append(env, filepath.Join(dir, ".env"), filepath.Join(dir, s.cli.Folder, ".env"))
		}
	}
	isMissing := func(path string) bool { return !project.Exists(path) }
	return slices.DeleteFunc(settings, isMissing), slices.DeleteFunc(env, isMissing)
}

// unshared are the settings of both CLIs that tie a process to its folder.
var unshared = []string{"ide.enabled", "telemetry.outfile"}

// needsOwnProcess reports whether a file of settings turns on something that a process
// cannot keep apart for its conversations.
func (cli *CLI) needsOwnProcess(file string) bool {
	settings, _ := project.ReadSettings[map[string]any](file) // the CLI reports a file that is broken
	return slices.ContainsFunc(slices.Concat(unshared, cli.Unshared), func(key string) bool {
		var value any = settings
		for name := range strings.SplitSeq(key, ".") {
			section, _ := value.(map[string]any)
			value = section[name]
		}
		return isOn(value)
	})
}
