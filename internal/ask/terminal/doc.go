// Package terminal connects the user's terminal to a command's, and asks questions on it.
package terminal
