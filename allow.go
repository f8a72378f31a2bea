//go:build unix

package cordon

import (
	"errors"
	"slices"

	"github.com/cordon-sandbox/cordon/internal/ask/audit"
	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/core/kept"
	"github.com/cordon-sandbox/cordon/internal/plan/config"
	"github.com/cordon-sandbox/cordon/internal/policy"
)

// Widening is what Allow adds, with the meaning that Options gives it.
type Widening struct{ Read, Write, AllowHosts []string }

// Allow widens the sandbox for every command in it, now and after a restart.
func (s *Sandbox) Allow(more Widening) error {
	return s.managed(func() error {
		settings := &s.record.Settings
		given, err := config.Check(config.Settings{Read: more.Read, Write: more.Write, AllowHosts: more.AllowHosts}, settings.Workspace, s.host)
		if err != nil {
			return err
		}
		if len(given.AllowHosts) > 0 && settings.EffectiveNet() == policy.NetOff {
			return hint.Wrap(errors.New("the sandbox's network is off"), "make it again with --net allowlist")
		}
		if len(given.Write) > 0 && settings.NoWatch {
			return hint.Wrap(errors.New("a sandbox without the watch cannot be given more to write"), "make it again with --write")
		}
		for _, path := range slices.Concat(given.Read, given.Write) {
			rule := policy.Rule{Path: paths.Real(path), Writable: slices.Contains(given.Write, path), Source: policy.User, Origin: "cordon allow"}
			if rule.Writable && worksOnCopies(settings) && !paths.Within(rule.Path, settings.Workspace) {
				return hint.Wrap(errors.New("changes to "+path+" could not come back from a pod: only the workspace's do"), "allow it with --read")
			}
			if config.LeadsOut(path, settings.Workspace) {
				rule.Source = policy.Answer
			}
			s.record.Rules = append(slices.DeleteFunc(s.record.Rules, func(r policy.Rule) bool {
				// A later grant on one path never takes an earlier one's writing away.
				rule.Writable = rule.Writable || r.Path == rule.Path && r.Writable
				return r.Path == rule.Path
			}), rule)
		}
		s.record.Hosts = append(s.record.Hosts, given.AllowHosts...)
		if err := s.audit(audit.Record{Kind: audit.KindPolicy, By: "cordon allow",
			Policy: &audit.Policy{Read: given.Read, Write: given.Write, Hosts: given.AllowHosts}}); err != nil {
			return err
		}
		if err := s.home.Save(s.record); err != nil || !s.home.Running() {
			return err
		}
		if r, err := s.request(); err == nil && len(given.Read)+len(given.Write) > 0 {
			if can := r.tiers[0].Describe().Capabilities; !can.HostFiles {
				s.warn("this backend takes its mounts at the start, so a path outside them shows after: cordon stop " + s.home.Name)
			} else if !can.Watch {
				s.warn("this backend takes its file rules at the start, so this holds after: cordon stop " + s.home.Name)
			}
		}
		line, err := s.home.Request(kept.Reload)
		if err != nil {
			return errors.Join(s.errBusy(), err)
		}
		return line.Close()
	})
}

func (s *Sandbox) audit(record audit.Record) error {
	log, err := audit.Open(s.host.AuditDir(), nil)
	if err != nil {
		return err
	}
	record.Sandbox = s.home.Name
	return log.Append(record)
}
