//go:build unix

package lxc

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

// instance is the part of the daemon's description that matters here, with the profiles applied.
type instance struct {
	Type   string `json:"type"`
	Status string `json:"status"`
	Config struct {
		IDMap  string `json:"volatile.idmap.current"`
		RawLXC string `json:"raw.lxc"`
	} `json:"expanded_config"`
	Devices map[string]device `json:"expanded_devices"`
}

type device struct {
	Type     string `json:"type"`
	Source   string `json:"source,omitempty"`
	Path     string `json:"path,omitempty"`
	ReadOnly string `json:"readonly,omitempty"`
	Required string `json:"required,omitempty"`
	Shift    string `json:"shift,omitempty"`
	// Bind is the side on which a proxy listens.
	Bind string `json:"bind,omitempty"`
}

const rawLXC = "raw.lxc"

// networkDevice names something by which the container can connect outwards, if it has any.
func (i instance) networkDevice() string {
	for _, name := range slices.Sorted(maps.Keys(i.Devices)) {
		d := i.Devices[name]
		if d.Type == "nic" || d.Type == "infiniband" || d.Type == "proxy" && d.Bind != "" && d.Bind != "host" {
			return name
		}
	}
	raw := strings.ToLower(i.Config.RawLXC)
	if strings.Contains(raw, "lxc.net") || strings.Contains(raw, "lxc.namespace") {
		return rawLXC
	}
	return ""
}

func (i instance) devicesNamed(prefix string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(i.Devices)), func(name string) bool {
		return !strings.HasPrefix(name, prefix)
	})
}

// root returns the host's ids for the container's root. They are 0 where nothing is mapped.
func (i instance) root() (uid, gid int) {
	var ranges []struct {
		Isuid, Isgid bool
		Hostid, Nsid int
	}
	_ = json.Unmarshal([]byte(i.Config.IDMap), &ranges)
	for _, r := range ranges {
		if r.Nsid == 0 && r.Isuid {
			uid = r.Hostid
		}
		if r.Nsid == 0 && r.Isgid {
			gid = r.Hostid
		}
	}
	return uid, gid
}

// check refuses a container that cannot hold this sandbox now.
func (t tier) check(found instance) error {
	cli, name := t.command(), t.container
	refuse := func(why, fix string) error { return hint.Wrap(errors.New("the container "+name+" "+why), fix) }
	network, others := found.networkDevice(), found.attached()
	rootUID, rootGID := found.root()
	switch uid, gid := os.Geteuid(), os.Getegid(); {
	case found.Type != "container":
		return refuse("is a virtual machine", "name a container with --image")
	case found.Status != "Running":
		return refuse("is "+strings.ToLower(found.Status), "start it: "+cli+" start "+name)
	case rootUID == 0:
		return refuse("has the host's root for its own, so it is no boundary",
			fmt.Sprintf("unset security.privileged, and any raw.idmap of the host's root, then run: %s restart %s",
				cli, name))
	case uid != 0 && (rootUID != uid || rootGID != gid):
		return refuse("does not map its root to you, so the files that it makes would not be yours", fmt.Sprintf(`run:
  echo root:%[1]d:1 | sudo tee -a /etc/subuid
  echo root:%[2]d:1 | sudo tee -a /etc/subgid
  printf 'uid %[1]d 0\ngid %[2]d 0\n' | %[3]s config set %[4]s raw.idmap -
  %[3]s restart %[4]s
restart the daemon after the first two, which LXD's snap does not need`, uid, gid, cli, name))
	case network != "" && !t.direct:
		removal := t.removal([]string{network}) +
			", or for a profile's: " + cli + " config device add " + name + " " + network + " none"
		if network == rawLXC {
			removal = cli + " config unset " + name + " " + rawLXC
		}
		why := "has a network of its own (" + network +
			"), so --net " + string(t.settings.EffectiveNet()) + " cannot be enforced"
		return refuse(why, "use --net open, or take that away: "+removal)
	case len(others) > 0:
		return hint.Wrap(t.inUse(), "if none is running, remove what it left: "+t.removal(others))
	}
	return nil
}

// attached lists the devices of any sandbox.
func (i instance) attached() []string {
	return slices.DeleteFunc(i.devicesNamed(""), func(name string) bool {
		return !paths.Within(i.Devices[name].Path, wire.Dock)
	})
}
