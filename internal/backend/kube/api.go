//go:build unix

package kube

// The part of the API that Cordon uses. A field with no omitempty is sent even
// when it is zero, since the default is the wider choice.

type pod struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Metadata   metadata `json:"metadata"`
	Spec       podSpec  `json:"spec"`
}

type metadata struct {
	Name        string            `json:"name"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

type podSpec struct {
	RestartPolicy                 string         `json:"restartPolicy"`
	RuntimeClassName              string         `json:"runtimeClassName,omitempty"`
	ActiveDeadlineSeconds         int64          `json:"activeDeadlineSeconds"`
	TerminationGracePeriodSeconds int64          `json:"terminationGracePeriodSeconds"`
	AutomountServiceAccountToken  bool           `json:"automountServiceAccountToken"`
	EnableServiceLinks            bool           `json:"enableServiceLinks"`
	SecurityContext               podSecurity    `json:"securityContext"`
	Volumes                       []volume       `json:"volumes"`
	InitContainers                []podContainer `json:"initContainers,omitempty"`
	Containers                    []podContainer `json:"containers"`
}

type podSecurity struct {
	RunAsNonRoot   bool           `json:"runAsNonRoot"`
	RunAsUser      int            `json:"runAsUser,omitempty"`
	RunAsGroup     int            `json:"runAsGroup,omitempty"`
	SeccompProfile seccompProfile `json:"seccompProfile"`
}

type seccompProfile struct {
	Type string `json:"type"`
}

type volume struct {
	Name        string       `json:"name"`
	EmptyDir    *struct{}    `json:"emptyDir,omitempty"`
	DownwardAPI *downwardAPI `json:"downwardAPI,omitempty"`
}

type downwardAPI struct {
	Items []downwardItem `json:"items"`
}

type downwardItem struct {
	Path     string   `json:"path"`
	FieldRef fieldRef `json:"fieldRef"`
}

type fieldRef struct {
	FieldPath string `json:"fieldPath"`
}

type podContainer struct {
	Name            string            `json:"name"`
	Image           string            `json:"image"`
	Command         []string          `json:"command"`
	WorkingDir      string            `json:"workingDir"`
	Resources       resources         `json:"resources"`
	SecurityContext containerSecurity `json:"securityContext"`
	VolumeMounts    []volumeMount     `json:"volumeMounts"`
}

type resources struct {
	Limits quantities `json:"limits"`
}

type quantities struct {
	Memory string `json:"memory,omitempty"`
	CPU    string `json:"cpu,omitempty"`
}

type containerSecurity struct {
	AllowPrivilegeEscalation bool         `json:"allowPrivilegeEscalation"`
	Capabilities             capabilities `json:"capabilities"`
}

type capabilities struct {
	Drop []string `json:"drop"`
}

type volumeMount struct {
	Name      string `json:"name"`
	MountPath string `json:"mountPath"`
	SubPath   string `json:"subPath,omitempty"`
}
