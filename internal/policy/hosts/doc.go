// Package hosts parses and matches the rules of a network allow-list.
package hosts
