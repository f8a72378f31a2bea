//go:build unix

package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/cordon-sandbox/cordon"
	"github.com/cordon-sandbox/cordon/internal/base/display"
)

func TestAStreamedListingIsThatOfTheWholeLog(t *testing.T) {
	all := []cordon.AuditRecord{
		{Seq: 9, Time: time.Unix(0, 0), Kind: "run", Command: []string{"a <b>", "\x1b"}},
		{Seq: 12345, Kind: "connection", Sandbox: "мои\t資料 and more"},
		{Seq: 12346, Kind: "exit", Sandbox: "b", ExitCode: new(0)},
	}
	for count := range len(all) + 1 {
		records := all[:count]
		listing := auditListing(func(visit func(cordon.AuditRecord) error) (int, error) {
			for _, r := range records {
				if err := visit(r); err != nil {
					return 0, err
				}
			}
			return 0, nil
		})
		var want, got strings.Builder
		encoder, table := json.NewEncoder(&want), display.NewTable(&want)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		if count > 0 {
			table.Row("SEQ", "TIME", "SANDBOX", "KIND", "DETAIL")
		}
		for _, r := range records {
			cells := columnsOf(r)
			table.Row(append(cells[:], auditDetail(r))...)
		}
		out := bufio.NewWriter(&got)
		_, tableErr := listing.writeTable(out)
		_, jsonErr := listing.writeJSON(out)
		err := errors.Join(tableErr, jsonErr, out.Flush(), table.Flush(), encoder.Encode(records))
		if err != nil || got.String() != want.String() {
			t.Errorf("got %v and\n%s\nwant\n%s", err, &got, &want)
		}
	}
}
