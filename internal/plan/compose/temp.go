//go:build unix

package compose

import (
	"path/filepath"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/policy"
)

// javaVariable holds options for every JVM. Each then says so on stderr, so it is set only where there are no mounts.
const javaVariable = "JAVA_TOOL_OPTIONS"

// hasNoMounts reports whether commands see the host's files as they are, so that only variables can redirect a tool.
func (p *Plan) hasNoMounts() bool {
	can := p.Backend.Capabilities
	return can.HostFiles && !can.RemapMounts
}

// moveToolTemps is for the tools that ignore TMPDIR and use /tmp. A folder of the user's stays if it can be written.
func (p *Plan) moveToolTemps(values map[string]string, dir string) {
	temp := p.Setup.Temp
	writable := func(folder string) bool {
		probe := policy.Target{Path: paths.Child(paths.Real(paths.Absolute(folder, dir, p.Policy.Home)), "temp")}
		return folder != "" && p.Policy.MayWrite(probe, policy.NoRepositories{}).Allowed()
	}
	if prefix := values["TMPPREFIX"]; prefix == "" || !writable(filepath.Dir(prefix)) {
		values["TMPPREFIX"] = filepath.Join(temp, "zsh")
	}
	// With no deputy, a socket can be made only in the temp folder.
	if !p.Policy.Watch || !writable(values["TMUX_TMPDIR"]) {
		values["TMUX_TMPDIR"] = temp
	}

	const option = "-Djava.io.tmpdir="
	chosen := ""
	if at := strings.LastIndex(values[javaVariable], option); at >= 0 {
		chosen, _, _ = strings.Cut(values[javaVariable][at+len(option):], " ")
	}
	if !writable(strings.Trim(chosen, `"'`)) {
		values[javaVariable] += " " + option + quoteForJava(temp)
	}
	// No property moves the JVM's own counters out of /tmp.
	addJavaOptions(values, "-XX:+PerfDisableSharedMem")
}

// addJavaOptions puts options before the user's own, since the last one wins.
func addJavaOptions(values map[string]string, options ...string) {
	values[javaVariable] = strings.TrimSpace(strings.Join(options, " ") + " " + strings.TrimSpace(values[javaVariable]))
}

func quoteForJava(word string) string {
	if !strings.ContainsAny(word, " \t\n\"'") {
		return word
	}
	return `"` + strings.ReplaceAll(word, `"`, `"'"'"`) + `"`
}
