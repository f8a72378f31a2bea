// Package agents holds the black-box tests with the real Gemini CLI, Claude
// Code and Codex. Only the model's API is a stand-in, on loopback.
//
// `.ci/install PREFIX` installs the agents; put PREFIX/bin on PATH.
package agents
