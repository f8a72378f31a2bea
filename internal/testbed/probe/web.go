//go:build unix

package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
)

func init() {
	operations["get"] = get
	operations["raw"] = raw
	operations["serve"] = serve
}

// get prints the body at a URL, as an ordinary Go client. A second argument is a bearer token.
func get(a []string) error {
	request, err := http.NewRequest(http.MethodGet, a[0], nil)
	if err != nil {
		return err
	}
	if len(a) > 1 {
		request.Header.Set("Authorization", "Bearer "+a[1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	_, err = io.Copy(os.Stdout, response.Body)
	return err
}

// raw sends its input to HOST:PORT and prints the reply. It knows of no proxy.
func raw(a []string) error {
	conn, err := net.Dial("tcp", a[0])
	if err != nil {
		return err
	}
	defer conn.Close()
	// A server may answer, and close, before it has read everything.
	go func() { _, _ = io.Copy(conn, os.Stdin) }()
	_, err = io.Copy(os.Stdout, conn)
	return err
}

// serve answers HTTP with "inside" at each address, until its input ends.
func serve(addresses []string) error {
	for _, address := range addresses {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		go func() {
			greet := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "inside") }
			_ = http.Serve(listener, http.HandlerFunc(greet))
		}()
	}
	fmt.Println("serving", strings.Join(addresses, " "))
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}
