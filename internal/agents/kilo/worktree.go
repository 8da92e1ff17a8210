package kilo

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/agentrunner/agentrunner"
	"github.com/agentrunner/agentrunner/internal/paths"
	"github.com/agentrunner/agentrunner/internal/project"
)

// OtherFolders knows that in a linked worktree Kilo also takes the hidden folders
// of the main one.
func (extras) OtherFolders(h *agentrunner.Host) (folders []string) {
	root := project.Root(h)
	git := filepath.Join(root, ".git")
	if linked := pathIn(git, "gitdir: "); linked != "" {
		git = linked
	}
	main := pathIn(filepath.Join(git, "commondir"), "")
	if main == "" {
		return nil
	}
	if filepath.Base(main) == ".git" {
		main = filepath.Dir(main)
	}
	for _, folder := range project.Lineage(h.Options.Dir) {
		if relative, inside := paths.Below(root, folder); inside {
			folders = append(folders, filepath.Join(main, filepath.Join(relative...)))
		}
	}
	return folders
}

// pathIn returns the real path that one of Git's files holds, or "" with no such file.
func pathIn(file, prefix string) string {
	text, ok := project.ReadFile(file)
	if !ok {
		return ""
	}
	path := strings.TrimRight(strings.TrimPrefix(string(text), prefix), "\r\n")
	if !filepath.IsAbs(path) {
		path = filepath.Dir(file) + string(filepath.Separator) + path
	}
	return paths.Real(path)
}

// CheckWorktree knows that a project's rules, skills and instructions can include
// any file of Kilo's worktree. That may be the home folder, if it is kept in Git.
func (extras) CheckWorktree(root, worktree string) error {
	hasNoRepository := worktree == "" || worktree == filepath.Dir(worktree)
	if paths.Within(root, worktree) || hasNoRepository {
		return nil
	}
	texts, err := project.FilesBelow(root, ".md")
	if err != nil {
		return err
	}
	rules := project.Glob(root, ".kilocoderules*")
	for _, folder := range hiddenFolders() {
		rules = append(rules, project.Glob(root, folder+"/rules*/*.md")...)
	}
	for _, file := range rules {
		if !paths.Within(root, file) {
			return fmt.Errorf("%s leads out of the project", file)
		}
	}
	for _, file := range append(texts, rules...) {
		if text, ok := project.ReadFile(file); !ok || bytes.Contains(text, []byte("{file:")) {
			return fmt.Errorf("%s could include any file of %s with {file:...}", file, worktree)
		}
	}
	return nil
}
