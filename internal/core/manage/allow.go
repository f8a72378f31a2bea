//go:build unix

package manage

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/cordon-sandbox/cordon/internal/ask/audit"
	"github.com/cordon-sandbox/cordon/internal/backend/registry"
	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/core/kept"
	"github.com/cordon-sandbox/cordon/internal/plan/config"
	"github.com/cordon-sandbox/cordon/internal/policy"
)

// Widening is what Allow adds, with the meaning that Options gives it.
type Widening struct{ Read, Write, AllowHosts []string }

// Allow widens the sandbox for every command in it, now and after a restart.
func (s Sandbox) Allow(ctx context.Context, more Widening) error {
	return s.managed(ctx, func(h *held) error {
		workspace := h.record.Settings.Workspace
		asked := config.Settings{Read: more.Read, Write: more.Write, AllowHosts: more.AllowHosts}
		given, err := config.Check(asked, cmp.Or(h.Host.Dir, workspace), workspace, h.Host)
		if err != nil {
			return err
		}
		if err := h.widenRecord(given); err != nil {
			return err
		}
		log, err := audit.Open(h.ctx, h.Host.AuditDir(), nil)
		if err == nil {
			err = log.Append(audit.Record{Kind: audit.KindPolicy, Sandbox: h.Home.Name, By: "cordon allow",
				Policy: &audit.Policy{Read: given.Read, Write: given.Write, Hosts: given.AllowHosts}})
		}
		if err == nil {
			err = h.Home.Save(h.record)
		}
		if err != nil || !h.running {
			return err
		}
		if len(given.Read)+len(given.Write) > 0 {
			h.warnIfFilesAreFixed()
		}
		line, err := h.request(kept.Reload)
		if err != nil {
			return err
		}
		return line.Close()
	})
}

func (h *held) widenRecord(given config.Settings) error {
	settings := &h.record.Settings.Settings
	if len(given.AllowHosts) > 0 && settings.EffectiveNet() == policy.NetOff {
		return hint.Wrap(errors.New("the sandbox's network is off"), "make it again with --net allowlist")
	}
	if len(given.Write) > 0 && settings.NoWatch {
		return hint.Wrap(errors.New("a sandbox that was made with --no-watch cannot be given more to write"),
			"make it again with --write")
	}
	for _, path := range slices.Concat(given.Read, given.Write) {
		rule := policy.Rule{
			Path: paths.Real(path), Writable: slices.Contains(given.Write, path),
			Source: policy.User, Origin: "cordon allow",
		}
		if rule.Writable && registry.WorksOnCopies(settings) && !paths.Within(rule.Path, settings.Workspace) {
			return hint.Wrap(errors.New("changes to "+path+" could not come back from a pod: only the workspace's do"),
				"allow it with --read")
		}
		if config.LeadsOut(path, settings.Workspace) {
			rule.Source = policy.Answer
		}
		samePath := func(r policy.Rule) bool { return r.Path == rule.Path }
		if earlier := slices.IndexFunc(h.record.Rules, samePath); earlier >= 0 {
			// A later grant on one path never takes an earlier one's writing away.
			rule.Writable = rule.Writable || h.record.Rules[earlier].Writable
			h.record.Rules = slices.Delete(h.record.Rules, earlier, earlier+1)
		}
		h.record.Rules = append(h.record.Rules, rule)
	}
	h.record.Hosts = append(h.record.Hosts, given.AllowHosts...)
	return nil
}

func (h *held) warnIfFilesAreFixed() {
	plan, err := h.plan()
	if err != nil {
		return
	}
	if can := plan.Backend().Describe().Capabilities; !can.HostFiles {
		h.warn("this backend takes its mounts at the start, so a path outside them shows after: " +
			"cordon stop " + h.Home.Name)
	} else if !can.Watch {
		h.warn("this backend takes its file rules at the start, so this holds after: cordon stop " + h.Home.Name)
	}
}
