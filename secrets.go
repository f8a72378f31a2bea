//go:build unix

package cordon

import (
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/environ"
	"github.com/cordon-sandbox/cordon/internal/net/broker"
	"github.com/cordon-sandbox/cordon/internal/plan/compose"
	"github.com/cordon-sandbox/cordon/internal/policy/netrules"
)

// hostEnv is the environment of what Cordon runs outside the sandbox.
func (r *run) hostEnv() []string {
	return environ.Env(r.cmd.environ()).With("PATH=" + strings.Join(r.host.Env.SearchOutside(r.settings.Workspace), ":"))
}

// loadSecrets fetches the value of each brokered secret, once for the whole run.
func (r *run) loadSecrets() error {
	r.secrets = map[string]string{}
	for _, text := range r.settings.Secrets {
		secret, err := netrules.ParseSecret(text)
		if name := secret.Name; err == nil && r.secrets[name] == "" {
			file, command := compose.SecretSetting(r.settings.SecretFiles, name), compose.SecretSetting(r.settings.SecretCommands, name)
			r.secrets[name], err = broker.LoadValue(r.cmd.ctx, name, file, command, r.hostEnv())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// withoutSecrets drops each variable that holds a brokered value under any name.
func (r *run) withoutSecrets(env []string) []string {
	return slices.DeleteFunc(env, func(variable string) bool {
		_, held, _ := strings.Cut(variable, "=")
		for _, value := range r.secrets {
			if held == value || len(value) >= compose.ShortestSecret && strings.Contains(held, value) {
				return true
			}
		}
		return false
	})
}

// unloggable lists the values that must not reach the audit log.
func (r *run) unloggable() []string {
	values := compose.SecretValues(slices.Concat(r.cmd.environ(), r.settings.Env))
	for _, value := range r.secrets {
		values = append(values, value)
	}
	return slices.DeleteFunc(values, func(value string) bool { return len(value) < compose.ShortestSecret })
}
