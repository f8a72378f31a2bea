//go:build unix

package batch

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/plan/config"
)

func (job *Job) set(key string, value json.RawMessage) error {
	set, known := map[string]func(json.RawMessage) error{
		"name": job.setName, "command": job.setCommand, "env": job.setEnv, "timeout": job.setTimeout,
	}[key]
	switch {
	case !known:
		return fmt.Errorf("%q is not one of name, command, env and timeout", key)
	case string(value) == "null":
		return nil
	}
	return set(value)
}

// scalar returns a string, or a number or truth value as it is written.
func scalar(value json.RawMessage) (text string, ok bool) {
	if value[0] == '"' {
		err := json.Unmarshal(value, &text)
		return text, err == nil
	}
	return string(value), !strings.ContainsRune("[{n", rune(value[0]))
}

func scalars(value json.RawMessage) (texts []string, ok bool) {
	var items []json.RawMessage
	if json.Unmarshal(value, &items) != nil {
		return nil, false
	}
	for _, item := range items {
		text, ok := scalar(item)
		if !ok {
			return nil, false
		}
		texts = append(texts, text)
	}
	return texts, true
}

func (job *Job) setName(value json.RawMessage) error {
	name, ok := scalar(value)
	if job.Name = strings.TrimSpace(name); !ok {
		return errors.New("name must be a string")
	}
	return nil
}

func (job *Job) setCommand(value json.RawMessage) error {
	if line, _ := scalar(value); value[0] == '"' {
		if strings.TrimSpace(line) != "" {
			job.Args = []string{"/bin/sh", "-c", "--", line}
		}
		return nil
	}
	var ok bool
	if job.Args, ok = scalars(value); !ok {
		return errors.New("command must be a list of arguments, or a shell line")
	}
	return nil
}

func (job *Job) setEnv(value json.RawMessage) error {
	add := func(name, variable string) error {
		if name == "" || strings.ContainsAny(name, "= \t\n") {
			return fmt.Errorf("env: %q is not a variable's name", name)
		}
		job.Env = append(job.Env, variable)
		return nil
	}
	if variables, isList := scalars(value); isList {
		for _, variable := range variables {
			name, _, _ := strings.Cut(variable, "=")
			if err := add(name, variable); err != nil {
				return err
			}
		}
		return nil
	}
	return eachMember(value, "env", func(name string, value json.RawMessage) error {
		text, ok := scalar(value)
		if name = strings.TrimSpace(name); !ok {
			return fmt.Errorf("env: the value of %q must be a string", name)
		}
		return add(name, name+"="+text)
	})
}

// setTimeout reads what the flag does.
func (job *Job) setTimeout(value json.RawMessage) error {
	var settings config.Settings
	text, _ := scalar(value)
	keys := config.Keys()
	timeout := keys[slices.IndexFunc(keys, func(k config.Key) bool { return k.Name == "timeout" })]
	if timeout.Set(&settings, text) != nil {
		return fmt.Errorf("timeout: %q is not a length of time, like 90s or 10m", text)
	}
	job.Timeout = settings.Timeout
	return nil
}
