//go:build unix

package kube

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cordon-sandbox/cordon/internal/backend/engine"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/files/mirror"
	"github.com/cordon-sandbox/cordon/internal/guest"
	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

const (
	guestFolder = "/.cordon"
	guestPath   = guestFolder + "/" + guest.StdioName
	// The container's name.
	sandboxContainer = "sandbox"

	// awaitGuest is the pod's first process, which ends unless a guest comes.
	awaitGuest = `sleep 600 & trap 'kill -9 $!; wait; exec ` + guestPath + " " + wire.AnchorArgument + `' USR1; wait`
	// receiveGuest takes $0 bytes from the exec stream, and runs them with the arguments.
	receiveGuest = `head -c "$0" > ` + guestPath + " && chmod 500 " + guestPath +
		" && exec " + guestPath + " " + wire.PodArgument + ` "$@"`
	// makePlaces makes each folder, and each file, that is named with its kind.
	makePlaces = `for place; do case $place in *folder) mkdir $place;; *) : > $place;; esac; done`

	// longestLife ends a pod that nothing else has.
	longestLife = 24 * time.Hour
	// standInUser is for root, which a restricted pod cannot be.
	standInUser = 65532
)

// pod holds no variable and no secret: those go by the stream.
func (t tier) pod(sandbox string, setup *wire.Setup, roots []mirror.Root) pod {
	p, s := setup.Policy, t.settings
	life := longestLife
	if s.Timeout > 0 && !setup.Kept {
		// Copying in and out takes time too.
		life = s.Timeout + time.Hour
	}
	main := podContainer{
		Name: sandboxContainer, Image: t.image(), Command: []string{"sh", "-c", awaitGuest}, WorkingDir: "/",
		Resources:       resources{limitsOf(p.Limits)},
		SecurityContext: containerSecurity{Capabilities: capabilities{[]string{"ALL"}}},
	}
	made := pod{APIVersion: "v1", Kind: "Pod", Metadata: metadata{
		Name:        engine.UniqueName(),
		Labels:      map[string]string{"app.kubernetes.io/managed-by": "cordon", "cordon.sandbox": labelValue(sandbox)},
		Annotations: map[string]string{},
	}, Spec: podSpec{
		RestartPolicy: "Never", RuntimeClassName: s.RuntimeClass, ActiveDeadlineSeconds: int64(life.Seconds()),
		SecurityContext: podSecurity{RunAsNonRoot: true, SeccompProfile: seccompProfile{"RuntimeDefault"}},
	}}
	preparer := main
	preparer.Name, preparer.Command = "places", []string{"sh", "-ec", makePlaces, "sh"}
	isMounted := func(path string) bool {
		return slices.ContainsFunc(main.VolumeMounts, func(m volumeMount) bool {
			return paths.Within(path, m.MountPath)
		})
	}
	own := []string{guestFolder, "/tmp", p.Home}
	for _, root := range roots {
		if above := filepath.Dir(root.To); isEmptyInImages(above) {
			own = append(own, above)
		}
	}
	for _, folder := range own {
		if name := "own-" + strconv.Itoa(len(main.VolumeMounts)); folder != "/" && !isMounted(folder) {
			made.Spec.Volumes = append(made.Spec.Volumes, volume{Name: name, EmptyDir: &struct{}{}})
			main.VolumeMounts = append(main.VolumeMounts, volumeMount{Name: name, MountPath: folder})
		}
	}
	// The top of a volume is root's, and git distrusts a workspace that is
	// somebody else's. So for the rest, another container first makes a place in one.
	const places = "places"
	for i, root := range roots {
		place := strconv.Itoa(i) + map[bool]string{true: "-folder", false: "-file"}[root.Folder]
		if !isMounted(root.To) {
			preparer.Command = append(preparer.Command, "/"+places+"/"+place)
			main.VolumeMounts = append(main.VolumeMounts, volumeMount{Name: places, MountPath: root.To, SubPath: place})
			preparer.VolumeMounts = []volumeMount{{Name: places, MountPath: "/" + places}}
		}
	}
	if preparer.VolumeMounts != nil {
		made.Spec.Volumes = append(made.Spec.Volumes, volume{Name: places, EmptyDir: &struct{}{}})
		made.Spec.InitContainers = []podContainer{preparer}
	}
	if !s.ImageUser {
		user, group := cmp.Or(os.Geteuid(), standInUser), cmp.Or(os.Getegid(), standInUser)
		made.Spec.SecurityContext.RunAsUser, made.Spec.SecurityContext.RunAsGroup = user, group
		if !isMounted("/etc/passwd") {
			made.showText(&main, "/etc/passwd", engine.Accounts(user, group, t.host.Env, p.Home))
		}
	}
	made.Spec.Containers = []podContainer{main}
	return made
}

// isEmptyInImages reports whether a volume at folder would hide nothing.
func isEmptyInImages(folder string) bool {
	tops := strings.Fields("/var/tmp /mnt /media /Users /Volumes /private")
	return slices.ContainsFunc(tops, func(top string) bool { return paths.Within(folder, top) })
}

// labelValue fits a sandbox's name to the rules for a label.
func labelValue(name string) string { return strings.TrimRight(name[:min(len(name), 63)], "._-") }

// showText mounts an annotation, which takes no further object and no further right.
func (p *pod) showText(in *podContainer, path, text string) {
	const name, key = "accounts", "cordon/accounts"
	p.Metadata.Annotations[key] = text
	item := downwardItem{name, fieldRef{fmt.Sprintf("metadata.annotations['%s']", key)}}
	p.Spec.Volumes = append(p.Spec.Volumes, volume{Name: name, DownwardAPI: &downwardAPI{[]downwardItem{item}}})
	in.VolumeMounts = append(in.VolumeMounts, volumeMount{Name: name, MountPath: path, SubPath: name})
}

// limitsOf leaves room for the guest, whose watchdog can then say which limit was hit.
func limitsOf(limits policy.Limits) (q quantities) {
	const guestMemory = 128 << 20
	if limits.Memory > 0 {
		q.Memory = strconv.FormatInt(limits.Memory+guestMemory, 10)
	}
	if limits.CPUs > 0 {
		q.CPU = fmt.Sprintf("%.0fm", math.Ceil(limits.CPUs*1000))
	}
	return q
}
