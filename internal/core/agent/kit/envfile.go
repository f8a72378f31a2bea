//go:build unix

package kit

import (
	"os"
	"path/filepath"

	"github.com/cordon-sandbox/cordon/internal/plan/config"
	"github.com/cordon-sandbox/cordon/internal/plan/gemini"
)

func (s *Session) envFilePath() string { return filepath.Join(s.Origin, s.Kit.Home.EnvFile) }

// readEnvFile reads the file in which the agent would find its key and base URL.
func (s *Session) readEnvFile() error {
	real, trusted := s.follow(s.envFilePath())
	// That name also serves for virtualenvs and password managers' pipes.
	if info, _ := os.Stat(real); s.Kit.Home.EnvFile == "" || !trusted || info == nil || !info.Mode().IsRegular() {
		return nil
	}
	content, err := readText(s.envFilePath(), config.MaxFileSize)
	s.envFile = string(content)
	return err
}

func (s *Session) inEnvFile(variable string) string {
	value, _ := gemini.DotenvValue(s.envFile, variable)
	return value
}
