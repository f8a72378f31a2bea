package toolgate

import (
	"slices"
	"strings"
)

// geminiTools holds Gemini CLI's own tools, as canonical spells them.
const geminiTools = `activateskill askuser codebaseinvestigator completetask enterplanmode exitplanmode getinternaldocs glob
	googlewebsearch grepsearch invokeagent listbackgroundprocesses listdirectory listmcpresources readbackgroundoutput readfile
	readmanyfiles readmcpresource replace runshellcommand savememory trackeradddependency trackercreatetask trackergettask
	trackerlisttasks trackerupdatetask trackervisualize updatetopic webfetch writefile writetodos`

// KnownTool reports whether name is one of Gemini CLI's own tools, in any spelling.
func KnownTool(name string) bool {
	return among(canonical(name), geminiTools)
}

func among(word, list string) bool { return slices.Contains(strings.Fields(list), word) }

// fold makes WriteFile and write_file the same.
func fold(name string) string {
	return strings.ReplaceAll(strings.ToLower(name), "_", "")
}

// canonical is the same for a tool's name, its class in Gemini CLI, and its older names.
func canonical(name string) string {
	name = fold(strings.TrimSpace(name))
	short := strings.TrimSuffix(name, "tool")
	switch short {
	case "shell":
		return "runshellcommand"
	case "edit", "smartedit":
		return "replace"
	case "ls", "readfolder":
		return "listdirectory"
	case "grep", "ripgrep", "searchfilecontent", "searchtext":
		return "grepsearch"
	case "findfiles":
		return "glob"
	case "websearch", "googlesearch":
		return "googlewebsearch"
	case "memory":
		return "savememory"
	case "agent":
		return "invokeagent"
	}
	if among(short, geminiTools) {
		return short
	}
	return name
}

// isShell reports whether a tool runs a command, also under the prefix of an MCP server.
func isShell(name string) bool {
	name = canonical(name)
	return strings.HasSuffix(name, "runshellcommand") || among(name, "bash execcommand shellcommand localshell container.exec monitor")
}
