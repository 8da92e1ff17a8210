package codex

import (
	"os"
	"path/filepath"
	"strings"
)

// targets has the npm package and the Rust target of each platform's binary.
var targets = map[string]struct{ pkg, triple string }{
	"linux/amd64":   {"codex-linux-x64", "x86_64-unknown-linux-musl"},
	"linux/arm64":   {"codex-linux-arm64", "aarch64-unknown-linux-musl"},
	"darwin/amd64":  {"codex-darwin-x64", "x86_64-apple-darwin"},
	"darwin/arm64":  {"codex-darwin-arm64", "aarch64-apple-darwin"},
	"windows/amd64": {"codex-win32-x64", "x86_64-pc-windows-msvc"},
	"windows/arm64": {"codex-win32-arm64", "aarch64-pc-windows-msvc"},
}

// nativeBinary returns the program that npm's launcher at path would start, or
// "" if path is anything else. The launcher only finds that program, and
// starting Node for it takes longer than Codex's own start.
func nativeBinary(path, goos, goarch string) string {
	target, known := targets[goos+"/"+goarch]
	script, name := path, "codex"
	if goos == "windows" {
		name += ".exe"
		if strings.EqualFold(filepath.Ext(path), ".cmd") {
			script = filepath.Join(filepath.Dir(path), "node_modules", "@openai", "codex", "bin", "codex.js")
		}
	}
	script, err := filepath.EvalSymlinks(script)
	if err != nil || !known || !strings.HasSuffix(filepath.ToSlash(script), "/@openai/codex/bin/codex.js") {
		return ""
	}
	root := filepath.Dir(filepath.Dir(script))
	for _, pkg := range []string{
		filepath.Join(root, "node_modules", "@openai", target.pkg),
		filepath.Join(filepath.Dir(root), target.pkg),
		root,
	} {
		binary := filepath.Join(pkg, "vendor", target.triple, "bin", name)
		if info, err := os.Stat(binary); err == nil && info.Mode().IsRegular() {
			return binary
		}
	}
	return ""
}
