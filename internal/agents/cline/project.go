package cline

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/environ"
	"github.com/agentrunner/agentrunner/internal/paths"
	"github.com/agentrunner/agentrunner/internal/project"
)

// workspaceRoot returns the folder whose hooks, plugins and skills Cline loads. It
// asks Git as Cline does, since a repository's config can name any folder.
func workspaceRoot(h *agentrunner.Host) string {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	git := exec.CommandContext(ctx, "git", "-C", h.Options.Dir, "rev-parse", "--show-toplevel")
	git.Env = environ.Merge(git.Environ(), h.Options.Env)
	if out, err := git.Output(); err == nil {
		return cmp.Or(filepath.FromSlash(strings.TrimSpace(string(out))), h.Options.Dir)
	}
	return project.Root(h)
}

// distrust refuses an untrusted project with code, which no setting turns off.
func distrust(h *agentrunner.Host, root string) error {
	if h.Options.TrustProject {
		return nil
	}
	for _, dir := range slices.Compact([]string{root, h.Options.Dir}) {
		for _, name := range []string{".clinerules/hooks", ".cline/hooks", ".cline/plugins"} {
			folder := filepath.Join(dir, name)
			if isUsersOwn := filepath.Dir(folder) == paths.Real(ownFolder(h)); isUsersOwn || !project.IsFolder(folder) {
				continue
			}
			entries, err := project.ReadDir(folder)
			if err != nil {
				return unreadable(err)
			}
			for _, entry := range entries {
				if mayRun(entry.Name()) {
					return agentrunner.Errorf(agentrunner.ErrUnsupported,
						"cline cannot be kept from running %s: trust the project, or remove that", filepath.Join(folder, entry.Name()))
				}
			}
		}
	}
	return refuseLinkedText(h, root, h.Access())
}

func unreadable(err error) error {
	return agentrunner.Errorf(agentrunner.ErrUnsupported, "cannot tell what cline would load: %w", err)
}

func mayRun(name string) bool {
	return !strings.HasPrefix(name, ".") && !strings.EqualFold(name, "README.md")
}

// refuseLinkedText refuses a link by which Cline would send the model a file that
// the access level keeps from it.
func refuseLinkedText(h *agentrunner.Host, root string, level agentrunner.Access) error {
	if h.Options.TrustProject || level == agentrunner.AccessFull {
		return nil
	}
	files := ruleFiles(h.Options.Dir)
	for _, folder := range projectSkills {
		skills, err := project.FilesBelow(filepath.Join(root, folder), "skill.md")
		if err != nil {
			return unreadable(err)
		}
		files = append(files, skills...)
	}
	return project.RefuseLinks(h, "cline", files)
}

var projectSkills = []string{".clinerules/skills", ".cline/skills", ".claude/skills", ".agents/skills"}

// usersSkills returns the folders of the user's own skills.
func usersSkills(h *agentrunner.Host) []string {
	return []string{filepath.Join(ownFolder(h), "skills"), "~/.agents/skills"}
}

// ruleFiles returns the instructions that Cline takes from a folder.
func ruleFiles(dir string) (files []string) {
	candidates := []string{filepath.Join(dir, "AGENTS.md"), filepath.Join(dir, ".clinerules")}
	for _, name := range []string{".clinerules", ".cline/rules"} {
		entries, _ := project.ReadDir(filepath.Join(dir, name)) // Cline cannot read it either
		for _, entry := range entries {
			if slices.Contains([]string{".md", ".markdown", ".txt"}, strings.ToLower(filepath.Ext(entry.Name()))) {
				candidates = append(candidates, filepath.Join(dir, name, entry.Name()))
			}
		}
	}
	managed, _ := project.ReadDir(filepath.Join(dir, ".cline"))
	for _, entry := range managed {
		candidates = append(candidates, filepath.Join(dir, ".cline", entry.Name(), "rules.md"))
	}
	return slices.DeleteFunc(candidates, func(path string) bool { return !project.Exists(path) || project.IsFolder(path) })
}

// writeInstructions makes a rule of the host's instructions. The one folder of
// rules that a variable can add is that of a OneDrive.
func writeInstructions(h *agentrunner.Host) (env []string, err error) {
	text := h.Instructions()
	if text == "" {
		return nil, nil
	}
	// Of two rules with one name Cline keeps one, so a project must not guess this.
	rule := fmt.Sprintf("---\nname: Instructions %08x\n---\n%s", crc32.ChecksumIEEE([]byte(text)), text)
	inDrive := filepath.FromSlash("/Documents/Cline/Rules/host.md")
	path, err := h.WriteFile("drive"+inDrive, []byte(rule), false)

	// Take a variable that is free, or else the one that OneDrive repeats.
	variable := "OneDriveCommercial"
	if own := h.Getenv(variable); own != "" && (h.Getenv("OneDriveConsumer") == "" || own != h.Getenv("OneDrive")) {
		variable = "OneDriveConsumer"
	}
	return []string{variable + "=" + strings.TrimSuffix(path, inDrive)}, err
}
