package cleancopy

import (
	"path/filepath"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/secret"
	"github.com/cordon-sandbox/cordon/internal/policy/gitconfig"
)

// gitCopies cleans the files that git reads as its global config, in its order.
// The variable replaces all of them, so the copy that has it holds them all.
func gitCopies(paths []string, variable string) []Copy {
	var copies []Copy
	all := ""
	for _, path := range paths {
		text, _ := ReadText(path)
		clean, found := cleanGit(text, filepath.Dir(path))
		all += clean
		if found {
			copies = append(copies, Copy{Path: path, Content: []byte(clean)})
		}
	}
	if len(copies) > 0 {
		last := &copies[len(copies)-1]
		last.Content, last.Variable = []byte(all), variable
	}
	return copies
}

// cleanGit makes includes absolute, from dir, since the copy may lie elsewhere.
func cleanGit(text, dir string) (string, bool) {
	entries, err := gitconfig.Parse([]byte(text))
	if err != nil {
		return "", suspicious(text)
	}
	var out strings.Builder
	found, previous := false, ""
	for _, line := range splitLines(text) {
		_, comment := cutComment(line)
		found = found || suspicious(comment)
	}
	for _, e := range entries {
		subsection := StripURLCredentials(e.Subsection)
		value, keep := cleanValue(e.Value)
		if !keep || secret.Name(e.Key) {
			found = true
			continue
		}
		found = found || value != e.Value || subsection != e.Subsection
		if e.Section == "" {
			continue // git can look up no such key
		}
		includes := e.Key == "path" && (e.Section == "include" || e.Section == "includeif")
		if includes && value != "" && !strings.ContainsAny(value[:1], "/~%") {
			value = dir + "/" + value
		}
		header := "[" + e.Section + "]\n"
		if subsection != "" {
			header = "[" + e.Section + " " + quoteGit(subsection) + "]\n"
		}
		if header != previous {
			out.WriteString(header)
		}
		previous = header
		out.WriteString("\t" + e.Key + " = " + quoteGit(value) + "\n")
	}
	return out.String(), found
}

func quoteGit(text string) string {
	text = strings.ReplaceAll(text, `\`, `\\`)
	text = strings.ReplaceAll(text, `"`, `\"`)
	return `"` + strings.ReplaceAll(text, "\n", `\n`) + `"`
}
