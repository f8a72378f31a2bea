package audit

import "strings"

// tokenPrefixes start the keys of well-known services.
var tokenPrefixes = [...]string{
	"ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "sk-", "sk_live_", "sk_test_", "rk_live_",
	"xoxa-", "xoxb-", "xoxp-", "xoxr-", "xoxs-", "xapp-", "AKIA", "ASIA", "AIza", "GOCSPX-", "dop_v1_", "dckr_pat_",
}

// weakPrefixes also start ordinary names, such as npm_config_registry.
var weakPrefixes = [...]string{"npm_", "hf_", "pypi-"}

func isToken(word string) bool {
	if len(word) < 20 {
		return false
	}
	for _, prefix := range tokenPrefixes {
		if strings.HasPrefix(word, prefix) {
			return true
		}
	}
	for _, prefix := range weakPrefixes {
		if rest, found := strings.CutPrefix(word, prefix); found {
			return len(rest) >= 30 && !strings.ContainsAny(rest[:20], "_-")
		}
	}
	return false
}

// isSecretName reports whether a variable, flag or header so named holds a secret.
func isSecretName(name string) bool {
	secret := false
	parts := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r == '_' || r == '-' })
	for i, part := range parts {
		switch part {
		case "no":
			if i == 0 {
				return false
			}
		case "file", "path", "dir", "stdin", "sock", "name", "type", "helper":
			// These say where a secret is, not what.
			secret = false
		case "auth", "pass", "pat", "sig", "signature", "cookie", "authorization", "credential", "credentials":
			secret = true
		case "key", "pwd":
			secret = secret || i > 0
		}
		for _, ending := range [...]string{"token", "secret", "password", "passwd", "passphrase", "apikey", "accesskey", "secretkey", "privatekey"} {
			secret = secret || strings.HasSuffix(part, ending)
		}
	}
	return secret
}

func isLoginFlag(word string) bool { return word == "-u" || word == "--user" || word == "--proxy-user" }
